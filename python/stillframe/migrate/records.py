"""Defines the records that the passes of `stillframe migrate` exchange about each file."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Remark(NamedTuple):
    line: int
    """This is 0 for a remark about the whole file."""
    text: str


class NumpyCall(NamedTuple):
    line: int
    name: str
    support: str


@dataclass
class Links:
    """Records by name how Numba's functions depend on each other, across all files.

    Numba cannot call our functions, so a function that stays with Numba keeps its callees there.
    """

    kept: set[str] = field(default_factory=set)
    """The functions that stay with Numba, and every name in code that uses Numba in other ways."""
    callees: dict[str, set[str]] = field(default_factory=dict)
    """For each function under `jit`, the names that its body uses."""
    arguments: dict[str, set[str]] = field(default_factory=dict)
    """The names that are passed to each function."""
    wrappers: set[str] = field(default_factory=set)
    """The project's own names for Numba's decorators."""
    decorated: dict[str, set[str]] = field(default_factory=dict)
    """For each decorator that is not Numba's, the names used by the functions under it."""
    stubs: set[str] = field(default_factory=set)
    """Functions that may have no body outside Numba."""
    imported: set[str] = field(default_factory=set)
    """The names imported from modules other than Numba, which must go on providing them."""
    converted: set[str] = field(default_factory=set)
    """The functions to convert. `resolve` fills this in once all files have been added."""

    def add(self, other: "Links") -> None:
        self.kept |= other.kept
        self.wrappers |= other.wrappers
        self.stubs |= other.stubs
        self.imported |= other.imported
        for own, others in (
            (self.callees, other.callees),
            (self.decorated, other.decorated),
            (self.arguments, other.arguments),
        ):
            for name, words in others.items():
                own.setdefault(name, set()).update(words)

    def resolve(self) -> None:
        for wrapper in self.wrappers & self.decorated.keys():
            self.kept |= self.decorated[wrapper]
        self.kept |= {name for name, words in self.callees.items() if words & self.stubs}
        pending = list(self.kept)
        while pending:
            name = pending.pop()
            given = self.arguments.get(name, set()) if name in self.callees else set()
            added = (self.callees.get(name, set()) | (given & self.callees.keys())) - self.kept
            self.kept |= added
            pending += added
        self.converted = self.callees.keys() - self.kept
        self.callees, self.decorated, self.arguments = {}, {}, {}


@dataclass
class Edits:
    """What `rewrite` is to do. Expressions are identified by their `ast.dump`."""

    decorators: dict[int, str] = field(default_factory=dict)
    """The decorator to add to each function. Functions are numbered in source order."""
    expressions: dict[str, str] = field(default_factory=dict)
    """`{}` in the new text stands for the first argument, as it is written."""
    untouched: set[int] = field(default_factory=set)
    """The numbers of the functions in which no expression may be replaced."""
    roots: set[str] = field(default_factory=set)
    """The names with which the expressions to be replaced start."""
    added_import: str = ""
    dropped_imports: set[str] = field(default_factory=set)


@dataclass
class FileReport:
    path: str
    changes: list[Remark] = field(default_factory=list)
    concerns: list[Remark] = field(default_factory=list)
    numpy_calls: list[NumpyCall] = field(default_factory=list)
    converted: bytes | None = None
