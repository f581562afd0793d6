"""Defines `Share`, the result for one shard of a batch, and combines several of them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillframe._support import trees

WAYS = ("mean", "sum", "concat")


@dataclasses.dataclass
class Share:
    samples: int
    result: Any

    def signature(self, reduce: Any) -> tuple[Any, list[tuple[str, Any]]]:
        """Return what all shares must agree on: the nesting, each leaf's reduction and shape."""
        ways = ways_of(self.result, reduce)
        shapes = map(_shape, trees.leaves(self.result), ways)
        return trees.outline(self.result), list(zip(ways, shapes, strict=True))


def _shape(leaf: Any, way: str) -> tuple[int, ...] | None:
    if leaf is None:
        return None
    array = np.asarray(leaf)
    if way == "concat" and array.ndim == 0:
        raise ValueError("data_parallel cannot concatenate a result that has no axis")
    if way != "concat" and array.dtype.kind not in "biufc":
        raise TypeError(f"data_parallel cannot take the {way} of {leaf!r}")
    return array.shape[way == "concat" :]


def ways_of(result: Any, reduce: Any) -> list[str]:
    """Return the reduction that applies to each leaf of the result."""
    if isinstance(reduce, str):
        return [reduce] * len(trees.leaves(result))
    outputs, ways = trees.parts(result), trees.parts(reduce)
    if outputs is None or ways is None or outputs.keys() != ways.keys():
        found = "one result" if outputs is None else f"the results {list(outputs)}"
        raise ValueError(f"data_parallel: reduce={reduce!r} does not match {found}")
    return [way for key, output in outputs.items() for way in ways_of(output, ways[key])]


def require_alike(signatures: Sequence[object]) -> None:
    if any(signature != signatures[0] for signature in signatures):
        raise ValueError(
            "data_parallel: the shards' results differ in structure or shape; "
            'one that has a row for each sample needs reduce="concat"'
        )


def term(leaf: Any, way: str, weight: float) -> Any:
    """Return a leaf's contribution to a sum or a mean."""
    if way == "mean":
        return leaf * weight
    return leaf + 0 if np.asarray(leaf).dtype == bool else leaf


def combine(shares: Sequence[Share], reduce: Any) -> Share:
    """Combine the shares into one, in the order given."""
    signatures = [share.signature(reduce) for share in shares]
    require_alike(signatures)
    if len(shares) == 1:
        return shares[0]
    samples = sum(share.samples for share in shares)
    columns = zip(*(trees.leaves(share.result) for share in shares), strict=True)
    combined = []
    for (way, shape), column in zip(signatures[0][1], columns, strict=True):
        if shape is None or way == "concat":
            combined.append(None if shape is None else np.concatenate(column))
            continue
        pairs = zip(column, shares, strict=True)
        first, *rest = (term(leaf, way, share.samples / samples) for leaf, share in pairs)
        combined.append(sum(rest, first))
    return Share(samples, trees.with_leaves(shares[0].result, combined))
