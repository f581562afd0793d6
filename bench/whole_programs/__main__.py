"""Times whole processes under `python`, and under `stillframe run` with a cold and a warm cache."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from whole_programs import suites, timing


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev scripts", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="scripts to time instead of a suite")
    parser.add_argument("--suite", choices=suites.SUITES, default="own")
    parser.add_argument("--checkouts", type=Path, help="holds repositories, named OWNER+NAME")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--median", action="store_true", help="of the rounds, and not the best")
    parser.add_argument("--cold", action="store_true", help="leave out the runs with a warm cache")
    return parser.parse_args()


def missing_packages(programs: list[suites.Program]) -> Iterator[str]:
    for name in sorted({name for program in programs for name in program.needs}):
        try:
            metadata.version(name)
        except metadata.PackageNotFoundError:
            yield name


def choose(options: argparse.Namespace) -> list[suites.Program]:
    programs = [suites.File(file) for file in options.files] or suites.SUITES[options.suite]()
    if unknown := set(options.only or ()) - {program.name for program in programs}:
        sys.exit(f"There is no program named {', '.join(sorted(unknown))}.")
    programs = [program for program in programs if program.name in (options.only or [program.name])]
    if missing := list(missing_packages(programs)):
        sys.exit(f"Install these first: {sys.executable} -m pip install {' '.join(missing)}")
    return programs


def main() -> None:
    options = parse()
    programs, rows = choose(options), []
    print("| Program | `python`, s | First run | Second run | |\n|---|--:|--:|--:|---|")
    for program in programs:
        with tempfile.TemporaryDirectory() as folder:
            command = program.prepare(Path(folder), options.checkouts)
            row = timing.measure(command, options.rounds, options.median, not options.cold)
        rows.append(row)
        warm = "" if options.cold else f"{row.plain / row.warm:.2f}"
        cells = program.name, f"{row.plain:.2f}", f"{row.plain / row.cold:.2f}", warm, row.fault
        print("|", " | ".join(cells), "|", flush=True)
    cold = statistics.geometric_mean(row.plain / row.cold for row in rows)
    warm = (
        "" if options.cold else f"{statistics.geometric_mean(r.plain / r.warm for r in rows):.2f}"
    )
    print(f"| Geometric mean | | {cold:.2f} | {warm} | |")
    sys.exit(any(row.fault for row in rows))


if __name__ == "__main__":
    main()
