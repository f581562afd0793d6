"""Reports which of the watched functions were compiled, which were not, and why."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType
from typing import NamedTuple

from stillframe import _native
from stillframe._support.text import printable, short_path

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_TITLES = {
    "compiled": "Compiled",
    "inlined": "Compiled into a caller",
    "no gain": "Left to the interpreter, with nothing to gain",
    "cold": "Left to the interpreter, with too little work to repay compiling",
    "generator": "Left to the interpreter, as all generators and coroutines are",
}
_MOST_COLD_SHOWN = 20


class Entry(NamedTuple):
    file: str
    line: int
    name: str
    outcome: str
    """A key of `_TITLES`, or "not called"."""
    calls: int = 0
    """The number of calls while the function was watched."""
    regions: int = 0
    remarks: Sequence[str] = ()


def _with_inner(code: CodeType, line: int) -> Iterator[tuple[CodeType, int]]:
    yield code, line
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant, constant.co_firstlineno)


def entries(codes: Iterable[tuple[CodeType, int]]) -> list[Entry]:
    found = {id(pair[0]): pair for outer in list(codes) for pair in _with_inner(*outer)}
    watches = [(code, line, _native.watched(code)) for code, line in found.values()]
    inlined: dict[tuple[str, str], set[int]] = {}
    for file, function, line in (part for *_, watch in watches if watch for part in watch[3]):
        inlined.setdefault((file, function), set()).add(line)
    result = []
    for code, line, watch in watches:
        entry = Entry(code.co_filename, line, code.co_qualname, "not called")
        is_function = code.co_flags & inspect.CO_OPTIMIZED
        if watch is not None:
            counts, is_retired, remarks, _ = watch
            regions = counts["compilations"] + counts["disk_hits"]
            entry = entry._replace(calls=counts["calls"], regions=regions, remarks=remarks)
            if regions or counts["compiled_calls"]:
                entry = entry._replace(outcome="compiled")
            elif is_retired or counts["calls"]:
                entry = entry._replace(outcome="no gain" if is_retired else "cold")
        # Several functions in a file may have the same name, so their lines are compared too.
        lines = inlined.get((entry.file, entry.name)) if is_function else None
        if entry.outcome != "compiled" and lines and lines & {n for *_, n in code.co_lines()}:
            entry = entry._replace(outcome="inlined", remarks=())
        elif code.co_flags & _SUSPENDS:
            entry = entry._replace(outcome="generator")
        is_named = is_function and not code.co_name.startswith(("<", "__annotate__"))
        if is_named or entry.outcome in ("compiled", "no gain"):
            result.append(entry)
    return sorted(result, key=lambda entry: entry[:3])


def _describe(entry: Entry) -> Iterator[str]:
    counts = [(entry.calls, "call")] if entry.outcome in ("compiled", "cold") else []
    counts = [] if entry.name == "<module>" else counts
    counts += [(entry.regions, "region")] if entry.regions else []
    facts = ", ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts)
    yield f"  {short_path(entry.file)}:{entry.line} {entry.name}{facts and f' ({facts})'}"
    yield from (
        f"      {remark.replace(entry.file, short_path(entry.file))}" for remark in entry.remarks
    )


def as_text(found: Sequence[Entry]) -> str:
    lines = [] if any(entry.outcome == "compiled" for entry in found) else ["Nothing was compiled."]
    for outcome, title in _TITLES.items():
        group = [entry for entry in found if entry.outcome == outcome]
        is_minor = outcome in ("cold", "generator")
        shown = sorted(group, key=lambda e: -e.calls)[:_MOST_COLD_SHOWN] if is_minor else group
        lines += [f"{title}:"] if group else []
        lines += [line for entry in shown for line in _describe(entry)]
        lines += [f"  and {len(group) - len(shown)} more"] if len(shown) < len(group) else []
    if unused := sum(entry.outcome == "not called" for entry in found):
        lines.append(f"Never called: {unused} function{'s' * (unused != 1)}")
    return "\n".join(map(printable, lines))
