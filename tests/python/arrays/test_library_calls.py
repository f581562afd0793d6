"""What has no native form is done by NumPy in the middle of a region, and is no break."""

import signal
import threading
import tracemalloc
import types
import warnings

import numpy as np
import pytest

import stillframe as sf
from support.modes import retiring_off
from support.oracle import check, check_breaks, check_hands_back, compare, noise

RECORDS = np.dtype([("mass", "f8"), ("position", "f4", 3), ("id", "i2"), ("name", "U3")])


@pytest.mark.parametrize(
    "expression",
    [
        "np.sort(a * 2, axis=0)[1:] + 1",
        "a[np.argsort(a[:, 0])] * 2",
        "np.unique((a * 2).astype(int), return_counts=True)[1] * 2",
        "np.median(a) + np.percentile(a, [25, 75], axis=1)",
        "np.fft.hfft(np.fft.ihfft(a) * 2) + 1",
        "np.linalg.eigh(a + a.T).eigenvalues * 2",
        "[part * 2 for part in np.linalg.svd(a)]",
        "np.polyfit(a[0], a[1], 2) * 2",
        "np.pad(a, 2, mode='median') + 1",
        "np.sum(a, where=a > 1, initial=3) + 1",
        "np.array([x * 2 for x in a[0].tolist()]) + 1",
        "np.concatenate([row * 2 for row in a]) + 1",
        "np.apply_along_axis(np.cumsum, 0, a) + 1",
        "a.view(np.int64) + 1",
        "a.T.reshape(4, 9) * 2",
        "(a.sort(axis=0), a * 2)",
        "(np.put(a, [0, 7], -1), a * 2)",
        "np.logaddexp.reduce(a) * 2",
        "a.astype(np.longdouble) * 2",
        "sum(np.median(row) for row in a) + 1",
    ],
)
def test_is_part_of_the_region(expression):
    function = eval(f"lambda a: {expression}")
    check(function, noise((6, 6)))
    assert "library call" in str(sf.preview(function, noise((6, 6))))


@pytest.mark.parametrize(
    "expression",
    [
        "np.sort(a * 2, axis=5)",
        "np.linalg.inv(a * 0)",
        "np.linalg.qr(a[0] + 1)",
        "np.pad(a + 1, -1)",
    ],
)
def test_errors_are_numpys(expression):
    inner = eval(f"lambda a: {expression}")

    def f(a):
        a += 1
        return inner(a)

    check_hands_back(f, noise((3, 3)))


def test_arguments_that_could_run_users_code_are_a_break():
    class Odd:
        def __array__(self, dtype=None, copy=None):
            return np.arange(3.0)

    check_breaks(lambda a: np.sort(Odd()) + a, noise(3))
    check_breaks(lambda a: np.sort([Odd(), a * 2]), noise(3))
    check_breaks(lambda a: np.frompyfunc(abs, 1, 1).reduce is None or a * 2, noise(3))


def test_result_may_change_its_class_from_iteration_to_iteration():
    def f(matrices):
        total = 0
        for matrix in matrices:
            total = total + np.linalg.eigvals(matrix).sum() + len(np.unique(matrix))
        return total

    check(f, np.array([[[1, 0], [0, 2]], [[0, -1], [1, 0]], [[1, 1], [1, 1]]] * 3, float))


def test_call_that_writes_is_made_once():
    def f(a, out):
        for i in range(5):
            np.cumsum(a, out=out[:, 0] if i % 2 else out[:, 1], dtype=np.float32)
            a.flat[::2] += out[-1].sum()

    check(f, noise(4), np.zeros((4, 2)))


def test_warning_comes_once_from_the_calling_line():
    def f(a):
        b = a * 2
        return b.astype(float) + 1

    decorated = sf.to_static(f)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        decorated(np.ones(3, complex))
    line = f.__code__.co_firstlineno + 2
    assert [(w.category, w.lineno) for w in caught] == [(np.exceptions.ComplexWarning, line)]
    assert sf.stats(decorated).compiled_calls == 1


def test_arrays_do_not_pile_up():
    def f(a):
        for _ in range(3):
            a = np.sort(np.sort(np.sort(np.sort(a + 1) * 2) / 2) - 1)
        return a

    a = noise(200_000)
    decorated = sf.to_static(f)
    decorated(a)
    tracemalloc.start()
    try:
        decorated(a)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * a.nbytes
    assert sf.stats(decorated).compiled_calls == 2


