"""Gradients of whole functions: their arguments, control flow, memory and errors."""

import dataclasses
import functools
import math
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
import scipy.special
import train_digits

import gradients as programs
import stillframe as sf
from fuzz.smooth import run_smooth_program, write_smooth_program
from stillframe._support.trees import leaves
from support.differences import assert_near, central, check_gradient
from support.processes import run_python


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def square(x):
    return (x * x).sum()


@pytest.mark.parametrize("first", range(0, 120, 30))
@pytest.mark.long
def test_random_programs(first):
    short = [s for s in range(first, first + 30) if write_smooth_program(s).count("\n") < 14]
    kinds = [run_smooth_program(seed).kind for seed in short]
    assert kinds.count("compiled") >= max(len(kinds) - 1, 3)


def newton_root(x):
    root = x
    while abs(root * root - x) > 1e-14:
        root = (root + x / root) / 2
    return root


def test_a_loop_that_ends_by_its_data():
    assert sf.grad(newton_root)(2.0) == pytest.approx(0.5 / math.sqrt(2))
    assert type(sf.grad(newton_root)(2.0)) is float


def test_returns_of_several_types():
    def hinge(x):
        if x[0] < 0:
            return 0
        return x[1].astype(np.float32) if x[0] > 2 else float(x[0]) ** 2

    gradient = sf.grad(hinge)
    got = [list(gradient(np.array([first, 1.0]))) for first in (-1, 1.5, 3)]
    assert got == [[0, 0], [3, 0], [0, 1]]


def test_the_functions_of_math_and_scipy():
    def of_math(x, y):
        parts = math.erf(x) + math.erfc(y) + math.atan2(x, y) + math.hypot(x, y) + math.log(y, 3)
        return parts + max(x, y) ** 2.5 + abs(-x) + x % y + math.fmod(y, x) + math.ldexp(x, 3)

    def of_scipy(a):
        special = scipy.special
        return np.sum(special.erf(a) * special.expit(a) + special.ndtr(a) * special.log_expit(a))

    check_gradient(of_math, 0.3, 0.8)
    check_gradient(of_scipy, uniform(5))


def test_a_reshape_of_what_is_not_contiguous():
    def heads(x):
        joined = np.sin(x).transpose(1, 0, 2).reshape(3, -1)
        return (joined * np.arange(8)).sum() + x[:, ::2].ravel()[5]

    check_gradient(heads, uniform(2, 3, 4))


@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[:, ::2], np.s_[None, 1:]])
def test_arguments_that_are_views_and_are_written(view):
    def double(x, other):
        x *= x
        other[0] = x.sum()
        return np.sin(other).sum()

    check_gradient(double, uniform(4, 6)[view], uniform(3))


def test_a_broadcast_argument_has_a_derivative_for_each_place():
    x = np.broadcast_to(uniform(3), (2, 3))
    np.testing.assert_allclose(sf.grad(square)(x), 2 * x)


def test_the_same_array_twice():
    x = uniform(3)
    first, second = sf.grad(lambda a, b: (a * b * b).sum(), (0, 1))(x, x)
    np.testing.assert_allclose([first, second], [x * x, 2 * x * x])


def test_gradients_are_new_arrays_like_their_arguments():
    x = np.asfortranarray(uniform(3, 4), "f4")
    first, second, unused = sf.grad(lambda a, b, c: (a + b).sum(), (0, 1, -1))(x, x, np.array(1.0))
    assert (first.dtype, first.flags.f_contiguous, unused.shape, unused) == ("f4", True, (), 0)
    assert not np.shares_memory(first, second)


def test_what_where_leaves_out_gives_no_nan():
    with np.errstate(all="ignore"):
        got = sf.grad(lambda x: np.where(x > 0, np.sqrt(x), 0).sum())(np.array([-1.0, 0, 4]))
    assert list(got) == [0, 0, 0.25]


class Pair(NamedTuple):
    scale: float
    shift: np.ndarray


@dataclasses.dataclass(frozen=True)
class Model:
    pair: Pair
    parts: dict
    name: str = "model"


