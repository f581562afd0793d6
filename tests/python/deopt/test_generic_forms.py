"""Code that the compiler cannot see runs inside a region, which notices whatever it changes."""

import functools
import sys
import traceback
import types
import weakref

import numpy as np
import pytest

import stillframe as sf
from support.modes import forced_generic_forms, retiring_off, tally
from support.oracle import check_breaks, check_generic_forms

STEPS = 20
GAIN = 2


@functools.lru_cache(maxsize=0)
def unseen(function, *arguments):
    """Call by way of C, which is a graph break."""
    return function(*arguments)


def helper(x):
    return x + 1


class Model:
    rate = 0.5

    def __init__(self):
        self.level, self.items = 1.0, [1, 2]

    def step(self, x):
        return x * self.rate + self.level


class Other(Model):
    def step(self, x):
        return -x


class Mortal:
    def __init__(self, log, name):
        self.log, self.name = log, name

    def __del__(self):
        self.log.append(self.name)


def test_break_that_is_frequent_stays_in_the_region():
    def f(n):
        total = 0
        for i in range(n):
            total += unseen(abs, -i)
        return total

    decorated = sf.try_ast(f)
    with retiring_off(), tally() as counted:
        assert decorated(5000) == f(5000)
    assert counted.generic_forms > 4500
    assert sf.stats(decorated).graph_breaks == 5000


def test_break_that_is_rare_stays_an_exit():
    def f(n):
        total = 0
        for i in range(n):
            total += unseen(abs, -i) if i % 1000 == 0 else i
        return total

    decorated = sf.try_ast(f)
    with retiring_off(), tally() as counted:
        assert decorated(5000) == f(5000)
    assert (counted.generic_forms, sf.stats(decorated).graph_breaks) == (0, 5)


def test_to_static_still_refuses_a_break():
    with forced_generic_forms(), pytest.raises(sf.CaptureError):
        sf.to_static(lambda x: unseen(abs, x) + 1)(1)


CHANGES = {
    "global": lambda model, a: globals().update(GAIN=2.5),
    "function": lambda model, a: globals().update(helper=abs),
    "code": lambda model, a: setattr(helper, "__code__", (lambda x: x * 3).__code__),
    "attribute": lambda model, a: setattr(model, "level", 7),
    "shadowed method": lambda model, a: setattr(model, "step", abs),
    "class attribute": lambda model, a: setattr(Model, "rate", 4),
    "method": lambda model, a: setattr(Model, "step", Other.step),
    "class": lambda model, a: setattr(model, "__class__", Other),
    "list": lambda model, a: model.items.append(0.5),
    "elements": lambda model, a: a.fill(3),
    "strides": lambda model, a: a.resize((2, 2), refcheck=False),
    "read-only": lambda model, a: a.setflags(write=False),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_change_is_noticed(change, monkeypatch):
    original, code, step = helper, helper.__code__, Model.step

    def make():
        monkeypatch.setitem(globals(), "GAIN", 2)
        monkeypatch.setitem(globals(), "helper", original)
        monkeypatch.setattr(original, "__code__", code)
        monkeypatch.setattr(Model, "rate", 0.5)
        monkeypatch.setattr(Model, "step", step)
        return Model(), np.arange(4.0)

    def act(i, model, a):
        if i == STEPS // 2:
            change(model, a)

    def f(model, a):
        total = 0.0
        for i in range(STEPS):
            unseen(act, i, model, a)
            total = total + model.step(helper(i)) * GAIN + sum(model.items) + a[1]
            a[0] += 1
        return total, model.level

    check_generic_forms(f, make=make, at_least=STEPS // 2)


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (lambda i: (i, i + 1), lambda made: made[0]),
        (lambda i: ((i, 0.5), 1), lambda made: made[0][0]),
        (lambda i: range(i, 99), lambda made: made.start),
        (lambda i: functools.partial(helper, i), lambda made: made()),
        (lambda i: lambda: i, lambda made: made()),
    ],
    ids=["tuple", "nested tuple", "range", "partial", "closure"],
)
def test_object_that_has_the_address_of_its_predecessor(make, read):
    def replace(model, i):
        model.level = None
        model.level = make(i)

    def f(model):
        total = 0
        for i in range(STEPS):
            unseen(abs, i)
            total += read(model.level)
            unseen(replace, model, i)
        return total

    def start():
        model = Model()
        replace(model, 7)
        return (model,)

    with forced_generic_forms(), retiring_off(), tally() as counted:
        assert sf.try_ast(f)(*start()) == f(*start())
    assert counted.generic_forms > 0


