"""Recursive functions compile with no break, and leave correctly from any depth."""

import itertools
import signal
import sys
import tracemalloc
import types

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from support.modes import forced_hand_back, host_operations, retiring_off
from support.oracle import check, check_hands_back, compare, noise


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def pairwise(a):
    if len(a) == 1:
        return a[0]
    return pairwise(a[: len(a) // 2]) + pairwise(a[len(a) // 2 :])


def quicksort(a, low, high):
    if low >= high:
        return
    pivot, place = a[high], low
    for i in range(low, high):
        if a[i] < pivot:
            a[i], a[place] = a[place], a[i]
            place += 1
    a[place], a[high] = a[high], a[place]
    quicksort(a, low, place - 1)
    quicksort(a, place + 1, high)


def permutations(items):
    if len(items) <= 1:
        return [items]
    found = []
    for i in range(len(items)):
        for rest in permutations(items[:i] + items[i + 1 :]):
            found.append([items[i], *rest])
    return found


class Tree:
    def __init__(self, depth):
        self.visits = 0
        self.left = Tree(depth - 1) if depth else None
        self.right = Tree(depth - 2) if depth > 1 else None

    def size(self):
        self.visits += 1
        left = self.left.size() if self.left is not None else 0
        return 1 + left + (self.right.size() if self.right else 0)


def counts_in_a_closure(n):
    calls = 0

    def descend(k):
        nonlocal calls
        calls += 1
        return 1.0 if k == 0 else descend(k - 1) / 2 + descend(k // 2)

    return descend(n), calls


def halves(x, n):
    return x if n == 0 else halves(x / 2, n - 1)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (fibonacci, (15,)),
        (is_even, (31,)),
        (pairwise, (noise(37),)),
        (quicksort, (noise(50), 0, 49)),
        (permutations, ([1, 2, 3, 4],)),
        (Tree.size, (Tree(6),)),
        (counts_in_a_closure, (9,)),
        (halves, (3, 4)),
        (halves, (noise(3), 4)),
        (lambda n: sum(range(n)) + fibonacci(n) * 2, (12,)),
    ],
)
def test_recursion(function, arguments):
    check(function, *arguments)


def test_recursion_through_the_wrapper_is_one_call():
    @sf.try_ast
    def depth(n):
        return 0 if n == 0 else 1 + depth(n - 1)

    assert depth(50) == 50
    assert sf.stats(depth)[:4] == (1, 1, 0, 0)


def test_int_outgrows_64_bits_on_the_way_up():
    check_hands_back(factorial, 30)


def test_error_at_the_bottom_has_every_frame():
    def f(a, n):
        a[n] += 1
        return 1 // n + f(a, n - 1)

    check_hands_back(f, np.zeros(9), 8)


def test_break_at_the_bottom():
    def f(n, log):
        if n == 0:
            log.append(sys._getframe(3).f_lineno)
            return 0
        return n + f(n - 1, log)

    stats = compare(f, 8, [])
    assert (stats.compiled_calls, stats.graph_breaks > 0) == (1, True)


def test_recursion_limit_holds():
    decorated = sf.try_ast(factorial)
    # Whether that loss retires it would depend on what other tests have gained with this code.
    with retiring_off(), pytest.raises(RecursionError):
        decorated(-1)
    assert sf.stats(decorated).hand_backs == 1
    assert decorated(5) == 120
    assert sf.stats(decorated).compiled_calls == 1


def test_recursion_as_deep_as_the_limit_allows():
    def depth(n):
        return 1 // 1 if n == 0 else 1 + depth(n - 1)

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(200_000)
    try:
        check(depth, 150_000)
    finally:
        sys.setrecursionlimit(limit)


def ackermann(m, n):
    if m == 0:
        return n + 1
    return ackermann(m - 1, 1 if n == 0 else ackermann(m, n - 1))


def area(low, high, depth):
    middle = (low + high) / 2
    if depth == 0:
        return (high - low) * middle * middle
    return area(low, middle, depth - 1) + area(middle, high, depth - 1)


def build(depth):
    return (None, None) if depth == 0 else (build(depth - 1), build(depth - 1))


def count_nodes(tree):
    left, right = tree
    return 1 if left is None else 1 + count_nodes(left) + count_nodes(right)


def queens(columns, n):
    if len(columns) == n:
        return 1
    found = 0
    for column in range(n):
        for row in range(len(columns)):
            if columns[row] == column or abs(columns[row] - column) == len(columns) - row:
                break
        else:
            found += queens([*columns, column], n)
    return found


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (fibonacci, (18,)),
        (is_even, (801,)),
        (ackermann, (2, 60)),
        (area, (0.0, 1.0, 12)),
        (quicksort, (noise(3000), 0, 2999)),
        (count_nodes, (build(11),)),
    ],
)
def test_calls_are_direct(function, arguments):
    check(function, *arguments)
    assert host_operations(function, *arguments) < 100


