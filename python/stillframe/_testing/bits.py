"""Compares numbers by their bits."""

from typing import Any

import numpy as np


def have_same_bits(want: Any, got: Any) -> Any:
    """Compare two arrays of the same shape element by element. All NaNs count as equal."""
    if want.dtype.kind == "c":
        return have_same_bits(want.real, got.real) & have_same_bits(want.imag, got.imag)
    if want.dtype.kind != "f" or got.dtype.kind != "f":
        return np.asarray(want == got)
    are_equal = (want == got) & (np.signbit(want) == np.signbit(got))
    return np.asarray(are_equal | (np.isnan(want) & np.isnan(got)))
