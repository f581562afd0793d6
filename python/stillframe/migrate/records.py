"""What is found out about each file."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Remark(NamedTuple):
    line: int
    """0 for the whole file."""
    text: str


class NumpyCall(NamedTuple):
    line: int
    name: str
    support: str


@dataclass
class Links:
    """How Numba's functions depend on each other, by name. Numba cannot call ours."""

    kept: set[str] = field(default_factory=set)
    """Functions that stay with Numba, and all that its other uses name."""
    callees: dict[str, set[str]] = field(default_factory=dict)
    """Of each function under `jit`."""
    arguments: dict[str, set[str]] = field(default_factory=dict)
    """The names that are passed to each function."""
    wrappers: set[str] = field(default_factory=set)
    """The project's own names for Numba's decorators."""
    decorated: dict[str, set[str]] = field(default_factory=dict)
    """What the functions under each other decorator name."""
    stubs: set[str] = field(default_factory=set)
    """Functions that may have no body outside Numba."""
    imported: set[str] = field(default_factory=set)
    """From the project's own modules, which must go on offering them."""
    converted: set[str] = field(default_factory=set)
    """Known once all files are added."""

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

    def settle(self) -> None:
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
    """By the number of the function, in the order of the source."""
    expressions: dict[str, str] = field(default_factory=dict)
    """`{}` in the new text stands for the first argument, as it is written."""
    untouched: set[int] = field(default_factory=set)
    """Numbers of functions."""
    roots: set[str] = field(default_factory=set)
    """The names with which those expressions start."""
    added_import: str = ""
    dropped_imports: set[str] = field(default_factory=set)


@dataclass
class FileReport:
    path: str
    changes: list[Remark] = field(default_factory=list)
    concerns: list[Remark] = field(default_factory=list)
    numpy_calls: list[NumpyCall] = field(default_factory=list)
    converted: bytes | None = None