def test_nested_arguments():
    def loss(model, *, power):
        total = model.pair.scale * square(model.pair.shift)
        for part in model.parts["list"]:
            total += np.sum(part**power) * model.parts["count"]
        return total

    a, b = uniform(3), uniform(2, 2)
    got = sf.grad(loss)(Model(Pair(2.0, a), {"list": [a, b], "count": 3}), power=2)
    assert (type(got), type(got.pair), got.name, got.parts["count"]) == (Model, Pair, None, None)
    assert got.pair.scale == pytest.approx(square(a))
    np.testing.assert_allclose([got.pair.shift, got.parts["list"][0]], [4 * a, 6 * a])
    np.testing.assert_allclose(got.parts["list"][1], 6 * b)


class Net(NamedTuple):
    layers: list
    pair: Pair

    def apply(self, x):
        for layer in self.layers:
            x = np.tanh(x @ layer["w"])
        return x


def test_named_tuples_hold_containers_and_go_round_loops():
    def loss(net, x):
        pair = net.pair
        for _ in range(len(x)):
            scale, shift = pair
            pair = pair._replace(shift=net.apply(shift) * scale)
        return square(pair.shift - x), pair

    w, x = uniform(3, 3), uniform(3, seed=1)
    got, pair = sf.grad(loss, has_aux=True)(Net([{"w": w}], Pair(2.0, x)), x)
    want = central(lambda w: loss(Net([{"w": w}], Pair(2.0, x)), x)[0], (w,), 0)
    assert (type(got), type(got.pair), type(pair)) == (Net, Pair, Pair)
    assert_near(got.layers[0]["w"], want)


@pytest.mark.parametrize("budget", [1, 1 << 20])
def test_aux_is_what_the_function_returned(budget):
    def simulate(u):
        for _ in range(20):
            u[1:] += 0.1 * np.sin(u[:-1])
        return square(u), {"state": u, "steps": 20}

    x = uniform(5)
    (value, aux), gradient = sf.value_and_grad(simulate, 0, True, memory_budget=budget)(x)
    want = simulate(x.copy())
    np.testing.assert_allclose([value, *aux["state"]], [want[0], *want[1]["state"]])
    assert_near(gradient, central(lambda u: simulate(u)[0], (x,), 0))
    assert sf.grad(simulate, has_aux=True)(x)[1]["steps"] == 20


def test_stop_gradient():
    def loss(x, y):
        held = sf.stop_gradient({"x": x, "y": y})
        return np.sum(x * held["x"]) * held["y"] + np.median(held["x"]) * y

    x = uniform(5)
    by_x, by_y = sf.grad(loss, (0, 1))(x, 3.0)
    np.testing.assert_allclose([*by_x, by_y], [*(3 * x), np.median(x)])
    assert sf.stop_gradient(x) is x


def test_second_derivatives():
    def cubes(x):
        return np.sum(x**3) + x[0] * x[1]

    assert sf.grad(sf.grad(math.sin))(0.3) == pytest.approx(-math.sin(0.3))
    hessian = sf.jacobian(sf.grad(lambda x: np.sum(np.sin(x) * x)))(x := uniform(3))
    np.testing.assert_allclose(hessian, np.diag(2 * np.cos(x) - x * np.sin(x)))
    np.testing.assert_allclose(
        sf.jacobian(sf.grad(cubes))(x), np.diag(6 * x) + np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    )


@pytest.mark.parametrize("is_made_inside", [False, True])
def test_it_inlines_into_a_training_loop(is_made_inside):
    def loss(w, x, y):
        return np.mean((x @ w - y) ** 2)

    outside = sf.value_and_grad(loss)

    @sf.to_static
    def fit(w, x, y):
        for _ in range(300):
            value, gradient = (sf.value_and_grad(loss) if is_made_inside else outside)(w, x, y)
            w -= 0.5 * gradient
        return value

    x, w = uniform(50, 3), np.zeros(3)
    assert fit(w, x, x @ [1, 2, 3]) < 1e-20
    np.testing.assert_allclose(w, [1, 2, 3])
    assert (sf.stats(fit)[:4], sf.stats(outside).calls) == ((1, 1, 0, 0), 0)


