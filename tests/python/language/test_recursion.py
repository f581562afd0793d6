"""Recursive functions compile with no break, and leave correctly from any depth."""

import sys

import numpy as np
import pytest

import stillframe as sf
from support.modes import retiring_off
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
