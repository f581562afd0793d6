"""What a differentiated function writes: its state changes once, and its arguments never do."""

import dataclasses
import threading
from typing import NamedTuple

import numpy as np
import pytest

import stillframe as sf
from support.differences import assert_near, central

X = np.array([0.3, -0.8, 1.1])
TALLY = np.zeros(2, np.int64)


class Layer:
    def __init__(self):
        self.total, self.mean, self.rows = np.zeros(3), np.ones(3), [np.zeros((2, 3), order="F")]
        self.calls = 0

    def __call__(self, x):
        self.total += x
        self.mean[:] = 0.5 * self.mean + x * x
        self.rows[0][1, ::2] -= x[:2]
        self.calls += 1
        return (self.mean * np.sin(x)).sum() * self.calls

    def state(self):
        return self.total, self.mean, self.rows[0], self.calls


def after(*calls):
    layer = Layer()
    for x in calls:
        layer(x)
    return layer


def assert_same_state(layer, reference):
    for got, want in zip(layer.state(), reference.state(), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-12)


@pytest.mark.parametrize("transform", [sf.grad, sf.jacobian])
def test_writes_through_attributes_land_once(transform):
    layer = Layer()
    arrays, derivative = layer.state()[:3], transform(layer)
    for count in range(2):
        assert_near(derivative(X), central(lambda x, n=count: after(*[X] * n)(x), (X,), 0))
        assert_same_state(layer, after(*[X] * (count + 1)))
    assert all(now is first for now, first in zip(layer.state(), arrays, strict=False))
    assert sf.stats(derivative).compiled_calls == 2


@pytest.mark.parametrize("outer", [sf.grad, sf.jacobian])
@pytest.mark.parametrize("inner", [sf.grad, sf.jacobian])
def test_nested_derivatives_write_once(outer, inner):
    seen = np.ones(2)

    def f(t):
        seen[:] = seen * t
        return seen.sum() * t * t

    assert outer(inner(f))(1.5) == pytest.approx(18)
    assert list(seen) == [1.5, 1.5]


def test_an_outer_gradient_passes_through_what_an_inner_one_writes():
    def outer(t):
        kept = np.ones(1)

        def inner(u):
            kept[0] = u * t
            return u * u

        return sf.grad(inner)(t) + kept[0]

    assert sf.grad(outer)(1.0) == 4


def test_closures_and_globals_of_any_dtype():
    wave, flags, signs = np.zeros(2, complex), np.zeros(2, bool), np.array([0.0, np.nan, 1.0])
    level = np.array(1.0)

    def f(x):
        TALLY[1] += 1
        wave[0] += 1j
        flags[:] = x[:2] > 0
        signs[::2] = -0.0, np.nan
        level[()] = 2 * level
        return x.sum(), signs[1:]

    before = TALLY[1]
    (_, view), _ = sf.value_and_grad(f, has_aux=True)(X)
    assert (TALLY[1] - before, list(wave), list(flags), level) == (1, [1j, 0], [True, False], 2)
    np.testing.assert_equal(list(signs), [-0.0, np.nan, np.nan])
    assert np.shares_memory(view, signs)


class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray


@dataclasses.dataclass
class Weights:
    w: np.ndarray
    uses: np.ndarray


@pytest.mark.parametrize("is_inlined", [False, True])
def test_arguments_stay_unchanged_but_the_attributes_of_an_object_change(is_inlined):
    def f(weights, plain, nested, pair, layer, *, named):
        weights.w[0] = weights.uses[0] = plain[0] = named[0] = 5
        nested["a"][1][0] = pair.second[0] = 5
        return layer(weights.w)

    gradient = sf.grad(f)
    call = sf.to_static(lambda *a, **k: gradient(*a, **k)) if is_inlined else gradient
    zeros, uses, layer = np.zeros((7, 3)), np.zeros(1, int), Layer()
    a, b, c, d, e, g, h = zeros
    call(Weights(a, uses), b, {"a": [c, d]}, Pair(e, g), layer, named=h)
    assert not zeros.any()
    assert not uses.any()
    assert_same_state(layer, after(np.array([5.0, 0, 0])))


