"""What a signal handler raises reaches the program, and leaves the compiler sound."""

import contextlib
import ctypes
import gc
import itertools
import signal
import sys
import threading
import time
import warnings

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from stillframe._jit import samples
from support.modes import retiring_off
from support.oracle import noise

SOURCE = """
def g(x, scale=1, **options): return np.median(x) * x * scale
def f(x): return g(x, scale=3).sum()
"""


def time_out(*_):
    raise TimeoutError


@contextlib.contextmanager
def handling(handler):
    previous = signal.signal(signal.SIGALRM, handler)
    gc.disable()  # CPython drops what is raised in a collector's callback, such as Hypothesis's.
    try:
        yield
    finally:
        gc.enable()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def call_and_wait(delay, function, *args):
    signal.setitimer(signal.ITIMER_REAL, delay)
    function(*args)
    for _ in range(1000):
        time.sleep(0.001)


@pytest.mark.parametrize(
    ("handler", "error"),
    [(signal.default_int_handler, KeyboardInterrupt), (time_out, TimeoutError)],
)
def test_interrupted_first_call(handler, error):
    def fresh():
        namespace = {"np": np}
        exec(SOURCE, namespace)
        return sf.try_ast(namespace["f"])

    x = np.full(2, 2.0)
    fresh()(x)
    with handling(handler):
        for delay in np.geomspace(1e-6, 2e-3, 60):
            f = fresh()
            with np.errstate(over="ignore"):  # It has to be read again.
                with pytest.raises(error):
                    call_and_wait(delay, f, x)
                before = sf.stats(f).compiled_calls
                assert (f(x), sf.stats(f).compiled_calls - before) == (24, 1)


def is_interrupted_at(count, call):
    """Raise at one of the places where CPython may run a handler: as a call starts or returns."""
    places = itertools.count()

    def profile(frame, event, _):
        if event in ("call", "c_return") and frame is not here and next(places) == count:
            time_out(int(signal.SIGALRM), sys._getframe())

    here = sys._getframe()
    try:
        sys.setprofile(profile)
        call()
        sys.setprofile(None)
        assert next(places) <= count, "the interruption was lost"
    except TimeoutError:
        return True
    return False


def test_interrupted_prediction_leaves_no_setting_changed():
    def predict():
        samples.result_of(np.convolve, ((None, x), (None, x), (None, "valid")), (), 4)

    x = np.ones(2)
    f = sf.try_ast(lambda x: x + 1)
    before = list(warnings.filters), np.geterr()
    for count in itertools.count():
        if not is_interrupted_at(count, predict):
            break
        assert (warnings.filters, np.geterr()) == before
        with retiring_off():
            f(x)
        assert sf.stats(f).compiled_calls == count + 1
    assert count > 20


@pytest.mark.parametrize(
    "statement",
    [
        "a[0] += -i - 1 in items",
        "a[0] += sum(items)",
        "items.insert(0, i); items.pop(0)",
        "a[0] += text.count('ab')",
    ],
)
def test_loop_of_slow_builtins_is_interrupted(statement):
    iterations = 100_000  # Too few for a poll by themselves.
    namespace = {}
    exec(f"def f(a, n, items, text):\n for i in range(n):\n  a[1] = i\n  {statement}", namespace)
    f, a = sf.to_static(namespace["f"]), noise(2)
    operands = list(range(500_000)), "a" * 500_000
    with retiring_off(), handling(time_out):
        f(a, 1, *operands)
        with pytest.raises(TimeoutError):
            call_and_wait(0.05, f, a, iterations, *operands)
    assert a[1] < iterations / 2
    assert sf.stats(f).compiled_calls > 0


class OverdueError(Exception):
    def __init__(self):
        super().__init__("it took too long")


@pytest.mark.parametrize("error", [TimeoutError, OverdueError])
def test_exception_from_another_thread_survives_the_compilers_own_python_code(error):
    errors = [error]

    def helper():
        if errors:
            this = ctypes.c_ulong(threading.get_ident())
            ctypes.pythonapi.PyThreadState_SetAsyncExc(this, ctypes.py_object(errors.pop()))
        for _ in range(100):
            pass

    with pytest.raises(error):  # noqa: PT012 - It comes at CPython's next check.
        _native.attempt(helper)
        for _ in range(1000):
            time.sleep(0.001)


def test_error_of_the_compilers_own_python_code_is_dropped():
    def helper():
        raise TimeoutError

    assert [_native.attempt(helper), _native.attempt(lambda: next(iter(()))), time.sleep(0)] == [
        None
    ] * 3