def test_callables_of_every_kind():
    class Scaled:
        def __init__(self):
            self.factor, self.calls = 3.0, 0

        def __call__(self, x):
            self.calls += 1
            return self.factor * square(x)

    x, scaled = uniform(3), Scaled()
    partial = functools.partial(lambda k, x: k * square(x), 3)
    for function in scaled, scaled.__call__, partial, sf.try_ast(partial):
        np.testing.assert_allclose(sf.grad(function)(x), 6 * x)
    assert scaled.calls == 2


def test_it_is_compiled_once_however_often_it_is_made():
    def cube(x):
        return x**3

    first, second = sf.grad(cube), sf.grad(cube)
    assert (first(2.0), second(3.0), sf.stats(second).compilations) == (12, 27, 0)


def test_it_works_where_other_functions_run_plainly():
    x = uniform(3)
    with sf.disabled(), np.errstate(all="raise"):
        np.testing.assert_allclose(sf.grad(square)(x), 2 * x)
    sys.settrace(lambda *_: None)
    try:
        slopes = sf.jacobian(np.sin)(x)
    finally:
        sys.settrace(None)
    np.testing.assert_allclose(slopes, np.diag(np.cos(x)))


def test_threads_share_a_gradient():
    gradient = sf.grad(programs.reaction)
    starts = [uniform(300, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(gradient, starts, [3000] * 4))
    np.testing.assert_array_equal(got, [gradient(start, 3000) for start in starts])


def test_a_loop_that_is_run_again_does_not_disturb_what_came_after_it():
    def loss(c, m):
        for _ in range(7):
            c[:] = np.sin(c * m[0])
        return (m * c).sum()

    check_gradient(loss, uniform(5), uniform(5, seed=1), memory_budget=1)


def test_many_steps_stay_within_the_budget():
    trial = f"""
import re, sys
sys.path.append({programs.__file__.rpartition("/")[0]!r})
import numpy as np, stillframe as sf
from gradients import reaction
def peak():
    return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) >> 10
x, direction = np.random.default_rng(0).random((2, 500))
gradient = sf.grad(reaction, memory_budget=16 << 20)
gradient(x, 5000)
open("/proc/self/clear_refs", "w").write("5")
before = peak()
slope = gradient(x, 100_000) @ direction
ends = [sf.try_ast(reaction)(x + step * direction, 100_000) for step in (-1e-4, 1e-4)]
print(peak() - before, slope / ((ends[1] - ends[0]) / 2e-4))
"""
    growth, ratio = map(float, run_python("-c", trial).split())
    assert growth <= 16
    assert ratio == pytest.approx(1, 1e-6)


def test_the_examples_agree_with_jax():
    jax = pytest.importorskip("jax")
    peers = programs.jax_gradients()
    for program, arguments in programs.programs().items():
        got, want = sf.grad(program)(*arguments), peers[program](*arguments)
        for pair in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-13)
    layers, (x, labels) = train_digits.fresh_state()["layers"], train_digits.digits()
    got = sf.grad(train_digits.loss)(layers, x, labels)
    want = peers[programs.mlp](layers, x, np.eye(10)[labels])
    for pair in zip(leaves(got), leaves(want), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-13)


def test_jacobians_have_the_shapes_of_result_and_argument():
    m = uniform(2, 3)
    slopes = sf.jacobian(lambda k, m: k * m.T @ m, 1)(2, m)
    assert_near(slopes, central(lambda m: 2 * m.T @ m, (m,), 0))
    np.testing.assert_allclose(sf.jacobian(lambda t: np.sin(t * m))(0.5), m * np.cos(0.5 * m))
    assert sf.jacobian(np.sin)(np.empty(0)).shape == (0, 0)


