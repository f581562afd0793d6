"""Implements `data_parallel` and `broadcast`."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from stillframe import _native
from stillframe._decorators import try_ast
from stillframe._options import MOST_THREADS
from stillframe._parallel import ranks
from stillframe._parallel.shares import WAYS, Share, combine
from stillframe._parallel.threads import Workers, count_samples
from stillframe._support import trees

_Tree = TypeVar("_Tree")


def data_parallel(
    step: Callable[..., Any],
    in_axes: Sequence[int | None] = (None, 0, 0),
    reduce: Any = "mean",
    comm: Any = None,
    *,
    workers: int | None = None,
) -> Callable[..., Any]:
    """Return a function that runs `step` on shards of a batch in parallel and combines the results.

    `in_axes` has an entry for each positional argument: the axis along which to split it, or None
    for an argument that every shard gets whole. `step` is compiled as if by `try_ast`.

    `reduce` is "mean", "sum" or "concat", or has one of those for each output. A mean is weighted
    by the sizes of the shards.

    `comm` is an mpi4py communicator. With one, each rank passes its own shard, and every rank gets
    the result for the whole batch.

    `workers` is the number of threads. It defaults to the process's number, or to 1 under MPI.
    """
    if not callable(step):
        raise TypeError(f"data_parallel needs a callable, not {type(step).__name__!r}")
    try:
        axes = [axis if axis is None else operator.index(axis) for axis in in_axes]
    except TypeError:
        raise TypeError(
            f"data_parallel: in_axes needs an int or None for each argument, not {in_axes!r}"
        ) from None
    if all(axis is None for axis in axes):
        raise ValueError("data_parallel: in_axes names no argument to split")
    if any(way not in WAYS for way in trees.leaves(reduce)):
        raise ValueError(f"data_parallel: reduce takes {', '.join(WAYS)}, not {reduce!r}")
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MOST_THREADS):
        raise ValueError(
            f"data_parallel: workers must be from 1 to {MOST_THREADS}, not {workers!r}"
        )
    if comm is not None:
        ranks.require_communicator("data_parallel", comm)
    compiled = step if _native.options(step) is not None else try_ast(step)
    threads = Workers()

    @functools.wraps(step, updated=())
    def parallel_step(*arguments: Any, **keywords: Any) -> Any:
        def compute() -> Share:
            samples = count_samples(arguments, axes)
            if comm is not None and not samples:
                return Share(0, None)
            most = workers or (_native.thread_count() if comm is None else 1)
            bound = functools.partial(compiled, **keywords)
            return combine(threads.run(bound, arguments, axes, samples, most), reduce)

        return compute().result if comm is None else ranks.combine_ranks(comm, compute, reduce)

    # A tool that follows `__wrapped__` would mistake the step for the whole parallel function.
    del parallel_step.__wrapped__
    return parallel_step


def broadcast(tree: _Tree, comm: Any = None, root: int = 0) -> _Tree:
    """Return a copy of the root rank's `tree` on every rank of the mpi4py communicator `comm`.

    `tree` is a nest of arrays and numbers. Without `comm`, it is returned unchanged.
    """
    if comm is None:
        return tree
    ranks.require_communicator("broadcast", comm)
    if not 0 <= root < comm.size:
        raise ValueError(f"broadcast: root must be a rank below {comm.size}, not {root}")
    copy: _Tree = ranks.broadcast_tree(comm, tree, root)
    return copy
