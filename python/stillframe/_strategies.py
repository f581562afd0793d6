"""The choices of memory and threads. It is imported late, since dataclasses are slow to make."""

from dataclasses import dataclass

from stillframe._options import CALLS_BETWEEN_DROPS, MOST_THREADS, require_switch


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
    num_iteration_per_drop_scope: int = CALLS_BETWEEN_DROPS
    """After so many calls that made large arrays, the memory kept for reuse is given back."""

    def __post_init__(self) -> None:
        if self.num_threads is not None:
            _require_count("num_threads", self.num_threads, MOST_THREADS)
        _require_count("num_iteration_per_drop_scope", self.num_iteration_per_drop_scope, 2**63 - 1)
