"""What the decorators can be asked for."""

from dataclasses import dataclass
from typing import NamedTuple

MOST_THREADS = 256


def require_switch(owner: str, name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{owner}: {name} must be True or False, not {value!r}")


def _require_count(name: str, value: object, most: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"ExecutionStrategy: {name} must be a whole number, not {value!r}")
    if not 1 <= value.__index__() <= most:
        raise ValueError(f"ExecutionStrategy: {name} must be from 1 to {most}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class BuildStrategy:
    """How a function uses memory. No choice changes its results."""

    memory_optimize: bool = True
    """Whether the memory of dead arrays is kept for new ones, within a call and between calls."""
    enable_inplace: bool = True
    """Whether a result may be computed in the place of a temporary that it is made from."""

    def __post_init__(self) -> None:
        require_switch("BuildStrategy", "memory_optimize", self.memory_optimize)
        require_switch("BuildStrategy", "enable_inplace", self.enable_inplace)


@dataclass(frozen=True, kw_only=True)
class ExecutionStrategy:
    """How a function runs. No choice changes its results."""

    num_threads: int | None = None
    """The most threads for its kernels and loops, or None for the process's number."""
    num_iteration_per_drop_scope: int = 100
    """After so many calls that made large arrays, the memory kept for reuse is given back."""

    def __post_init__(self) -> None:
        if self.num_threads is not None:
            _require_count("num_threads", self.num_threads, MOST_THREADS)
        _require_count("num_iteration_per_drop_scope", self.num_iteration_per_drop_scope, 2**63 - 1)


class Options(NamedTuple):
    """In the order in which the extension reads them."""

    whole_graph: bool
    fastmath: bool
    memory_optimize: bool
    enable_inplace: bool
    num_threads: int
    """0 for the process's number."""
    num_iteration_per_drop_scope: int

    @property
    def decorator(self) -> str:
        return "to_static" if self.whole_graph else "try_ast"