def test_scipy_takes_a_jacobian():
    def kinetics(t, y, k):
        return [
            -0.04 * y[0] + 1e4 * y[1] * y[2],
            0.04 * y[0] - 1e4 * y[1] * y[2] - k * y[1] ** 2,
            k * y[1] ** 2,
        ]

    def misfit(p, t, y):
        return p[0] * np.exp(-p[1] * t) - y

    stiff, fit = sf.jacobian(kinetics, 1), sf.jacobian(misfit)
    solved = scipy.integrate.solve_ivp(
        kinetics, (0, 40), [1, 0, 0], "Radau", jac=stiff, args=(3e7,), rtol=1e-8
    )
    assert solved.y[0, -1] == pytest.approx(0.7158271, 1e-5)
    t = np.linspace(0, 2, 50)
    best = scipy.optimize.least_squares(misfit, [1, 1], fit, args=(t, 3 * np.exp(-0.7 * t)))
    np.testing.assert_allclose(best.x, [3, 0.7])
    for jacobian in stiff, fit:
        assert sf.stats(jacobian).compiled_calls == sf.stats(jacobian).calls > 0


def has_no_derivative(x):
    y = x + 1
    return np.median(y)  # here


def breaks(x):
    x[0] = 7
    print(x)  # here
    return x.sum()


def gives_an_array(x):
    x[0] = 7
    return x * 2  # here


def gives_an_int(x):
    return len(x)  # here


def gives_a_complex_number(x):
    return x.sum() * 1j  # here


def draws(x):
    return np.sum(x * np.random.random(3))  # here


def keeps_a_list(x):
    states = []
    while len(states) < x.size:
        states.append(x * len(states))
    return states[2].sum()  # here


def writes_to_a_reshape(x):
    flat = np.outer(x, x)[:, ::2].reshape(2, 3)  # here
    flat[0] = 1
    return flat.sum()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (has_no_derivative, "`np.median` has no derivative"),
        (breaks, "a call of `print`"),
        (gives_an_array, "not a real scalar"),
        (gives_an_int, "not a real scalar"),
        (gives_a_complex_number, "not a real scalar"),
        (draws, "cannot draw random numbers"),
        (keeps_a_list, "cannot pass through a list"),
        (writes_to_a_reshape, "not contiguous"),
    ],
)
@pytest.mark.parametrize("is_inlined", [False, True])
def test_what_has_no_gradient_is_an_error_with_its_line(function, reason, is_inlined, capsys):
    gradient, x = sf.grad(function), uniform(3)
    call = sf.try_ast(lambda x: gradient(x) + 1) if is_inlined else gradient
    for _ in range(2):
        with pytest.raises(sf.GradientError, match=re.escape(reason)) as caught:
            call(x)
    with open(caught.value.file) as source:
        assert source.readlines()[caught.value.line - 1].endswith("# here\n")
    assert str(caught.value).startswith(f"{__file__}:{caught.value.line}: ")
    np.testing.assert_array_equal(x, uniform(3))
    assert capsys.readouterr().out == ""


def test_a_refusal_holds_only_for_the_function_that_caused_it():
    def through(inner):
        return sf.grad(lambda x: inner(x))

    with pytest.raises(sf.GradientError):
        through(has_no_derivative)(uniform(3))
    np.testing.assert_allclose(through(square)(uniform(3)), 2 * uniform(3))


def test_a_break_matters_only_where_it_is_reached():
    def loss(x):
        if x[0] > 5:
            print("large")
        return square(x)

    np.testing.assert_allclose(sf.grad(loss)(uniform(3)), 2 * uniform(3))


def test_the_functions_own_error_is_raised():
    def loss(x, index):
        x[0] = 7
        if index < 0:
            raise KeyError("negative")
        return x[index]

    x = uniform(3)
    with pytest.raises(IndexError, match="out of bounds"):
        sf.grad(loss)(x, 3)
    with pytest.raises(KeyError, match="negative"):
        sf.grad(loss)(x, -1)
    np.testing.assert_array_equal(x, uniform(3))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: sf.grad(3), TypeError, "needs a callable"),
        (lambda: sf.grad(square, 0.5), TypeError, "argnums"),
        (lambda: sf.grad(square, memory_budget=0), ValueError, "memory_budget"),
        (lambda: sf.grad(square, 1)(np.ones(2)), sf.GradientError, "argnums"),
        (lambda: sf.grad(square)(np.arange(3)), sf.GradientError, "no floats"),
        (lambda: sf.grad(square)(np.ones(3, complex)), sf.GradientError, "Use real arrays"),
        (lambda: sf.grad(square)([1.0] * 65), sf.GradientError, "more than 64 items"),
        (lambda: sf.grad(square, has_aux=True)(np.ones(2)), sf.GradientError, "a pair"),
        (lambda: sf.grad(square)(np.ones(2), 3), TypeError, "positional argument"),
    ],
)
def test_bad_requests(call, error, text):
    with pytest.raises(error, match=text):
        call()


