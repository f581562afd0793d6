"""Finds out by trial where NumPy computes a result in place of a large temporary."""

import functools

import numpy as np


@functools.cache
def sum_reuses_temporaries() -> bool:
    """NumPy looks for the interpreter in the last few C frames, so it depends on the build."""
    rows = np.zeros((256, 256), np.float32)
    return bool(np.asarray(sum([rows.T, rows])).flags.fnc)
