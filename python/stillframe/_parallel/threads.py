"""Splits a batch among the threads of one process."""

import contextvars
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from stillframe._options import MOST_THREADS
from stillframe._parallel.shares import Share
from stillframe._support import trees


def count_samples(arguments: Sequence[Any], axes: Sequence[int | None]) -> int:
    if len(arguments) != len(axes):
        raise TypeError(
            f"data_parallel: in_axes has {len(axes)} entries, for {len(arguments)} arguments"
        )
    sizes: set[int] = set()
    for number, (argument, axis) in enumerate(zip(arguments, axes, strict=True)):
        if axis is None:
            continue
        for leaf in trees.leaves(argument):
            if not isinstance(leaf, np.ndarray) or not -leaf.ndim <= axis < leaf.ndim:
                raise ValueError(
                    f"data_parallel: argument {number} must be made of arrays with an axis {axis}"
                )
            sizes.add(leaf.shape[axis])
    if len(sizes) != 1:
        raise ValueError(f"data_parallel: the batch must have one size, not {sorted(sizes)}")
    return sizes.pop()


def _read_only(leaf: Any) -> Any:
    """Protect an array that all shards get, since they would all write to it at the same time."""
    if not isinstance(leaf, np.ndarray) or not leaf.flags.writeable:
        return leaf
    view = leaf.view()
    view.flags.writeable = False
    return view


def _bounds(samples: int, count: int) -> list[int]:
    """Return the bounds of the shards, which differ in size where possible.

    A result with a row for each sample then has unequal shapes, so a mistaken mean is refused.
    """
    bounds = [samples * shard // count for shard in range(count + 1)]
    if count > 1 and samples % count == 0 and samples > count:
        bounds[1] += 1
    return bounds


def _rows(argument: Any, axis: int | None, rows: slice) -> Any:
    if axis is None:
        return trees.map_leaves(_read_only, argument)
    return trees.map_leaves(lambda a: a[(*[slice(None)] * (axis % a.ndim), rows)], argument)


class Workers:
    def __init__(self) -> None:
        # The key is the process's id, because a forked child has none of its parent's threads.
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, ()

    def run(
        self,
        step: Callable[..., Any],
        arguments: Sequence[Any],
        axes: Sequence[int | None],
        samples: int,
        most: int,
    ) -> list[Share]:
        """Run `step` on each shard. All have finished before the first one's error is raised."""

        def share(begin: int, end: int) -> Share:
            rows = itertools.repeat(slice(begin, end))
            return Share(end - begin, step(*map(_rows, arguments, axes, rows)))

        count = max(min(samples, most), 1)
        first, *rest = itertools.pairwise(_bounds(samples, count))
        if os.getpid() not in self._pools:
            self._pools = {os.getpid(): ThreadPoolExecutor(MOST_THREADS, "stillframe-shard")}
        pool = self._pools[os.getpid()]
        futures = [
            pool.submit(contextvars.copy_context().run, share, begin, end) for begin, end in rest
        ]
        try:
            own = share(*first)
        finally:
            wait(futures)
        return [own, *(future.result() for future in futures)]
