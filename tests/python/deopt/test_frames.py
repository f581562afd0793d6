"""Unknown code finds every bound local in its caller's frame."""

import sys
import time

import numpy as np
import pandas as pd
import pytest

import stillframe as sf
from support.modes import is_vectorised, tally
from support.oracle import check_breaks, compare, noise


def callers_locals(depth=1):
    """Numbers, arrays and containers, as they are now."""
    found = sys._getframe(depth).f_locals
    return {
        name: np.copy(value) if isinstance(value, np.ndarray) else repr(value)
        for name, value in sorted(found.items())
        if isinstance(value, np.ndarray | np.generic | int | float | complex | str | tuple | list)
    }


PEEK = np.frompyfunc(callers_locals, 1, 1)  # It is called from C, and so is never inlined.


def straight(a, flag):
    _scaled, _total, _pair, _z = a * 2, a.sum(), (1, [a[0]]), 1j * flag
    a[0] = 5
    return PEEK(1)


def branches(a, flag, _limit=0.0):
    if flag:
        _limit, _rows = a.mean() * 2, a[1:] + 1
    else:
        _label = "none"
    a += 1
    return PEEK(1)


def loops(a, flag):
    for _i in range(3 * flag):
        shifted = a + _i
        for _j in range(_i):
            _view, _record = shifted[_j:], (_i, _j)
        if _i == 1:
            _only_once = shifted.astype(np.float32)
        a += shifted
    return PEEK(1)


def inside_loop(a, flag):
    seen = []
    for i in range(4):
        if i % 2 == flag:
            seen.append(sorted(PEEK(1).items())[:2])
        _late = a * i
        _later = _late[0]
    return seen


def after_other_exits(a, flag):
    _first = a * 3
    time.time()
    for _k in range(2):
        _second = a + _k
    with np.errstate(all="ignore"):
        _third = a / flag
    return PEEK(1)


def in_helper(a, flag):
    def helper(b):
        _own = b + 1
        b[0] = 2
        return PEEK(1), PEEK(2)

    _outer = a * flag
    return helper(a)


def deleted(a, flag):
    gone = a * 2
    _kept = gone + flag
    del gone
    return PEEK(1)


@pytest.mark.parametrize(
    "function", [straight, branches, loops, inside_loop, after_other_exits, in_helper, deleted]
)
def test_locals_at_a_break(function):
    for flag in (0, 1):
        check_breaks(function, noise(12), flag)


def test_locals_in_a_handler():
    def catches(a, index):
        for step in range(3):
            _previous = a * step
            a += 1
        try:
            return a[index]
        except IndexError:
            return PEEK(1)

    assert compare(catches, noise(12), 99).hand_backs == 1


def test_locals_in_a_branch_for_another_class():
    def dispatches(a, items):
        _weights = a * 2
        a[0], total = 1, 0.0
        for item in items:
            if isinstance(item, str):
                return PEEK(1)
            total += item

    assert compare(dispatches, noise(12), [0.5] * 100 + ["stop"]).compiled_calls > 0


def test_locals_of_outer_calls_in_a_recursion():
    def descends(a, depth, _unused=3):
        _own = a * depth
        a[0] = depth
        return (PEEK(1), PEEK(2)) if depth == 0 else descends(a, depth - 1, depth)

    assert compare(descends, noise(12), 3).compiled_calls > 0


def test_pandas_finds_a_name_from_a_string_made_elsewhere():
    def selects(table, rule, a):
        for factor in (1, 2, 3):
            cutoff = a.max() * factor  # noqa: F841
        return table.query(rule).x.tolist()

    table = pd.DataFrame({"x": np.arange(10.0)})
    check_breaks(selects, make=lambda: (table, "x > @cutoff", noise(12)))


def test_a_traceback_shows_the_numbers():
    def fails(a, index):
        scale = a.sum()
        a *= scale
        return a[index]

    decorated = sf.try_ast(fails)
    with pytest.raises(IndexError) as raised:
        decorated(np.ones(12), 99)
    assert raised.traceback[-1].locals["scale"] == 12
    assert sf.stats(decorated).hand_backs == 1


def test_printing_leaves_temporaries_fused(capsys):
    def logs(a):
        for step in range(50):
            doubled = a * 2
            a[:] = doubled - a
            if step == 49:
                print(step)

    decorated = sf.try_ast(logs)
    decorated(noise(100))
    with tally() as counted:
        decorated(noise(100))
    assert (counted.allocations, capsys.readouterr().out) == (0, "49\n49\n")
    assert sf.stats(decorated).compiled_calls == 2


def test_a_loop_before_unknown_code_keeps_its_vectors():
    def fills(a, out):
        for i in range(len(a)):
            square = a[i] * a[i]
            out[i] = square + 1
        return PEEK(1)

    check_breaks(fills, noise(100), np.zeros(100))
    assert is_vectorised(fills, noise(100), np.zeros(100))


def callers_names(depth):
    return sorted(sys._getframe(depth).f_locals)


PEEK_AT_NAMES = np.frompyfunc(callers_names, 1, 1)


@pytest.mark.parametrize("iterator", ["iter(range(n))", "iter(a)", "zip(a, range(n))"])
def test_variable_keeps_the_iterator_that_a_loop_is_using(iterator):
    source = f"""def f(a, n):
        items, seen = {iterator}, []
        for _ in items:
            seen.append(peek(1))
            break
        return seen, [peek(1) for i in range(n) if i == 0 for _ in range(2)]"""
    exec(source, names := {"peek": PEEK_AT_NAMES})
    assert "items" in names["f"](noise(50), 50)[0][0]
    check_breaks(names["f"], noise(50), 50)
