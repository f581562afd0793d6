"""Compare random programs with plain NumPy."""

import argparse
import collections
import faulthandler
import logging
import sys

from fuzz.runner import run_program
from stillframe import _native


class FaultRecorder(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.faults = []

    def emit(self, record):
        self.faults.append(record.getMessage())


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--cpu", help="compile for this processor, such as x86-64-v3")
    options = parser.parse_args()
    faulthandler.enable()
    if options.cpu:
        _native.set_cpu(options.cpu)
    recorder = FaultRecorder()
    logging.getLogger("stillframe").addHandler(recorder)
    outcomes = collections.Counter()
    for seed in range(options.first, options.first + options.count):
        try:
            compiled = run_program(seed)
            assert not recorder.faults, f"seed {seed}: {recorder.faults}"
        except AssertionError as difference:
            print(difference, end="\n\n", flush=True)
            outcomes["differed"] += 1
            recorder.faults.clear()
        else:
            outcomes[{True: "compiled", False: "handed back", None: "raised"}[compiled]] += 1
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return 1 if outcomes["differed"] else 0


sys.exit(main())
