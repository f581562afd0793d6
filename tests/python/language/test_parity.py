"""Kinds of fault that users have met in other array compilers."""

import copy
import math

import numpy as np
import pytest

import stillframe as sf
from support.modes import retiring_off
from support.oracle import assert_same_behaviour, check, noise, observe

each = pytest.mark.parametrize

OFFSETS = np.zeros(4)
transfer = np.abs


def run(function, *makers):
    """Compare one call for each maker of arguments, and then all again. Return the stats."""
    decorated = sf.try_ast(function)
    with retiring_off():
        for make in makers * 2:
            assert_same_behaviour(observe(function, make()), observe(decorated, make()))
    return sf.stats(decorated)


def copies(*arguments):
    return lambda: copy.deepcopy(arguments)


def agrees(function, *arguments):
    """Each call runs compiled code to its end, though it may break on the way."""
    stats = run(function, copies(*arguments))
    assert stats.compiled_calls == stats.calls


def agrees_in_turn(function, *makers):
    """Some of the calls may need the interpreter."""
    assert run(function, *makers).compiled_calls > 0


def raises_alike(error, function, *arguments):
    assert observe(function, copy.deepcopy(arguments)).error[0] is error
    stats = run(function, copies(*arguments))
    assert stats.hand_backs == stats.calls


# Dtypes and scalar types


@each("dtype", [np.uint8, np.int16, np.int32, np.float32])
def test_python_scalars_do_not_widen_an_array(dtype):
    def f(a, count, factor):
        return a * count + 100, 3 - a, a * factor, np.maximum(a, count), a[1] * count

    agrees(f, noise(19, dtype), 2, 0.1)


def test_python_int_beyond_the_dtype_raises_but_compares():
    agrees(lambda a, limit: a < limit, noise(5, np.uint8), 300)
    raises_alike(OverflowError, lambda a, step: a + step, noise(5, np.uint8), 300)


@each("dtype", [np.int8, np.uint8, np.int16, np.uint32])
def test_narrow_scalars_wrap_and_warn(dtype):
    def checksum(data):
        value = data[0]
        for i in range(len(data)):
            value = value * data[i] + data[-1]
        return value

    data = noise(12, dtype) | 1
    assert "overflow encountered in scalar multiply" in observe(checksum, (data,)).warnings
    agrees_in_turn(checksum, copies(data[:1] % 4), copies(data))


