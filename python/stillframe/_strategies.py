"""Defines the strategies, by which a user chooses how a function uses memory and threads.

This module is imported only on first use, since dataclasses are slow to create.
"""

from dataclasses import dataclass

from stillframe._options import CALLS_BETWEEN_DROPS, MOST_THREADS, require_switch


def _require_count(name: str, value: object, most: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"ExecutionStrategy: {name} must be a whole number, not {value!r}")
    if not 1 <= value.__index__() <= most:
        raise ValueError(f"ExecutionStrategy: {name} must be from 1 to {most}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class BuildStrategy:
    """Controls how a compiled function reuses memory. No choice changes its results.

    With `memory_optimize`, the memory of dead arrays is kept for new ones, both within a call and
    between calls. With `enable_inplace`, a result may overwrite a temporary that it is made from.

    Pass it to a decorator or to `accelerate` as `build_strategy`.
    """

    memory_optimize: bool = True
    enable_inplace: bool = True

    def __post_init__(self) -> None:
        require_switch("BuildStrategy", "memory_optimize", self.memory_optimize)
        require_switch("BuildStrategy", "enable_inplace", self.enable_inplace)


@dataclass(frozen=True, kw_only=True)
class ExecutionStrategy:
    """Controls how a compiled function runs. No choice changes its results.

    `num_threads` limits the threads for its kernels and loops. With None, the process's number
    applies. After `num_iteration_per_drop_scope` calls that have made large arrays, the memory that
    was kept for reuse is released.

    Pass it to a decorator or to `accelerate` as `execution_strategy`.
    """

    num_threads: int | None = None
    num_iteration_per_drop_scope: int = CALLS_BETWEEN_DROPS

    def __post_init__(self) -> None:
        if self.num_threads is not None:
            _require_count("num_threads", self.num_threads, MOST_THREADS)
        _require_count("num_iteration_per_drop_scope", self.num_iteration_per_drop_scope, 2**63 - 1)
