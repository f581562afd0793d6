"""Runs one module's tests in this process, and appends a line to a file before and after each."""

import argparse
import faulthandler
import importlib
import json
import random
import unittest
from pathlib import Path

import stillframe as sf
from language_suite.decorating import decorate
from language_suite.locating import import_tests
from language_suite.records import Record, read_records
from support.faults import record_faults
from support.modes import forced_generic_forms, retiring_off

_SECONDS_FOR_A_HANG = 600


class Reporter(unittest.TestResult):
    def __init__(self, path, wrappers):
        super().__init__()
        self.path = path
        self.wrappers = wrappers
        self.faults = record_faults()

    def write(self, name, record):
        with self.path.open("a") as file:
            print(json.dumps([name, record]), file=file)

    def startTest(self, test):
        super().startTest(test)
        self.write(test.id(), Record("crashed"))
        for found in (self.errors, self.failures, self.skipped, self.unexpectedSuccesses):
            found.clear()
        self.faults.clear()
        random.seed(0)
        faulthandler.dump_traceback_later(_SECONDS_FOR_A_HANG, exit=True)

    def addError(self, test, error):
        super().addError(test, error)
        if not isinstance(test, unittest.TestCase):
            self.write(test.id(), Record("failed", self.errors[-1][1]))

    def stopTest(self, test):
        super().stopTest(test)
        problems = [text for _, text in self.errors + self.failures] + self.faults
        if problems or self.unexpectedSuccesses:
            status = "failed"
        else:
            status = "skipped" if any(case is test for case, _ in self.skipped) else "passed"
        stats = [sf.stats(wrapper) for wrapper in self.wrappers.pop(test.id(), [])]
        compiled = any(counts.compiled_calls for counts in stats)
        left = any(counts.graph_breaks or counts.hand_backs for counts in stats)
        self.write(test.id(), Record(status, "\n".join(problems[:3]), compiled, left))


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("module")
    parser.add_argument("records", type=Path, help="tests that it already has are left out")
    parser.add_argument("--decorated", action="store_true")
    options = parser.parse_args()
    faulthandler.enable()
    import_tests(options.folder)
    # As under regrtest, tests that ask for much time or memory are skipped.
    importlib.import_module("test.support").use_resources = {}
    module = importlib.import_module(f"test.{options.module}")
    done = read_records(options.records)
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    tests = {test.id(): test for test in flatten(suite) if test.id() not in done}
    wrappers = {name: decorate(test) for name, test in tests.items() if options.decorated}
    # Each test runs once, so by default none of its instructions would get a generic form.
    with retiring_off(), forced_generic_forms():
        unittest.TestSuite(tests.values()).run(Reporter(options.records, wrappers))


if __name__ == "__main__":
    main()
