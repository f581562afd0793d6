"""Compare random programs with plain Python and NumPy."""

import argparse
import collections
import sys
from concurrent.futures import ThreadPoolExecutor

from fuzz.aliases import write_alias_program
from fuzz.calls import write_call_program
from fuzz.integers import write_integer_program
from fuzz.nests import write_nest
from fuzz.runner import Program
from fuzz.shrinking import shrink
from fuzz.smooth import write_smooth_program
from fuzz.stores import write_store_program
from fuzz.workers import run_seeds

_MOST_SEEDS_IN_A_PROCESS = 250


def parse_options():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--statements", type=int, help="at the top level, instead of 2 to 7")
    parser.add_argument("--cpu", help="compile for this processor, such as x86-64-v3")
    parser.add_argument(
        "--hand-backs", action="store_true", help="force a hand-back at each snapshot in turn"
    )
    parser.add_argument(
        "--entries", action="store_true", help="enter and retire running loops at each head in turn"
    )
    parser.add_argument("--hot", action="store_true", help="compile every region as a hot one")
    parser.add_argument(
        "--generic", action="store_true", help="use generic forms in place of exits at once"
    )
    parser.add_argument(
        "--exact", action="store_true", help="use only exact operations on small arrays"
    )
    parser.add_argument("--nests", action="store_true", help="write loops and sweeps instead")
    parser.add_argument("--stores", action="store_true", help="write loops over containers")
    parser.add_argument("--calls", action="store_true", help="write functions on shared objects")
    parser.add_argument("--aliases", action="store_true", help="write loops that rebind variables")
    parser.add_argument("--npu", action="store_true", help="write integer programs for the NPU")
    parser.add_argument("--gradients", action="store_true", help="check derivatives instead")
    parser.add_argument("--device", default="cpu", help="where the usual programs run")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to run at once")
    parser.add_argument("--show", type=int, metavar="SEED", help="only print that program")
    parser.add_argument("--shrink", type=int, metavar="SEED", help="cut down one that differs")
    options = parser.parse_args()
    if options.count < 1 or options.jobs < 1:
        parser.error("--count and --jobs must be at least 1")
    return options


def main():
    options = parse_options()
    if options.show is not None:
        if options.nests:
            print("\n".join(write_nest(options.show).lines))
        elif options.gradients:
            print(write_smooth_program(options.show))
        elif options.stores:
            print(write_store_program(options.show))
        elif options.calls:
            print(write_call_program(options.show))
        elif options.aliases:
            print(write_alias_program(options.show))
        elif options.npu:
            print(write_integer_program(options.show))
        else:
            print(Program(options.show, options.statements, is_exact=options.exact))
        return 0
    if options.shrink is not None:
        print(shrink(options.shrink, options.statements) or "that program agrees")
        return 0
    seeds = range(options.first, options.first + options.count)
    size = min(_MOST_SEEDS_IN_A_PROCESS, -(-options.count // options.jobs))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda batch: run_seeds(batch, options), batches)
        outcomes = [outcome for result in results for outcome in result]
    kinds = collections.Counter(outcome.kind for outcome in outcomes)
    print(", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))
    print(f"{sum(outcome.graph_breaks > 0 for outcome in outcomes)} with graph breaks")
    if options.nests:
        print(dict(collections.Counter(name for outcome in outcomes for name in outcome.families)))
    if options.hand_backs:
        print(f"{sum(outcome.forced_hand_backs for outcome in outcomes)} hand-backs forced")
    if options.entries:
        print(f"{sum(outcome.forced_entries for outcome in outcomes)} entries forced")
    return 1 if kinds["differed"] or kinds["crashed"] else 0


if __name__ == "__main__":
    sys.exit(main())