def keeps_its_states(u):
    history = []
    for _ in range(len(u) * 20):
        u = np.sin(u)
        history.append(u)
    return u @ u


def adds_to_a_diagonal(p):
    k = np.outer(p, p)
    k[np.diag_indices_from(k)] += 1
    return square(k)


def reads_a_view_from_a_library_call(x):
    z, total = np.zeros(3), 0.0
    view = np.atleast_3d(z)
    for i in range(len(x) * 20):
        z[i % 3] = i
        total += view[0, :, 0] @ np.sin(x)
    return total


@dataclasses.dataclass
class Body:
    x: np.ndarray
    v: np.ndarray


def keeps_state_in_objects(x):
    body = Body(x, np.zeros(3))
    state = {"bodies": [body], "energy": 0}
    for _ in range(len(x) * 20):
        body.v -= 0.1 * np.sin(body.x)
        state["bodies"][0].x = body.x + 0.1 * body.v
        state["energy"] += square(body.v)
    return state["energy"]


def stacks_layers(x):
    p, layers = {f"w{i}": x * i for i in range(3)}, [x]
    for i in range(len(p)):
        layers.append(np.tanh(layers[-1] + p[f"w{i}"]))
    return np.stack(layers).sum() + sum(square(w) for w in p.values()) + sum(p[k][0] for k in p)


def spreads_its_argument(p):
    with np.errstate(all="ignore"):
        return (lambda t, a, b, c: a * np.exp(-b * t) + c)(0.5, *p)


@pytest.mark.parametrize(
    "function",
    [
        keeps_its_states,
        adds_to_a_diagonal,
        reads_a_view_from_a_library_call,
        keeps_state_in_objects,
        stacks_layers,
        spreads_its_argument,
    ],
)
@pytest.mark.sampled(4)
def test_functions_that_use_objects(function):
    check_gradient(function, uniform(3))


def test_an_alias_that_the_gradient_cannot_follow_is_an_error():
    fields = [np.ones(3) for _ in range(70)]

    def finds_it_again(x):
        fields[0][:] = x
        return sum(fields[i] @ x for i in range(len(x) * 20))

    def writes_through(x):
        y = np.zeros((3, 3))
        np.rot90(y)[0] = x
        return square(y)

    for function, reason in (finds_it_again, "also finds"), (writes_through, "a view that"):
        with pytest.raises(sf.GradientError, match=reason):
            sf.grad(function)(uniform(3))


def test_second_derivatives_where_the_first_is_zero():
    assert sf.grad(sf.grad(lambda p: ((p - 1) / 2.5) ** 2))(1.0) == pytest.approx(0.32)


def test_missing_data_that_is_masked_gives_no_nan():
    data = np.array([1.0, np.nan, 2.0])
    got = sf.grad(lambda p: np.where(np.isnan(data), 0, np.tanh(p - data) * (p - data)).sum())(
        data * 0 + 1
    )
    assert (got[0], got[1]) == (0, 0)


def test_a_dataclass_keeps_attributes_that_are_no_fields():
    @dataclasses.dataclass
    class Scaled:
        w: np.ndarray
        scale = 1

    gradient, model = sf.grad(lambda m: m.scale * m.w.sum()), Scaled(uniform(2))
    assert list(gradient(model).w) == [1, 1]
    model.scale = 10
    assert list(gradient(model).w) == [10, 10]


def test_a_view_of_the_bits_is_refused():
    def through_integers(x):
        return (x.view(np.int64) & ~1).view(np.float64).sum()

    for derivative in (sf.grad, sf.jacobian):
        with pytest.raises(sf.GradientError, match="bits"):
            derivative(through_integers)(uniform(3))

    def of_a_constant(x):
        return x.sum() * (sf.stop_gradient(x).view(np.int64) != 0).sum()

    assert list(sf.grad(of_a_constant)(uniform(3))) == [3, 3, 3]