@each(
    "function",
    [
        lambda a, k: (a[1] + k, a - k),
        lambda a, k: (a // k, a[0] % k),
        lambda a, k: (a >> k, a[0] & k, a[0] | 1),
        lambda a, k: (a == 2**62 + 1, a[1] > 2**62, a > -k),
    ],
)
def test_uint64_never_goes_through_a_float(function):
    agrees(function, np.array([2**64 - 3, 2**62 + 1, 2**62], np.uint64), 3)


@each("dtype", [np.uint8, np.int16, np.int64, np.float32])
def test_whole_float_exponent_gives_floats(dtype):
    def f(a, power):
        return a**3.0, a**-1.0, a**power, a[0] ** 2.0

    agrees(f, np.array([100, 7, 31], dtype), -2.0)


@each("dtype", [np.float32, np.float64, np.int32])
@each("pick", [lambda a: a.max(), lambda a: a[2], lambda a: a[2, ...]])
def test_scalars_and_arrays_of_no_dimensions_stay_apart(pick, dtype):
    def f(a):
        value = alias = pick(a * 3)
        value *= 2
        return value, alias, isinstance(alias, np.ndarray), isinstance(alias, float)

    agrees(f, noise(4, dtype))


@each("dtype", [np.float32, np.float64, np.int16])
def test_rounding_a_scalar_gives_a_python_int(dtype):
    agrees(lambda a: (round(a[0] * 5), round(a[1] * 5)), np.array([1.5, 2.5]).astype(dtype))


# Integer and boolean arithmetic


def factorial(n):
    product = 1
    for i in range(2, n):
        product *= i
    return product, product % 1_000_003


def countdown(n):
    value = -1
    for _ in range(n):
        value += value
    return value, -value, abs(value)


@each("function", [factorial, countdown, lambda n: (1 << n) - 1, lambda n: 3**n // 7])
def test_python_ints_grow_beyond_64_bits(function):
    agrees_in_turn(function, *(copies(n) for n in (10, 62, 63, 64, 90, 11)))


@each("dtype", [np.int8, np.int32, np.int64, np.float32])
def test_division_floors_and_survives_a_zero(dtype):
    def f(a, b):
        return a // b, a % b, a[0] // b[0], a[1] % b[1], divmod(int(a[0]), int(b[0]))

    lowest = -128 if dtype is np.float32 else np.iinfo(dtype).min
    a = np.array([-7, 7, -9, 0, 5, lowest], dtype)
    safe, unsafe = np.array([[2, -2, -3, -4, 5, 3], [2, -2, -3, 0, 0, -1]], dtype)
    agrees(f, a, safe)
    agrees_in_turn(f, copies(a, safe), copies(a, unsafe))


@each(
    "function",
    [
        lambda p, q: (p + q + p) * 2.5,
        lambda p, q: ~(p + q) + p * q,
        lambda p, q: ((p + q).sum(), (p + p).astype(np.int8) - 1),
        lambda p, q: (~(p[0] + q[0]), (p[0] + q[0]) * 4, bool(p[0]) + bool(q[0])),
    ],
)
def test_booleans_stay_booleans_inside_an_expression(function):
    agrees(function, np.arange(70) % 2 == 0, np.arange(70) % 3 == 0)


# Floating point


@each("dtype", [np.float32, np.float64])
@each("place", [(0, 0), (2, 17), (4, 34)])
def test_extrema_keep_a_nan(place, dtype):
    def f(a, i, j):
        whole = np.max(a), (-a).min(), a.max(axis=0), a.min(axis=1), np.minimum(a, 1)
        return whole, np.argmax(a), a.argmin(axis=1), min(a[i, j], a[1, 1]), min(a[1, 1], a[i, j])

    a = noise((5, 35), dtype)
    a[place] = np.nan
    agrees(f, a, *place)


@each(
    "function",
    [
        lambda a: np.sum(a + 1),
        lambda a: np.mean(a[::2]),
        lambda a: a.reshape(2, -1).sum(axis=1),
        lambda a: (a.reshape(2000, -1).T * 2).sum(),
    ],
)
def test_long_float32_sums_are_as_accurate_as_numpys(function):
    # Added one by one, these tenths would be off by a percent or more.
    tenths = np.full(4_000_000, 0.1, np.float32)
    decorated = sf.to_static(function)
    got, plain, true = decorated(tenths), function(tenths), function(tenths.astype(float))
    assert (got.dtype, got.shape, sf.stats(decorated).compiled_calls) == (
        plain.dtype,
        plain.shape,
        1,
    )
    assert np.all(abs(got - true) <= np.maximum(abs(plain - true), 4 * np.spacing(plain)))


def residuals(a, b):
    out = np.zeros_like(a)
    for i in range(len(a)):
        out[i] = a[i] * b[i] - b[i] * a[i] + (a[i] * a[i] - b[i])
    return out


@each("dtype", [np.float32, np.float64])
@each(
    "function",
    [
        lambda a, b: a * b + a,
        lambda a, b: 1 - a[::2] * b[::2],
        lambda a, b: [float(a[i]) * float(b[i]) - 1.0 for i in range(len(a))],
        residuals,
    ],
)
def test_products_are_rounded_before_they_are_added(function, dtype):
    agrees(function, noise(67, dtype), noise(67, dtype, seed=1))


@each(
    ("operation", "values"),
    [
        (lambda a: a[0] / a[1], np.array([-1, 0], np.float32)),
        (lambda a: a[0] // a[1], np.array([5, 0])),
        (lambda a: a / a, np.array([0.0, 2.0])),
        (lambda a: a[0] * a[1], np.array([1e300, 1e300])),
    ],
)
def test_errstate_decides_what_an_error_does(operation, values):
    def f(a, mode):
        with np.errstate(all=mode):
            return operation(a)

    agrees_in_turn(f, *(copies(values, mode) for mode in ("ignore", "raise", "warn")))


def test_python_floats_raise_whatever_errstate_says():
    def f(x, y):
        with np.errstate(all="ignore"):
            return x / y

    raises_alike(ZeroDivisionError, f, 1.0, 0.0)


# Overlap, views and layout


@each(
    ("target", "source"),
    [
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:, :-2], np.s_[:, 2:]),
        (np.s_[:], np.s_[::-1, ::-1]),
        (np.s_[:], np.s_[3]),
    ],
)
def test_stores_read_overlapping_memory_first(target, source):
    def f(to, origin):
        to[...] = origin + 1
        to += origin
        to[1:] = to[:-1]

    def views(shared):
        a = noise((9, 21), np.int32)
        return a[target], (a if shared else a.copy())[source]

    stats = run(f, lambda: views(False), lambda: views(True))
    assert stats.compiled_calls == stats.calls


@each(
    ("shape", "left", "right"),
    [
        (6, [0, 5], [5, 0]),
        ((4, 3), [2, 0, 1], [0, 1, 2]),
        ((3, 3), ([0, 1], [1, 2]), ([1, 2], [0, 1])),
        (5, np.array([1, 1, 3]), np.array([0, 2, 1])),
    ],
)
def test_stores_through_index_lists_land(shape, left, right):
    def f(a, left, right):
        a *= 2
        a[left] = a[right]
        return a + 1

    agrees(f, noise(shape), left, right)


@each("view_of", [lambda a: a[1], lambda a: a.T[::-2], lambda a: a.reshape(-1)[3:9]])
def test_writes_through_a_named_view_reach_its_base(view_of):
    def f(a):
        view = view_of(a)
        before = a + 0
        view += 5
        a[1] *= 2
        return view, before, view * 1

    agrees(f, noise((3, 5), np.int16))


@each(
    "function",
    [
        lambda a: a.transpose(1, 2, 0) * 2,
        lambda a: (a.T.reshape(-1) + 1, a.T.copy()),
        lambda a: (np.ones_like(a.transpose(2, 0, 1)), a.T.astype(np.float32)),
        lambda a: np.sqrt(a[:, ::-1].T),
    ],
)
@each("order", "CF")
def test_transposed_data_keeps_its_order(function, order):
    agrees(function, np.asarray(noise((2, 3, 5)), order=order))


@each(
    "function",
    [
        lambda a, k: a[k, k - 1] * 2,
        lambda a, k: (a[k:, :k] + 1, a[k::-1]),
        lambda a, k: [a[i + k, -i] + 1 for i in range(4)],
        lambda a, k: (1.5, 2.5, 3.5)[k] * a[np.int8(k)],
    ],
)
def test_negative_indices_count_from_the_end(function):
    def inner_part(k):
        return lambda: (noise((8, 9))[2:6, 1:7], k)

    agrees_in_turn(function, *map(inner_part, (0, -1, -3, -5)))


class Clamped(np.ndarray):
    def __mul__(self, other):
        return np.minimum(np.asarray(self) * other, 2)


class Tagged(np.ndarray):
    pass


@each(
    "convert",
    [
        lambda a: np.ma.masked_greater(a, 1),
        lambda a: a.view(Clamped),
        lambda a: a.view(Tagged),
        lambda a: a.astype(a.dtype.newbyteorder()),
    ],
)
def test_unusual_array_after_a_plain_one(convert):
    def f(a):
        return a * 3, (a - 1).max(axis=0)

    agrees_in_turn(f, lambda: (noise((3, 4)),), lambda: (convert(noise((3, 4))),))


# Empty arrays and exceptions


@each(
    "function",
    [
        lambda a, n: (a[:n] + 1).min(),
        lambda a, n: np.max(a[:, :n] * 2, axis=1),
        lambda a, n: (a * n)[a * n > 0].min(),
        lambda a, n: max(a[i, 0] * 2 for i in range(n)),
    ],
)
def test_extremum_of_no_elements_raises(function):
    a = noise((3, 4))
    assert observe(function, (a, 0)).error[0] is ValueError
    agrees_in_turn(function, copies(a, 2), copies(a, 0))


def store_down(a, n):
    for i in range(n):
        a[i, 1] = i - 7


def store_backwards(a, n):
    row = a[1]
    for i in range(n):
        row[-i] += 3


def store_in_a_window(a, n):
    window = a[:2, :2]
    for i in range(n):
        for j in range(n):
            window[i, j] = i - j


@each("dtype", [np.int8, np.float64])
@each("function", [store_down, store_backwards, store_in_a_window])
def test_store_out_of_range_raises_after_the_earlier_ones(function, dtype):
    raises_alike(IndexError, function, noise((3, 4), dtype), 7)


@each(("left", "right"), [(5, 3), (1, 4), (4, (2, 4)), ((3, 4), 3), (2, 0)])
def test_in_place_operators_check_shapes(left, right):
    def f(a, b):
        a *= 3
        a -= b

    raises_alike(ValueError, f, noise(left), noise(right))


@each(
    "operation",
    [
        lambda a, n: a[n] * 2,
        lambda a, n: a[np.array([0, n])] * 2,
        lambda a, n: a[:2] + a[:n],
        lambda a, n: a.reshape(n, -1) + 1,
    ],
)
def test_the_functions_own_handlers_see_array_errors(operation):
    def f(a, n, steps):
        try:
            steps.append(1)
            result = operation(a, n)
        except (IndexError, ValueError) as error:
            steps.append(str(error))
            result = a * 0
        else:
            steps.append(2)
        finally:
            a += 1
        return result

    agrees_in_turn(f, copies(noise(6), 2, []), copies(noise(6), 7, []))


# Guards, side effects and random state


@each("holder", ["global", "closure", "default"])
def test_arrays_from_outside_are_read_on_each_call(holder):
    enclosed = OFFSETS[::-1]
    functions = {
        "global": lambda a: (a - OFFSETS, OFFSETS[-1] * 2),
        "closure": lambda a: a * enclosed + enclosed.max(),
        "default": lambda a, offsets=OFFSETS: a + offsets if offsets[0] > 0 else -a,
    }

    def after_filling(seed):
        def make():
            OFFSETS[:] = noise(4, seed=seed) * (-1) ** seed
            return (noise(4),)

        return make

    stats = run(functions[holder], *map(after_filling, range(3)))
    assert stats.compiled_calls == stats.calls


@each(
    "functions",
    [
        [np.abs, np.negative, np.sqrt],
        [math.floor, math.ceil, abs],
        [lambda v, k=k: v * k for k in (2, 3, 0.5)],
        [lambda v: v + 1, np.square, float],
    ],
)
def test_a_global_function_may_be_rebound(functions, monkeypatch):
    def after_binding(function):
        def make():
            monkeypatch.setitem(globals(), "transfer", function)
            return (noise(3),)

        return make

    stats = run(lambda a: a * transfer(a[0] + 1), *map(after_binding, functions))
    assert stats.compiled_calls == stats.calls


def weighted(parts):
    total = 0.0
    for weight, part in enumerate(parts):
        total = total + part * weight
    return total * 2


@each("function", [weighted, lambda parts: sum(parts) * len(parts), lambda parts: parts[-1] * 2])
@each("container", [list, tuple])
@each("item", [float, lambda i: noise(3, seed=i)])
def test_sequences_may_change_length_between_calls(function, container, item):
    makers = [copies(container(map(item, range(length)))) for length in (2, 3, 1, 0, 12)]
    agrees_in_turn(function, *makers)


def notes_by_closure(a, notes):
    def note():
        notes.append(a[1] * 1)

    for _ in range(3):
        note()
        a += len(notes)


def notes_by_local_class(a, notes):
    class Notebook:
        def __setitem__(self, key, value):
            notes.insert(key, value + a[0])

    book = Notebook()
    book[0] = 1
    a *= 2
    book[0] = len(notes)
    return a - notes[0]


def notes_by_bound_method(a, notes):
    note = notes.append
    note(a + 1)
    a -= 4
    note(a)
    return notes[0] - notes[1]


@each("function", [notes_by_closure, notes_by_local_class, notes_by_bound_method])
def test_writes_to_a_captured_container_happen_in_order(function):
    agrees(function, noise(3), [])


def discards_a_draw(a, source):
    source.uniform(size=3)
    return a * 2 + source.uniform()


def draws_in_a_loop(a, source):
    for i in range(len(a)):
        a[i] += source.standard_normal() if source.random() < 0.5 else 1


def shuffles(a, source):
    a *= 2
    source.shuffle(a)
    return a + 1


@each("function", [discards_a_draw, draws_in_a_loop, shuffles])
@each("is_global", [True, False])
def test_random_streams_are_the_callers(function, is_global):
    def then_draws(a, generator):
        source = np.random if is_global else generator
        return function(a, source), source.random()

    def seeded():
        np.random.seed(5)
        return noise(9), np.random.default_rng(5)

    stats = run(then_draws, seeded)
    assert stats.compiled_calls == stats.calls


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4"])
def test_division_of_narrow_integers_is_exact_beside_each_multiple(dtype):
    limits = np.iinfo(dtype)
    rng = np.random.default_rng(0)
    b = rng.integers(limits.min, limits.max, 20_000, endpoint=True) >> rng.integers(0, 31, 20_000)
    b[(b == 0) | (b == -1)] = 1
    multiples = rng.choice([limits.min, limits.max], len(b)) // b * b
    a = np.clip(multiples + rng.integers(-1, 2, len(b)), limits.min, limits.max)
    check(lambda a, b: (a // b, a % b, np.fmod(a, b)), a.astype(dtype), b.astype(dtype))
