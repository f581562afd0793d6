"""Run CPython's own tests of the language, plain and with every test function decorated."""

import argparse
import sys
from pathlib import Path

from language_suite.locating import MODULES, MissingTests, find_tests
from language_suite.running import run_module
from language_suite.verdict import complaints, differing, is_too_long, known_exceptions, passing


def summary(title, plain, decorated):
    ran = [record for record in decorated.values() if record.status != "skipped"]
    compiled = sum(record.compiled for record in ran)
    left = sum(record.left and not record.compiled for record in ran)
    return (
        f"{title:17} {len(plain):5} tests, {len(passing(plain)):5} pass plain, "
        f"{len(differing(plain, decorated)):3} differ, "
        f"{compiled:5} ran compiled code ({compiled / max(len(ran), 1):4.0%}), "
        f"{left:5} more only broke or handed back"
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m language_suite", description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="only these, as test_scope")
    parser.add_argument(
        "--tests-dir", type=Path, metavar="DIR", help="the Lib/test of this CPython's source"
    )
    options = parser.parse_args()
    modules = options.modules or MODULES
    try:
        folder = find_tests(options.tests_dir, modules)
    except MissingTests as error:
        parser.exit(2, f"{error}\n")

    plain, decorated = {}, {}
    for module in modules:
        before, after = run_module(folder, module, False), run_module(folder, module, True)
        print(summary(module, before, after), flush=True)
        plain |= before
        decorated |= after

    known = known_exceptions()
    if options.modules:
        known = {name: reason for name, reason in known.items() if name in plain}
    found = list(complaints(plain, decorated, known))
    if not options.modules and is_too_long(known, plain):
        found.append(f"the {len(known)} known exceptions are not under 1% of the tests that pass")
    for name, reason in known.items():
        print(f"known: {name}: {reason}")
    for complaint in found:
        print(f"\n{complaint}")
    print(summary("all", plain, decorated))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