def test_a_jacobians_other_arguments_stay_unchanged():
    def f(before, x, later, named):
        before[0] = later[0][0] = named[0] = x[0] = 1
        return x * x

    zeros = np.zeros((4, 2))
    sf.jacobian(f, 1)(zeros[0], zeros[1], [zeros[2]], named=zeros[3])
    assert not zeros.any()


def test_an_argument_that_the_caller_has_just_stored_stays_itself():
    def f(x):
        x[0] = 9
        return x.sum()

    @sf.to_static
    def step(holder, x):
        holder.total = x
        return sf.grad(f)(x)

    holder, x = Layer(), X.copy()
    assert list(step(holder, x)) == [0, 1, 1]
    assert holder.total is x
    assert list(x) == list(X)


def test_checkpoints_and_the_recompilation_for_them_repeat_no_write():
    def simulation(u, steps):
        def f(rate):
            for _ in range(200):
                u[:] = np.sin(u) + rate
                steps[0] += 1
            return u.sum()

        return f

    u, want, steps = X.copy(), X.copy(), np.zeros(1, int)
    gradient = sf.grad(simulation(u, steps), memory_budget=1)
    slope = gradient(0.1)
    simulation(want, [0])(0.1)
    assert (steps[0], sf.stats(gradient).compilations) == (200, 2)
    np.testing.assert_allclose(u, want)
    assert_near(slope, central(lambda rate: simulation(X.copy(), [0])(rate), (0.1,), 0))


def test_a_failed_speculation_repeats_no_write():
    count = np.zeros(1)

    def f(x, n):
        count[0] += 1
        return x * 2**n

    gradient = sf.grad(f)
    assert (gradient(1.0, 1), gradient(1.0, -1), count[0]) == (2, 0.5, 2)
    assert sf.stats(gradient).compilations == 2


@pytest.mark.parametrize("transform", [sf.grad, sf.jacobian])
@pytest.mark.parametrize("is_made_inside", [False, True])
def test_in_a_compiled_loop(transform, is_made_inside):
    def fit(layer, x, slope):
        layer = Layer() if is_made_inside else layer
        for _ in range(len(x) * 15):
            x -= 1e-3 * slope(layer, x)
            x += 1e-3 * layer.mean
        return layer

    derivative = transform(lambda x, layer: layer(x))
    compiled, got, want = sf.try_ast(fit), X.copy(), X.copy()
    layer = compiled(Layer(), got, lambda layer, x: derivative(x, layer))
    assert_same_state(layer, fit(Layer(), want, lambda layer, x: derivative(x, layer)))
    np.testing.assert_allclose(got, want)
    assert (layer.calls, sf.stats(compiled)[:4]) == (45, (1, 1, 0, 0))


def test_a_hand_back_after_the_gradient_repeats_no_write():
    count = np.zeros(1)

    def f(t):
        count[0] += 1
        return t * t

    @sf.try_ast
    def in_a_generator(x):
        return sum(sf.grad(f)(t) * x[index] for index, t in enumerate((1.0, 2.0)))

    @sf.try_ast
    def straight(x):
        return sf.grad(f)(1.0) * x[1]

    for function, calls in (in_a_generator, 2), (straight, 1):
        count[0] = 0
        with pytest.raises(IndexError):
            function(np.ones(1))
        assert count[0] == calls


def test_what_was_written_before_an_error_lands_once():
    count = np.zeros(1)

    def f(x):
        count[0] += 1
        return x[5]

    for transform in sf.grad, sf.jacobian:
        count[0] = 0
        with pytest.raises(IndexError):
            transform(f)(X)
        assert count[0] == 1


def test_threads_that_write_other_elements_do_not_undo_each_other():
    counts, calls = np.zeros(2), 200

    def f(x, own):
        counts[own] += 1
        return np.sin(x).sum()

    gradient, x = sf.grad(f), np.ones(50_000)

    def work(own):
        for _ in range(calls):
            gradient(x, own)

    threads = [threading.Thread(target=work, args=(own,)) for own in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert list(counts) == [calls, calls]
