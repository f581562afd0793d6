"""Arranges the extension's recording of a call by function and line.

The text, the HTML page and the pictures are all rendered from this one model.
"""

import linecache
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stillframe._errors import DEFAULT_REMEDY
from stillframe._support import origins
from stillframe._support.text import short_path

# The lines between two annotated ones are shown only if those are at most this far apart.
_LONGEST_GAP = 6


class Place(NamedTuple):
    file: str
    function: str
    line: int


class Mark(NamedTuple):
    kind: str
    """One of kernel, library, array, loop, vectors, threads, scalar, objects, exit, break and
    interpreter. In a function for the NPU, npu and cpu say where a line runs."""
    text: str
    remedy: str = ""

    @property
    def tone(self) -> str:
        """The name of the colour in which the mark is shown."""
        if self.kind in ("vectors", "threads"):
            return "plain" if self.text.startswith("no ") else "good"
        tones = {
            "kernel": "good",
            "loop": "good",
            "library": "library",
            "npu": "good",
            "cpu": "library",
        }
        return (tones | {"break": "bad", "interpreter": "bad"}).get(self.kind, "plain")


@dataclass
class Line:
    number: int
    source: str
    marks: list[Mark] = field(default_factory=list)
    seconds: float | None = None


class Section(NamedTuple):
    file: str
    function: str
    lines: list[Line]


class Box(NamedTuple):
    mark: Mark
    place: Place
    loop: int
    """The index of the enclosing loop's box, or -1."""
    sources: list[int]


class Region(NamedTuple):
    name: str
    boxes: list[Box]
    graph: str
    code: object
    """The handle to pass to `_native.list_code`, or None."""


class Model:
    def __init__(self, recording: Any, title: str) -> None:
        regions, times, interpreted, self.compiling, elsewhere = recording
        self.title = title
        self.remarks: list[str] = []
        self._lines: dict[Place, Line] = {}
        self._kernels: dict[object, int] = {}
        self.regions = [self._add_region(*region) for region in regions]
        for place in interpreted:
            self.add(
                Place(*place), Mark("interpreter", "the interpreter runs the rest of this call")
            )
        self.seconds: float = elsewhere + sum(seconds for _, seconds in times)
        self.is_timed = bool(times)
        for place, seconds in times:
            if seconds and (Place(*place) in self._lines or seconds >= self.seconds / 100):
                self._line(Place(*place)).seconds = seconds

    def add(self, place: Place, mark: Mark) -> None:
        marks = self._line(place).marks
        if mark not in marks:
            marks.append(mark)

    def _line(self, place: Place) -> Line:
        source = linecache.getline(place.file, place.line).rstrip().expandtabs(4)
        return self._lines.setdefault(place, Line(place.line, source))

    def _add_region(self, name: str, notes: Any, parts: Any, graph: str, code: object) -> Region:
        by_part: dict[int, list[tuple[Place, str]]] = {}
        for place, _, text, _, part in notes:
            by_part.setdefault(part, []).append((place, text))
        boxes = {}
        for place, kind, text, remedy, part in notes:
            whole = text
            if kind == "kernel":  # A kernel that several regions share gets one number.
                number = self._kernels.setdefault(tuple(by_part[part]), len(self._kernels) + 1)
                whole = f"kernel {number}: " + ", ".join(text for _, text in by_part[part])
                text = f"fused kernel {number}: {text}"
            remedy = remedy or (DEFAULT_REMEDY if kind == "break" else "")
            self.add(Place(*place), Mark(kind, text, remedy))
            if part >= 0:
                boxes[part] = Box(Mark(kind, whole), Place(*place), *parts[part])
        return Region(name, [boxes[part] for part in sorted(boxes)], graph, code)

    def keep_only(self, function: str) -> None:
        """Drop everything but that function and the functions that are inlined into it."""
        self.regions = [region for region in self.regions if region.name.split()[0] == function]
        names = {box.place.function for region in self.regions for box in region.boxes} | {function}
        self._lines = {
            place: line for place, line in self._lines.items() if place.function in names
        }

    def sections(self) -> list[Section]:
        """Return a section for each function, with the outermost one first."""
        grouped: dict[tuple[str, str], list[Line]] = {}
        for place, line in self._lines.items():
            if not origins.is_ours(place.file):
                line.marks = list(_worth_showing(line.marks))
                grouped.setdefault(place[:2], []).append(line)
        outermost = self.regions[0].name.split()[0] if self.regions else ""
        return [
            Section(
                short_path(file), function, list(_with_gaps_filled(file, grouped[file, function]))
            )
            for file, function in sorted(grouped, key=lambda key: key[1] != outermost)
        ]

    def seconds_at(self, place: Place) -> float | None:
        return self._lines[place].seconds if place in self._lines else None

    def summary(self) -> Iterator[str]:
        if self.is_timed:
            running, compiling = duration(self.seconds), duration(self.compiling)
            yield f"It ran for {running}, and compiled for {compiling}."
        yield from self.remarks


def _worth_showing(marks: Sequence[Mark]) -> Iterator[Mark]:
    """Drop redundant marks.

    A loop may be compiled several times, as for a peeled first iteration or to resume after a graph
    break. Only the best of its verdicts on vectors and on threads is shown.
    """
    for mark in marks:
        if mark.kind in ("vectors", "threads"):
            same = [other for other in marks if other.kind == mark.kind]
            if mark is min(same, key=lambda other: other.tone != "good"):
                yield mark
        elif mark.kind != "scalar" or len(marks) == 1:
            yield mark


def _with_gaps_filled(file: str, lines: Iterable[Line]) -> Iterator[Line]:
    last = None
    for line in sorted(lines, key=lambda line: line.number):
        if last is not None and line.number - last <= _LONGEST_GAP:
            for number in range(last + 1, line.number):
                if source := linecache.getline(file, number).rstrip().expandtabs(4):
                    yield Line(number, source)
        yield line
        last = line.number


def duration(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3):
        if seconds >= size:
            return f"{seconds / size:.{1 if seconds < 100 * size else 0}f} {unit}"
    return f"{seconds * 1e6:.0f} us"
