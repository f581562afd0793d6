"""An attribute or an item that is sometimes an int and sometimes a float."""

import itertools
import math

import pytest

import stillframe as sf
from support.modes import retiring_off
from support.oracle import check_once_warm

ORDINARY = [0, -0.0, 3, -7, 0.5, -2.5, 1000, 2**40]
EDGES = [2**50 - 1, 2**50, -(2**50), -(2**50) - 1, 2**53 + 1, 2.0**53, 2**62, -(2**63), math.inf]


class Pair:
    def __init__(self, left, right):
        self.left, self.right = left, right


def pairs_of(numbers):
    return [Pair(*both) for both in itertools.product(numbers, repeat=2)]


def results(pairs):
    found = []
    for pair in pairs:
        a, b = pair.left, pair.right
        found.append((a + b, a - b, a * b, -a, a * 0.5, 1 - a, a < b, a == b, b and a / b))
    return repr(found)


@pytest.mark.parametrize("numbers", [ORDINARY, ORDINARY + EDGES], ids=["ordinary", "edges"])
def test_results_have_pythons_values_and_classes(numbers):
    assert check_once_warm(results, pairs_of(numbers)).work > 0


def test_loads_take_fast_paths():
    def f(pairs):
        rows = [(0, 0.5), (1.5, 2)] * len(pairs)
        total = 0.0
        for i in range(3000):
            pair = pairs[i % len(pairs)]
            total += pair.left * pair.right - rows[i % 2][0]
        return total

    assert check_once_warm(f, pairs_of(ORDINARY)).host_operations < 300


def test_an_expression_has_one_version():
    def f(pairs):
        total = 0.0
        for pair in pairs:
            total += math.sqrt(1.5 + pair.left * pair.left + pair.right * pair.right)
        return total

    decorated, pairs = sf.try_ast(f), pairs_of(ORDINARY)
    with retiring_off():
        assert [decorated(pairs) for _ in range(3)] == [f(pairs)] * 3
    graphs = sf.explain(decorated, pairs).graph.split("\ngraph ")[1:]
    assert {graph.count("sqrt") for graph in graphs} == {1}


def test_a_nan_keeps_its_identity():
    def f(pairs, wanted):
        found = 0
        for pair in pairs:
            found += [pair.left].count(wanted) + (pair.left + 1 > 2)
        return found

    assert check_once_warm(f, pairs_of([*ORDINARY, math.nan]), math.nan).work > 0
