"""Runs programs in other processes, so that a crash or a hang is pinned on its seed."""

import faulthandler
import functools
import multiprocessing
import traceback

from fuzz.aliases import run_alias_program
from fuzz.calls import run_call_program
from fuzz.integers import run_integer_program
from fuzz.nests import run_nest
from fuzz.runner import Outcome, run_program, run_with_entries, run_with_hand_backs
from fuzz.smooth import run_smooth_program
from fuzz.stores import run_store_program
from stillframe import _native
from support.faults import record_faults

_SECONDS_FOR_A_HANG = 300


def _work(seeds, options, connection):
    faulthandler.enable()
    if options.cpu:
        _native.set_cpu(options.cpu)
    _native.force_heat(options.hot)
    _native.force_generic_forms(options.generic)
    faults = record_faults()
    run = (
        run_with_hand_backs
        if options.hand_backs
        else functools.partial(run_program, device=options.device, is_exact=options.exact)
    )
    run = run_with_entries if options.entries else run
    run = run_nest if options.nests else functools.partial(run, statements=options.statements)
    run = run_integer_program if options.npu else run
    run = run_smooth_program if options.gradients else run
    run = run_store_program if options.stores else run
    run = run_call_program if options.calls else run
    run = run_alias_program if options.aliases else run
    for seed in seeds:
        faulthandler.dump_traceback_later(_SECONDS_FOR_A_HANG, exit=True)
        faults.clear()
        try:
            outcome = run(seed)
            assert not faults, f"seed {seed}: {faults}"
        except AssertionError as difference:
            print(difference, end="\n\n", flush=True)
            outcome = Outcome("differed", [])
        except Exception:
            print(f"seed {seed}: {traceback.format_exc()}", flush=True)
            outcome = Outcome("crashed", [])
        connection.send(outcome)


def run_seeds(seeds, options):
    """Return an outcome for each seed. After a crash, a new process takes the seeds that remain."""
    context = multiprocessing.get_context("spawn")
    outcomes = []
    while len(outcomes) < len(seeds):
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=_work, args=(seeds[len(outcomes) :], options, sender))
        worker.start()
        sender.close()
        with receiver:
            try:
                while len(outcomes) < len(seeds):
                    outcomes.append(receiver.recv())
            except EOFError:
                worker.join()
                seed = seeds[len(outcomes)]
                print(f"seed {seed}: the process ended with {worker.exitcode}\n", flush=True)
                outcomes.append(Outcome("crashed", []))
        worker.join()
    return outcomes
