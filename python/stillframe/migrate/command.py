"""Parses the options of `stillframe migrate`, and drives its passes over the source tree."""

import argparse
import difflib
import functools
import io
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

from stillframe import _native
from stillframe._errors import UsageError
from stillframe._support import extras
from stillframe._support.text import printable
from stillframe.migrate import measuring, reports
from stillframe.migrate.records import FileReport, Links, Remark

T = TypeVar("T")

_FILES_AT_A_TIME = 16
_SECONDS_BETWEEN_NEWS = 2


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SRC", help="a folder or a file, which is only read")
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("-o", "--output", type=Path, metavar="OUT", help="a new or empty folder")
    target.add_argument("--diff", action="store_true", help="only print the changes")
    add("--report", type=Path, metavar="DIR", help="for the reports; by default OUT-report")
    add("--device", choices=("cpu", "npu"), help="to name in the decorators")
    add("--main", type=Path, metavar="FILE", help="run this script, and decorate what gains in it")


def _check(source: Path, output: Path | None, report: Path | None) -> None:
    if not source.exists():
        raise UsageError(f"{source} does not exist")
    for what, path in ("output", output), ("report", report):
        if path is not None and path.is_relative_to(source):
            raise UsageError(f"the {what} {path} is inside the input, which is never touched")
        if path is not None and path.exists() and not path.is_dir():
            raise UsageError(f"the {what} {path} is a file, and must be a folder")
    if output is not None and output.exists() and any(output.iterdir()):
        raise UsageError(f"the output {output} is not empty")


def _python_files(root: Path) -> Iterator[str]:
    """Yield the files to convert. Symlinks, hidden folders and virtual environments are skipped."""
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(
            name
            for name in inner
            if not name.startswith(".")
            and name != "site-packages"
            and not os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
        )
        for path in (Path(folder, name) for name in sorted(names) if name.endswith(".py")):
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(root).as_posix()


def _each(doing: str, work: Callable[[str], T], paths: Sequence[str]) -> Iterator[T]:
    workers = min(_native.thread_count(), len(paths) // _FILES_AT_A_TIME)
    due = time.monotonic() + _SECONDS_BETWEEN_NEWS
    pool = ProcessPoolExecutor(workers) if workers > 1 else None
    try:
        results = pool.map(work, paths, chunksize=_FILES_AT_A_TIME) if pool else map(work, paths)
        for done, result in enumerate(results, 1):
            if time.monotonic() > due:
                print(f"{doing}: {done} of {len(paths)} files", file=sys.stderr)
                due = time.monotonic() + _SECONDS_BETWEEN_NEWS
            yield result
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _copy(source: Path, output: Path, files: list[FileReport]) -> None:
    root = source if source.is_dir() else source.parent
    converted = {root / file.path: file.converted for file in files}

    def copy_file(origin: str | Path, target: str | Path) -> None:
        if (data := converted.get(Path(origin))) is not None:
            Path(target).write_bytes(data)
            shutil.copymode(origin, target)
        elif os.path.isfile(origin):
            shutil.copy2(origin, target)
        else:
            concern = Remark(0, "not copied: it is a pipe, a socket or a device")
            files.append(FileReport(os.path.relpath(origin, root), concerns=[concern]))

    if source.is_dir():
        shutil.copytree(source, output, True, copy_function=copy_file, dirs_exist_ok=True)
    else:
        output.mkdir(parents=True, exist_ok=True)
        copy_file(source, output / source.name)


def _print_diff(root: Path, file: FileReport) -> None:
    if file.converted is None:
        return
    texts = (root / file.path).read_bytes(), file.converted
    old, new = (os.fsencode(f"{side}/{printable(file.path)}") for side in "ab")
    before, after = (io.BytesIO(text).readlines() for text in texts)
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, old, new):
        end = b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n"
        sys.stdout.buffer.write(line + end)


def run(options: argparse.Namespace) -> int:
    extras.require("libcst", "stillframe migrate")
    from stillframe.migrate import files, planning

    source: Path = options.source.resolve()
    output = options.output and options.output.resolve()
    report = options.report.resolve() if options.report else output and Path(f"{output}-report")
    _check(source, output, report)
    root = source if source.is_dir() else source.parent
    measured = None
    if options.main is not None:
        script = options.main if options.main.exists() else root / options.main
        if not script.is_file():
            raise UsageError(f"the script {options.main} does not exist")
        measured = measuring.functions_that_gain(root, script.resolve())

    paths = list(_python_files(root)) if source.is_dir() else [source.name]
    links = Links()
    for found in _each("reading", functools.partial(files.find_links, root), paths):
        links.add(found)
    links.resolve()
    choices = planning.Choices(options.device, measured)
    done = list(_each("converting", functools.partial(files.convert, root, links, choices), paths))

    if output is not None:
        _copy(source, output, done)
    else:
        for file in done:
            _print_diff(root, file)
    lines = list(reports.summary(done))
    if report is not None:
        reports.write(report, done)
        lines.append(f"The reports are in {printable(str(report))}")
    print(*lines, sep="\n", file=sys.stderr if options.diff else sys.stdout)
    return 0
