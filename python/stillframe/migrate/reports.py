"""Writes the summary for the terminal, and the Markdown and JSON reports.

Their line numbers refer to the input files, not to the converted ones.
"""

import collections
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from stillframe._support.text import printable
from stillframe.migrate.records import FileReport

_MOST_CONCERNS_SHOWN = 20


def _totals(files: Sequence[FileReport]) -> dict[str, int]:
    counts = collections.Counter(call.support for file in files for call in file.numpy_calls)
    return {name: counts[name] for name in ("native", "library call", "break", "unknown")}


def _place(file: FileReport, line: int) -> str:
    return f"{file.path}:{line}" if line else file.path


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def summary(files: Sequence[FileReport]) -> Iterator[str]:
    changes = sum(len(file.changes) for file in files)
    changed = sum(file.converted is not None for file in files)
    yield f"{_counted(changes, 'change')} in {changed} of {_counted(len(files), 'Python file')}"
    yield "NumPy calls: " + ", ".join(f"{count} {name}" for name, count in _totals(files).items())
    concerns = [f"{_place(file, line)}: {text}" for file in files for line, text in file.concerns]
    yield f"{_counted(len(concerns), 'place')} need{'s' * (len(concerns) == 1)} a person"
    yield from (f"  {printable(text)}" for text in concerns[:_MOST_CONCERNS_SHOWN])
    if len(concerns) > _MOST_CONCERNS_SHOWN:
        yield f"  and {len(concerns) - _MOST_CONCERNS_SHOWN} more"


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    def cell(value: object) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$@!]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(str(value)))

    lines = ["| " + " | ".join(map(cell, row)) + " |" for row in rows]
    yield from ("", f"## {title}", "")
    yield from (
        ["| " + " | ".join(heads) + " |", "|---" * len(heads) + "|", *lines] if lines else ["None."]
    )


def _markdown(files: Sequence[FileReport]) -> Iterator[str]:
    yield "# Migration to Stillframe\n\nLine numbers are those of the input."
    for title, part in ("Needs a person", "concerns"), ("Changes", "changes"):
        rows = ((_place(file, line), text) for file in files for line, text in getattr(file, part))
        yield from _table(title, ("Place", "What"), rows)
    yield from _table("NumPy calls in all", ("Support", "Calls"), _totals(files).items())
    calls = [(file, call) for file in files for call in file.numpy_calls]
    counts = collections.Counter((call.name, call.support) for _, call in calls)
    by_name = ((*key, count) for key, count in counts.most_common())
    yield from _table("NumPy calls by function", ("Function", "Support", "Calls"), by_name)
    each = ((_place(file, call.line), call.name, call.support) for file, call in calls)
    yield from _table("Each NumPy call", ("Place", "Function", "Support"), each)


def write(folder: Path, files: Sequence[FileReport]) -> None:
    def entries(part: str) -> list[dict[str, object]]:
        return [
            {"file": file.path, **found._asdict()}
            for file in files
            for found in getattr(file, part)
        ]

    facts = {
        "files": len(files),
        "changes": entries("changes"),
        "needs_a_person": entries("concerns"),
        "numpy_calls": entries("numpy_calls"),
        "numpy_totals": _totals(files),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "migration.json").write_text(json.dumps(facts, indent=1) + "\n", "utf-8")
    (folder / "migration.md").write_text("\n".join(_markdown(files)) + "\n", "utf-8")
