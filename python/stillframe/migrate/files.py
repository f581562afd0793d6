"""Defines the two passes over a file, which may run in worker processes.

`find_links` gathers what other files need to know, and `convert` then plans and makes the edits.
"""

import ast
import warnings
from pathlib import Path

import libcst

from stillframe.migrate.planning import Choices, Planner
from stillframe.migrate.records import FileReport, Links, Remark
from stillframe.migrate.rewriting import NotExact, rewrite
from stillframe.migrate.sources import Source

MOST_BYTES = 10_000_000


class _Unusable(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.remark = Remark(line, f"copied as it is: {cause}")


def _read(root: Path, path: str) -> tuple[bytes, Source]:
    if (root / path).stat().st_size > MOST_BYTES:
        raise _Unusable(0, f"it is over {MOST_BYTES // 10**6} MB")
    data = (root / path).read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return data, Source(path, ast.parse(data))
    except (SyntaxError, ValueError) as error:
        cause = f"it does not parse: {getattr(error, 'msg', error)}"
        raise _Unusable(getattr(error, "lineno", 0) or 0, cause) from None


def find_links(root: Path, path: str) -> Links:
    try:
        return _read(root, path)[1].links()
    except (_Unusable, RecursionError, MemoryError):
        return Links()


def convert(root: Path, links: Links, choices: Choices, path: str) -> FileReport:
    try:
        data, source = _read(root, path)
        report, edits = Planner(source, links, choices).plan()
        if report.changes:
            report.converted = rewrite(data, edits)
        return report
    except _Unusable as refusal:
        remark = refusal.remark
    except (RecursionError, MemoryError):
        remark = _Unusable(0, "it is nested too deeply").remark
    except libcst.ParserSyntaxError as error:
        remark = _Unusable(error.raw_line, "LibCST does not parse it").remark
    except (NotExact, UnicodeError):
        remark = _Unusable(0, "LibCST would not keep its spacing or its encoding exactly").remark
    return FileReport(path, concerns=[remark])
