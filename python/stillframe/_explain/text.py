"""Renders an explanation as text for a terminal."""

import os
import sys
from collections.abc import Iterator

from stillframe._explain.model import Model, duration
from stillframe._support.text import printable

_COLOURS = {"good": "32", "library": "36", "bad": "31", "plain": "2", "remedy": "33", "head": "1"}


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout is not None and sys.stdout.isatty())


def _lines(model: Model) -> Iterator[tuple[str, str]]:
    margin = " " * (24 if model.is_timed else 9)
    sections = model.sections()
    for file, function, lines in sections:
        yield "head", f"{function} ({file})"
        for line in lines:
            time = " " * 15 * model.is_timed
            if line.seconds is not None:
                time = f"{duration(line.seconds):>9} {line.seconds / model.seconds:4.0%} "
            yield "", f"{time}{line.number:5}  {line.source}".rstrip()
            indent = margin + " " * (len(line.source) - len(line.source.lstrip()))
            for mark in line.marks:
                yield mark.tone, f"{indent}-> {mark.text}"
                if mark.remedy:
                    yield "remedy", f"{indent}   {mark.remedy}"
        yield "", ""
    if not sections:
        yield "", f"{model.title}: nothing to compute"
    yield from (("", remark) for remark in model.summary())


def render(model: Model, in_colour: bool) -> str:
    return "\n".join(
        f"\033[{_COLOURS[tone]}m{printable(text)}\033[0m" if tone and in_colour else printable(text)
        for tone, text in _lines(model)
    ).rstrip()