def test_objects_of_callers_survive_collections():
    def f(depth):
        own = [depth, str(depth) * 3, (depth, [depth])]
        if depth == 0:
            return sum(len([i] * 30) for i in range(40)), own
        pair = f(depth - 1), f(depth - 1)
        return pair[0][0] + pair[1][0] + own[2][1][0], [own, pair[0][1][1], pair[1][1][0]]

    check(f, 12)
    check(queens, [], 8)


def test_garbage_is_collected_with_no_loop():
    def f(depth):
        if depth == 0:
            return len(str(depth) * 1000)
        return f(depth - 1) + f(depth - 1)

    decorated = sf.to_static(f)
    decorated(2)
    tracemalloc.start()
    try:
        assert decorated(17) == 1000 << 17
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()
    assert sf.stats(decorated)[:4] == (2, 2, 0, 0)


@pytest.mark.parametrize(
    ("function", "arguments"), [(fibonacci, (4,)), (build, (2,)), (permutations, ([1, 2],))]
)
def test_leaving_at_each_point(function, arguments):
    function = types.FunctionType(function.__code__.replace(), {})
    function.__globals__[function.__name__] = function
    with forced_hand_back(10**9, for_good=False):  # This gathers the type feedback.
        for _ in range(3):
            compare(function, *arguments)
    for count in itertools.count(1):
        with forced_hand_back(count, for_good=False) as trial:
            compare(function, *arguments)
        if not trial.tripped:
            break
    assert count > 4


@pytest.mark.parametrize("last", ["None", "0.5", "'text'", "(n,)", "1j", "True", "np.int8(3)"])
def test_results_of_several_classes(last):
    namespace = {"np": np}
    exec(f"def f(n):\n    return n if n > 50 else {last} if n == 0 else f(n - 1)", namespace)
    stats = compare(namespace["f"], 9)
    assert (stats.compiled_calls, stats.graph_breaks) == (1, 0)


def test_signal_handler_stops_a_recursion_with_no_loop():
    def interrupt(*_):
        raise TimeoutError

    decorated = sf.to_static(fibonacci)
    decorated(10)
    work = _native.tally()["work"]
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        with pytest.raises(TimeoutError):
            decorated(80)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert _native.tally()["work"] > work


def sum_expression(tokens, at):
    total, at = product_expression(tokens, at)
    while at < len(tokens) and tokens[at] == "+":
        term, at = product_expression(tokens, at + 1)
        total += term
    return total, at


def product_expression(tokens, at):
    total, at = atom_expression(tokens, at)
    while at < len(tokens) and tokens[at] == "*":
        factor, at = atom_expression(tokens, at + 1)
        total = total * factor % 1009
    return total, at


def atom_expression(tokens, at):
    if tokens[at] == "(":
        value, at = sum_expression(tokens, at + 1)
        return value, at + 1
    return ord(tokens[at]) - 48, at + 1


def test_recursion_below_the_decorated_function_is_direct():
    def f(count):
        return sum([fibonacci(n % 12) + is_even(n) for n in range(count)])

    check(f, 60)
    assert host_operations(f, 60) < 100


def test_three_functions_call_each_other():
    text = "(1+2*(3+4*(5+6)))*" * 40 + "7"
    check(lambda tokens: sum_expression(tokens, 0), text)
    check_hands_back(lambda tokens: sum_expression(tokens, 0), text + "*((")


def test_function_is_called_with_ints_and_with_floats():
    def halve(x, times):
        return x if times == 0 else halve(x // 2, times - 1) + x

    check(lambda n: (halve(n, 5), halve(n * 0.5, 5)), 1001)


@pytest.mark.parametrize("x", [1.0, float("inf")])
def test_computed_nan_keeps_its_identity_in_calls(x):
    def find(depth, items, item):
        return (item in items, item) if depth == 0 else find(depth - 1, items, item)

    def f(x):
        difference = x - x
        is_found, returned = find(3, [difference], difference)
        return is_found, [returned].count(difference)

    def only_passes(x):
        difference = x - x
        return find(3, [difference], difference)[0]

    assert (f(x), only_passes(x)) == ((True, 1), True)
    stats = compare(f, x)
    assert stats.compiled_calls + stats.hand_backs == 1
    assert compare(only_passes, x).compiled_calls == 1