def test_another_threads_assignment_is_seen():
    def f(state, a):
        state.stop = False
        state.has_started.append(True)
        while not state.stop:
            a = np.sort(a + 1)

    def stop():
        while not state.has_started:
            pass
        state.stop = True

    state = types.SimpleNamespace(stop=None, has_started=[])
    other = threading.Thread(target=stop)
    other.start()
    decorated = sf.to_static(f)
    decorated(state, noise(1000))
    other.join()
    assert sf.stats(decorated).compiled_calls == 1


def test_signal_handlers_exception_is_not_lost():
    def f(a):
        while True:
            a = a + np.median(a) * 0

    def ring(*_):
        raise TimeoutError

    decorated = sf.to_static(f)
    previous = signal.signal(signal.SIGALRM, ring)
    try:
        with retiring_off(), pytest.raises(TimeoutError):  # noqa: PT012
            signal.setitimer(signal.ITIMER_REAL, 1)
            decorated(noise(5))
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert sf.stats(decorated).compilations > 0


def records():
    array = np.zeros(5, RECORDS)
    array["mass"], array["position"], array["name"] = noise(5), noise((5, 3)), "abc"
    return (array,)


def test_fields_of_an_argument_are_native():
    def f(bodies):
        for _ in range(3):
            bodies["position"] += bodies["mass"][:, None] * 2
            bodies["id"][1:] = bodies["mass"][:-1] > 1
        return bodies["mass"] * 2

    check(f, make=records)
    assert "library call" not in str(sf.preview(f, *records()))


def test_records_are_library_calls():
    def f(bodies):
        made = np.zeros(len(bodies), [("x", float), ("n", int)])
        for i in range(len(bodies)):
            made[i]["x"] = bodies[i]["mass"] * 2
        made["n"] += 3
        return made[made["x"] > 2], bodies[::2]["name"]

    check(f, make=records)


def test_assignment_to_shape_reaches_every_name():
    def f(a, alias):
        b = a * 2
        a.shape = b.shape = (3, 2)
        return alias[1] + b[2]

    def make():
        a = noise(6)
        return a, a

    check(f, make=make)


def test_ndindex_goes_on_after_a_break():
    def f(a):
        for index in np.ndindex(a.shape):
            a[index] = sum(index) + (hash(index[0]) if index[1] == 1 else 0)

    decorated = sf.try_ast(f)
    got, want = np.zeros((4, 3, 2)), np.zeros((4, 3, 2))
    decorated(got)
    f(want)
    np.testing.assert_array_equal(got, want)
    assert (sf.stats(decorated).graph_breaks, sf.stats(decorated).compiled_calls) == (8, 1)


@pytest.mark.parametrize(
    "call", ["np.square(a, a)", "np.fix(a * 1.5, a)", "np.fromiter(items, float, 1)"]
)
def test_generator_does_not_repeat_a_call_that_writes(call):
    total = f"sum({call}[0] + c[i] for i in range(3))"
    source = f"lambda a, b, c: (len(c) + 1, (items := b.flat) and {total})"
    assert (
        compare(eval(source), np.full(2, 2.0, ">f8"), np.arange(9.0), np.ones(2)).graph_breaks > 0
    )


@pytest.mark.parametrize("name", ["cholesky", "inv"])
def test_unused_factorisation_still_raises(name):
    function = getattr(np.linalg, name)

    def f(a):
        for jitter in range(5):
            try:
                function(a + jitter * np.eye(2))
            except np.linalg.LinAlgError:
                continue
            return jitter
        return None

    check_hands_back(f, np.zeros((2, 2)))


def test_warning_comes_before_the_error_that_it_explains():
    check_hands_back(lambda a: np.nanargmax(a / a), np.zeros((2, 2)))


def test_masks_and_at_stay_compiled_where_errors_would_raise():
    def f(a, i):
        a[a > 1] *= 0.9
        a[a > 0] = np.sqrt(a[a > 0])
        np.add.at(a, i, 1.0)

    with np.errstate(divide="raise", invalid="raise", over="raise"):
        check(f, noise(50) - 1, np.array([1, 1, 4]))


def test_interpolation_of_falling_points_is_numpys():
    check(lambda x, xp: np.interp(x, xp, xp * 10), np.array([0.5, 1.5, 2.5]), np.arange(4.0)[::-1])


def test_flat_that_has_a_name_keeps_its_place():
    def f(a):
        items = (a * 2).flat
        first = next(items)
        return first, [item + 1 for item in items], list(items)

    assert compare(f, noise((2, 3))).compiled_calls == 1


def test_a_call_on_arrays_of_many_axes_is_not_tried_on_huge_stand_ins():
    check(lambda a: np.inner(a, a), np.zeros((2,) * 7 + (0,) + (2,) * 4))
