"""Tests behaviour that depends on the processor, or on how NumPy and SciPy were built.

Capture asks before it uses a formula whose bits must match theirs. Each trial runs only once.
"""

import functools
import importlib
import operator
from typing import Any

# The program may have replaced the public names.
_core: Any = importlib.import_module("numpy._core._multiarray_umath")


def scattered(*shape: int) -> Any:
    """Return irregular numbers from -2 to 2 with full mantissas, the same under every NumPy."""
    count = functools.reduce(operator.mul, shape, 1)
    places = _core.arange(1, count + 1)
    return ((places * places * 7919 + places * 104_729) % 10_007 / 2501.75 - 2).reshape(shape)


def _are_same(first: Any, second: Any) -> bool:
    return bool(_core.asarray(first).tobytes() == _core.asarray(second).tobytes())


def _in_turn(terms: Any) -> Any:
    return functools.reduce(operator.add, terms)


@functools.cache
def sum_reuses_temporaries() -> bool:
    """Whether NumPy computes in place of a temporary inside the built-in `sum`.

    NumPy does so only if it finds CPython in the last few C frames, which depends on the build.
    """
    rows = _core.zeros((256, 256), "f4")
    return bool(_core.asarray(sum([rows.T, rows])).flags.fnc)


@functools.cache
def complex_loops_fuse() -> bool:
    real, imaginary = scattered(2, 32)
    numbers = real + 1j * imaginary
    return not _are_same((numbers * numbers).real, real * real - imaginary * imaginary)


@functools.cache
def scalar_reuses_temporaries() -> bool:
    """Whether NumPy computes `scalar * temporary` in place of the temporary.

    That shows only in the bits of a complex product, and only if the loops use fused multiply-adds.
    """
    numbers, scalar = scattered(64).view(complex).repeat(512), scattered(2).view(complex)[0]
    return not _are_same(scalar * numbers.copy(), _core.multiply(scalar, numbers))


@functools.cache
def einsum_adds_as_known() -> bool:
    """Whether `einsum` adds as in NumPy's x86-64 baseline, with 16-byte vectors and no FMA."""
    left, right = scattered(2, 16, 11)
    terms = (left * right).T
    lanes = [_in_turn(terms[order]) for order in ([6, 4, 2, 0, 8, 10], [7, 5, 3, 1, 9])]
    return (
        _are_same(_core.c_einsum("ij,ij->i", left, right), _in_turn(lanes))
        and _are_same(_core.c_einsum("ij,ij->i", left[:, ::2], right[:, ::2]), _in_turn(terms[::2]))
        and _are_same(_core.c_einsum("ij,ij->j", left, right), _in_turn(terms.T))
    )


@functools.cache
def logsumexp_is_as_known() -> bool:
    from scipy.special._logsumexp import logsumexp

    scores = scattered(32, 9)
    scores[0, :2] = 2
    top = scores.max(1, keepdims=True)
    count = (scores == top).sum(1)
    rest = _core.where(scores == top, 0, _core.exp(scores - top)).sum(1)
    return _are_same(logsumexp(scores, 1), _core.log1p(rest / count) + _core.log(count) + top[:, 0])


@functools.cache
def softmax_is_as_known() -> bool:
    from scipy.special._logsumexp import log_softmax, softmax

    scores = scattered(32, 9)
    shifted = scores - scores.max(1, keepdims=True)
    total = _core.exp(shifted).sum(1, keepdims=True)
    return _are_same(softmax(scores, 1), _core.exp(shifted) / total) and _are_same(
        log_softmax(scores, 1), shifted - _core.log(total)
    )


@functools.cache
def sparse_product_is_sequential() -> bool:
    from scipy.sparse import csr_array

    matrix, columns = scattered(16, 20), scattered(20, 3)
    wanted = _in_turn(matrix.T[:, :, None] * columns[:, None])
    sparse = csr_array(matrix)
    return _are_same(sparse @ columns, wanted) and _are_same(sparse @ columns[:, 0], wanted[:, 0])