def test_bound_method_stays_itself():
    def f(model):
        seen = []
        for _ in range(STEPS):
            step, append = model.step, model.items.append
            for method in (step, step, append, append):
                unseen(seen.append, method)
        return [first is second for first, second in zip(seen[::2], seen[1::2], strict=True)]

    check_generic_forms(f, Model(), at_least=STEPS)


def test_generator_keeps_its_frame_between_items():
    def names_of(n):
        first = unseen(sys._getframe, 1)
        for _ in range(n):
            yield first is unseen(sys._getframe, 1)

    def f():
        seen = []
        for is_same in names_of(STEPS):
            seen.append(is_same)
        return seen

    check_generic_forms(f, at_least=STEPS)
    check_breaks(types.FunctionType(f.__code__.replace(), globals(), closure=f.__closure__))


def test_local_that_holds_a_running_generator_is_in_the_frame():
    def count(n):
        for i in range(n):
            yield 2 * i

    def f():
        seen = []
        numbers = count(3)
        for _ in numbers:
            seen.append(unseen(lambda: "numbers" in sys._getframe(2).f_locals))
        return seen

    check_breaks(f)


def test_unknown_code_sees_assignments_and_new_objects():
    def f(state):
        seen = []
        for i in range(STEPS):
            state.count += 1
            made = [i, i * 0.5]
            unseen(made.append, unseen(getattr, state, "count"))
            seen.append(made[-1] + len(made))
        return seen

    check_generic_forms(f, types.SimpleNamespace(count=0), at_least=2 * STEPS)


def test_unknown_code_sees_every_inlined_frame():
    def describe():
        frames = [sys._getframe(2), sys._getframe(3)]
        return [(frame.f_lineno, frame.f_locals["x"], frame.f_locals["y"]) for frame in frames]

    def inner(x):
        y = (x, x * 0.5)
        return unseen(describe), y

    def f(n):
        seen = []
        for x in range(n):
            y = x * 1000
            seen.append(inner(unseen(abs, y + 1)))
        return seen

    check_generic_forms(f, STEPS, at_least=STEPS)


def test_frame_that_unknown_code_keeps_stays_the_same_frame():
    def inner(x):
        first = unseen(sys._getframe, 1)
        x += 1
        return first is unseen(sys._getframe, 1), first.f_locals["x"]

    def f(n):
        return [inner(unseen(abs, i)) for i in range(n)]

    check_generic_forms(f, STEPS)


def test_error_has_every_inlined_frame():
    def inner(i):
        return unseen(divmod, 1, i - STEPS)[0]

    def f(a):
        for i in range(2 * STEPS):
            a[0] += inner(i)

    check_generic_forms(f, np.zeros(1), at_least=STEPS)


def test_objects_die_when_they_do_in_python():
    def inner(log, i):
        local = unseen(Mortal, log, f"local {i}")
        return len(local.name)

    def f():
        log = []
        for i in range(STEPS):
            held = unseen(Mortal, log, f"held {i}")
            log.append(inner(log, i))
            log.append(unseen(Mortal, log, "temporary").name)
            if i % 2:
                del held
            log.append(i)
        return log[:]

    check_generic_forms(f, at_least=STEPS)


def test_weak_reference_dies_with_its_object():
    def f():
        seen = []
        for _ in range(STEPS):
            model = Model()
            reference = unseen(weakref.ref, model)
            seen.append(unseen(reference) is model)
            model = None
            seen.append(unseen(reference) is None)
        return seen

    check_generic_forms(f, at_least=STEPS)


def test_error_state_that_unknown_code_sets_is_obeyed():
    def f(a):
        with np.errstate(divide="ignore"):
            for i in range(STEPS):
                unseen(np.seterr, "raise" if i == STEPS - 2 else "ignore")
                a[0] = i
                a[1:] = 1 / (a[1:] * 0)

    def make():
        return (np.ones(3),)

    check_generic_forms(f, make=make, at_least=STEPS // 2)


def test_tracer_that_unknown_code_starts_sees_the_rest():
    def start(i, lines):
        def trace(frame, event, argument):
            lines.append((event, frame.f_lineno))
            return trace

        if i == STEPS - 2:
            sys._getframe(2).f_trace = trace
            sys.settrace(lambda *_: None)

    def f():
        lines = []
        for i in range(STEPS):
            unseen(start, i, lines)
            i += 1
        sys.settrace(None)
        return lines

    check_generic_forms(f, at_least=STEPS - 2)


def test_recursion_limit_is_met_at_the_same_depth():
    def depth_left(depth=0):
        try:
            return depth_left(depth + 1)
        except RecursionError:
            return depth

    def inner():
        return unseen(depth_left) + len(unseen(traceback.extract_stack))

    def f():
        top = unseen(depth_left) + len(unseen(traceback.extract_stack))
        return inner() - top

    check_generic_forms(f, at_least=2)
