"""Compares what an engine computed with what NumPy did."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stillframe._testing.bits import have_same_bits

Verdict = Literal["exact", "close", "wrong"]
_BEST_FIRST: list[Verdict] = ["exact", "close", "wrong"]


def leaves(value: object) -> Iterator[NDArray[Any]]:
    """The numbers, arrays and strings in a result."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, int | float | complex | str | bytes) or hasattr(value, "__array__"):
        yield np.asarray(value)


def _judge(want: NDArray[Any], got: NDArray[Any]) -> Verdict:
    if want.shape != got.shape:
        return "wrong"
    is_inexact = want.dtype.kind in "fc"
    if have_same_bits(want, got).all():
        return "exact"
    if not is_inexact:
        return "wrong"
    # Half the digits, measured against the largest value: long runs amplify last-bit differences.
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    tolerance = np.sqrt(np.finfo(want.dtype).eps) * scale
    return "close" if np.allclose(got, want, rtol=0, atol=tolerance, equal_nan=True) else "wrong"


def judge(want: list[NDArray[Any]], got: list[NDArray[Any]]) -> Verdict:
    if len(want) != len(got):
        return "wrong"
    verdicts = set(map(_judge, want, got))
    if "wrong" in verdicts:
        return "wrong"
    return "close" if "close" in verdicts else "exact"


def judge_returned(want: list[NDArray[Any]], got: list[NDArray[Any]]) -> Verdict:
    """For a rewrite that cannot write its arguments, and returns whichever of them it likes."""
    best: list[Verdict] = [
        min((_judge(one, other) for one in want), key=_BEST_FIRST.index, default="wrong")
        for other in got
    ]
    return max(best, key=_BEST_FIRST.index, default="wrong")
