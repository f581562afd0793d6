"""Fusion and buffer planning, as seen in what is allocated."""

import tracemalloc

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from support.oracle import check, noise


def allocations(function, *arguments):
    before = _native.allocation_count()
    check(function, *arguments)
    return _native.allocation_count() - before


def test_chain_allocates_only_its_result():
    def f(a, b):
        shared = np.sqrt(a * b + 1)
        other = np.where(shared > 1.5, shared, -a).astype(np.float32)
        return np.clip(other * other - 2.0 * b, -1, 1) / shared

    assert allocations(f, noise((50, 60)), noise((50, 60))) == 1
    # The row `2.0 * b` is stored, since it would have to warn even if `a` had no rows.
    assert allocations(f, noise((50, 60)), noise(60)) == 2


def test_chain_through_calls_and_branches():
    def relu(x):
        return np.maximum(x, 0)

    def f(a, flag):
        centred = a - 1
        return relu(centred) * (2.0 if flag else 3.0)

    assert allocations(f, noise(100), True) == 1


def test_stencil_and_reduction_allocate_nothing():
    def f(a, b):
        for _ in range(5):
            slope = a[1:] - a[:-1]
            b[1:-1] += slope[1:] - slope[:-1]
        return (np.abs(a - b) * 2).max()

    assert allocations(f, noise(100), noise(100)) == 0


def test_expensive_operand_is_computed_before_it_is_broadcast():
    assert allocations(lambda a, b: np.exp(a)[:, None] * b, noise(30), noise(40)) == 2


def test_unused_work_is_dropped():
    def f(a):
        np.exp(a).sum()
        return a + 1

    assert allocations(f, noise(100)) == 1


@pytest.mark.parametrize("steps", [10, 1000])
def test_loop_reuses_its_buffers(steps):
    def f(u, steps):
        for i in range(steps):
            if i % 3 == 0:
                continue
            u = u * 0.5 + u[::-1] * 0.5
        return u

    assert allocations(f, noise(1000), steps) == 2


def test_result_is_an_ordinary_array():
    f = sf.to_static(lambda a: a + 1)
    a = noise(100_000)
    f(a)
    tracemalloc.start()
    try:
        result = f(a)
        assert tracemalloc.get_traced_memory()[0] >= a.nbytes
        assert result.flags.owndata
        assert result.base is None
        result.resize(200_000, refcheck=False)
        np.testing.assert_array_equal(result[:100_000], a + 1)
        del result
        assert tracemalloc.get_traced_memory()[0] < a.nbytes
    finally:
        tracemalloc.stop()
    assert sf.stats(f).compiled_calls == 2


def test_masked_update_builds_no_index_or_copy():
    def f(a, b):
        a[a > 1] = 1 / np.sqrt(a[a > 1] - 1) + b[a > 1]
        b[b < 1] *= 2

    assert allocations(f, noise((50, 60)), noise((50, 60), seed=1)) == 0


def test_masked_reduction_builds_no_index_or_copy():
    def f(a, b):
        chosen = a[b > 1]
        return chosen.min() + (chosen * 9).astype(int).sum() + chosen.max()

    assert allocations(f, noise(999), noise(999, seed=1)) == 0


def test_masked_sums_of_floats_share_one_copy():
    """NumPy's order follows the places of the terms among those that are selected."""

    def f(a, b):
        chosen = a[b > 1]
        return chosen.mean() + (chosen * chosen).sum()

    arguments = noise(999), noise(999, seed=1)
    assert allocations(f, *arguments) == 2  # The other is the mask.
    assert "compress" not in sf.preview(sf.to_static(f, fastmath=True), *arguments).graph


def test_gathers_and_grids_fuse():
    def f(a, rows):
        y, x = np.ogrid[: len(a), : a.shape[1]]
        return (np.roll(a, 1, 0) + a[rows] * np.eye(len(a)) + (x > y)).sum(axis=0)

    # The result, and the vector of rolled indices.
    assert allocations(f, noise((50, 50)), np.arange(50) // 2) <= 2


def test_complex_chain_allocates_only_its_result():
    assert allocations(lambda z, a: (z * z + a * 1j).conj() - z, noise(99) * 2j, noise(99)) == 1
