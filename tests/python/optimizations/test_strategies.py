"""`BuildStrategy`, `ExecutionStrategy` and `fastmath`."""

import functools
import math
import pickle

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from support.modes import is_vectorised, tally
from support.oracle import check, noise


def passes(a):
    a = np.exp(a)
    for _ in 1, 2, 3, 4, 5, 6:
        a = a / a.max() + 0.5
    return a


def allocations(**switches):
    with tally() as counted:
        decorator = sf.to_static(build_strategy=sf.BuildStrategy(**switches))
        decorated = decorator(passes)
        np.testing.assert_allclose(decorated(noise(999)), passes(noise(999)), 1e-14)
    assert sf.stats(decorated).compiled_calls == 1
    return counted.allocations


def test_switches_of_memory():
    assert allocations() == 1
    assert allocations(enable_inplace=False) == 2
    assert allocations(enable_inplace=False, memory_optimize=False) >= 6


def test_array_with_another_name_is_not_overwritten():
    def f(a):
        kept = np.sqrt(a)
        view = kept[::2]
        a[0] = kept.max()
        return kept + 1, view

    check(f, noise(100))


def test_pool_serves_later_calls_and_is_released():
    strategy = sf.ExecutionStrategy(num_iteration_per_drop_scope=3)
    f = sf.to_static(lambda a: a + 1, execution_strategy=strategy)
    a = noise(100_000)
    f(a)
    with tally() as counted:
        f(a)
    assert (counted.pool_hits, _native.tally()["pooled_bytes"] >= a.nbytes) == (1, True)
    kept = f(a)
    assert _native.tally()["pooled_bytes"] == 0
    assert np.array_equal(kept, a + 1)


def test_no_pool_without_memory_optimize():
    f = sf.to_static(lambda a: a + 1, build_strategy=sf.BuildStrategy(memory_optimize=False))
    with tally() as counted:
        for _ in range(3):
            f(noise(100_000))
    assert (counted.pool_hits, counted.allocations) == (0, 3)


def test_threads_change_no_bits():
    a = noise(1_000_003)
    results = set()
    for count in 1, 2, 5:
        strategy = sf.ExecutionStrategy(num_threads=count)
        f = sf.to_static(lambda a: np.sin(a).sum(), execution_strategy=strategy)
        with tally() as counted:
            results.add(f(a))
        assert (counted.parallel_jobs > 0) == (count > 1)
    assert len(results) == 1


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: sf.ExecutionStrategy(num_threads=0), ValueError, "from 1 to 256"),
        (lambda: sf.ExecutionStrategy(num_threads=2.0), TypeError, "whole number"),
        (lambda: sf.ExecutionStrategy(num_iteration_per_drop_scope=-1), ValueError, "drop_scope"),
        (lambda: sf.BuildStrategy(enable_inplace="no"), TypeError, "True or False"),
        (lambda: sf.try_ast(build_strategy=sf.ExecutionStrategy()), TypeError, "a BuildStrategy"),
        (lambda: sf.try_ast(execution_strategy={}), TypeError, "an ExecutionStrategy"),
    ],
)
def test_bad_options(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_options_survive_pickling():
    strategy = sf.ExecutionStrategy(num_threads=np.int64(3))
    f = sf.try_ast(functools.partial(passes), fastmath=True, execution_strategy=strategy)
    assert _native.options(pickle.loads(pickle.dumps(f))) == _native.options(f)


def both_ways(function, *arguments):
    strict, fast = sf.to_static(function), sf.to_static(function, fastmath=True)
    results = strict(*arguments), fast(*arguments), strict(*arguments)
    assert (sf.stats(strict).compiled_calls, sf.stats(fast).compiled_calls) == (2, 1)
    assert np.array_equal(results[0], function(*arguments))
    assert np.array_equal(results[0], results[2])
    return results[:2]


def test_fastmath_contracts():
    if int(_native.target_info()["vector bits"]) < 256:
        pytest.skip("this processor has no FMA")
    a = np.full(9, 1 + 2.0**-30)
    strict, fast = both_ways(lambda a, b: a * a - b, a, a * a)
    assert (set(strict), set(fast)) == ({0}, {2.0**-60})


def test_fastmath_multiplies_by_a_reciprocal():
    a = noise(999)
    assert np.array_equal(both_ways(lambda a, k: a / k, a, 49.0)[1], a * (1 / 49))


def test_fastmath_vectorises_sums_and_the_math_module():
    def f(a):
        total = 0.0
        for i in range(len(a)):
            total += math.exp(a[i])
        return total

    assert is_vectorised(sf.try_ast(f, fastmath=True), noise(9999))
    strict, fast = both_ways(f, noise(9999))
    assert fast == pytest.approx(strict, rel=1e-13)


def test_fastmath_keeps_checks_and_special_values():
    f = sf.to_static(lambda a, i: (a * 2 + 1)[i], fastmath=True)
    assert np.isnan(f(np.array([1, np.nan]), 1))
    with pytest.raises(IndexError):
        f(np.ones(2), 2)
    assert (sf.stats(f).compiled_calls, sf.stats(f).hand_backs) == (1, 1)
