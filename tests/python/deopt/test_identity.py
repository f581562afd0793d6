"""An object that is only passed around stays itself under `is`."""

import collections
import math
import sys

import numpy as np
import pytest

import stillframe as sf
from support.oracle import check, check_breaks, compare, noise


def alternates(rows, steps):
    even, odd = rows[0], rows[1]
    current = even
    for _ in range(steps):
        following = odd if current is even else even
        following[:] = current + 1
        current = following
    return current is even, current is odd


def alternates_whole(rows, steps):
    even, odd = rows[0] * 2, rows[1] * 2
    current = even
    for _ in range(steps):
        following = odd if current is even else even
        following[:] = current + 1
        current = following
    return current is even, current


def returns_aliases(rows, steps):
    start = current = rows[0]
    other = rows[1]
    for _ in range(steps):
        current += other
        current, other = other, current
    return start, current, other


def equal_views_differ(rows, steps):
    count = 0
    for row in rows:
        for other in rows:
            count += steps * (row is other) + (row is row)
    return count


def starts_whole(rows, steps):
    best = previous = rows[0] * 2
    for i in range(steps):
        previous = rows[i % 2]
        if i % 3 == 1:
            best = previous
    return best is previous, best, previous


def starts_as_an_argument(rows, steps):
    current = None
    for _ in range(steps):
        current = rows
        for i in range(steps):
            current = rows[i % 2 :]
    return current is rows, current


def finds_view_in_list(rows, steps):
    views = [rows[i % 2] for i in range(steps + 1)]
    wanted = rows[1]
    views[steps // 2] = wanted
    return [view is wanted for view in views]


@pytest.mark.parametrize(
    "function",
    [
        alternates,
        alternates_whole,
        returns_aliases,
        equal_views_differ,
        starts_whole,
        starts_as_an_argument,
        finds_view_in_list,
    ],
)
def test_arrays(function):
    for steps in (0, 2, 5, 6):
        check(function, noise((2, 30)), steps)


def keeps_best(costs):
    seen, best = [], (math.inf, -1)
    for i in range(len(costs)):
        pair = (costs[i], i)
        if pair[0] < best[0]:
            best = pair
        seen.append(pair)
    return [pair is best for pair in seen], best, seen


def fills_with_marker(costs):
    marker = (-1, -1)
    cells = [marker] * len(costs)
    cells[3] = (-1, len(costs) - len(costs) - 1)
    chosen = marker if costs[0] > 0 else (0, len(costs))
    return [cell is chosen for cell in cells], cells


def stores_twice(costs):
    by_index, order = {}, collections.deque()
    for i in range(len(costs)):
        inner = (i, costs[i])
        by_index[i] = (inner, inner)
        order.append(inner)
    return [by_index[i][i % 2] is order[i] for i in range(len(costs))], by_index, list(order)


def passes_round_loop(costs):
    first = current = (costs[0], 0)
    other = (costs[0], 0)
    for _ in range(len(costs)):
        current, other = other, current
    return current is first, other is first, first, current, other


def copies_that_are_none(costs):
    pair = (costs[0], 1)
    return (
        pair[:] is pair,
        pair + () is pair,  # noqa: RUF005
        pair * 1 is pair,
        tuple(pair) is pair,
        pair[::-1] is pair,
    )


def slices_and_ranges(costs):
    whole, span = slice(0, len(costs)), range(len(costs))
    part, steps = whole, span
    for i in range(len(costs)):
        if costs[i] > 5:
            part, steps = slice(0, len(costs)), range(len(costs))
    return part is whole, steps is span


@pytest.mark.parametrize(
    "function",
    [
        keeps_best,
        fills_with_marker,
        stores_twice,
        passes_round_loop,
        copies_that_are_none,
        slices_and_ranges,
    ],
)
def test_tuples(function):
    for length in (20, 21):
        check(function, noise(length))


def test_identity_survives_a_break():
    def swaps(rows, log):
        first = current = rows[0]
        other, pair = rows[1], (rows[0, 0], 1)
        same = pair
        for i in range(5):
            current, other = other, current
            current += 1
            log.append(id(None) * 0 + i)
        return current is first, other is first, same is pair

    check_breaks(swaps, noise((2, 30)), [])


UNREACHED = float("1e30")


def test_a_function_that_applies_is_to_numbers():
    def counts(values):
        best, total = UNREACHED, 0
        for value in values:
            total = 4 * total + (value is np.nan) + 2 * (value is best)
            best = min(best, value + 0.0)
        return total, best is UNREACHED

    values = [UNREACHED, np.nan, float("nan"), float("1e30"), np.nan]
    decorated = sf.try_ast(counts)
    assert [decorated(values) for _ in range(2)] == [counts(values)] * 2
    with pytest.raises(sf.CaptureError, match="applies `is` to numbers"):
        sf.to_static(lambda items: items[len(items) // 2] is UNREACHED)(values * 20)


@pytest.mark.parametrize("sentinel", [math.inf, -math.inf, math.nan, -1.5, sys.maxsize])
def test_a_sentinel_comes_back_as_itself(sentinel):
    def passes(a, missing):
        found, table = missing, [missing] * len(a)
        for i in range(len(a)):
            if a[i] > 100:
                found = table[i] = missing + i
        return found, table

    decorated = sf.to_static(passes)
    found, table = decorated(noise(100), sentinel)
    assert all(item is sentinel for item in [found, *table])
    assert sf.stats(decorated).compiled_calls == 1


def test_infinity_is_copied_between_lists():
    def relaxes(source, target):
        for i in range(len(source)):
            target[i] = min(source[i], target[i] + source[i])

    source = [math.inf if i % 3 else float(i) for i in range(300)]
    target = [i + 0.5 for i in range(300)]
    decorated = sf.to_static(relaxes)
    decorated(source, target)
    assert [item is math.inf for item in target] == [item is math.inf for item in source]
    assert sf.stats(decorated).compiled_calls == 1


@pytest.mark.parametrize("convert", [np.float64, np.float32, float])
def test_containers_find_a_nan_by_its_identity(convert):
    def shares(a):
        pairs, singles, found = [], [], 0
        for i in range(len(a)):
            x = convert(a[i])
            pairs.append((x, 2))
            pairs.append((x, 1))
            singles.append(x)
            found += (pairs[-1] < pairs[-2]) + 2 * (x in singles)
        return found, len(set(singles))

    a = np.where(noise(30) > 1.5, np.nan, 1.0)
    stats = compare(shares, a)
    assert stats.compiled_calls + stats.hand_backs == 1


def adds_to_argument(items, x):
    for _ in range(len(items)):
        x = x + 1
    return [x]


def adds_to_item(items, x):
    total = items[len(items) // 2]
    for item in items:
        total += item
    return [total]


def adds_on_one_path(items, x):
    return [item + 1 if i % 3 else item for i, item in enumerate(items)]


def rotates(items, x):
    found, first, second = [], x, x + 1
    for item in items:
        found.append(first)
        first, second = second, item
    return [*found, first, second]


def carries_pair(items, x):
    pair = (x, 0)
    for i, item in enumerate(items):
        if i == 100:
            pair = (item, i)
    return [pair[0], max(x, items[0]), max(x + 1, x)]


@pytest.mark.parametrize("convert", [float, np.float32])
@pytest.mark.parametrize(
    "function", [adds_to_argument, adds_to_item, adds_on_one_path, rotates, carries_pair]
)
def test_each_nan_is_the_object_that_it_is_in_python(function, convert):
    def origins(values):
        return [[value is known for known in (*items, x)] for value in values]

    decorated = sf.to_static(function)
    # The first call has the function compiled without a NaN.
    decorated([convert(i) for i in range(40)], convert(1))
    items, x = [convert("nan") for _ in range(40)], convert("nan")
    for _ in range(2):
        assert origins(decorated(items, x)) == origins(function(items, x))
    assert (sf.stats(decorated).compiled_calls, sf.stats(decorated).hand_backs) == (3, 0)


def descend(value, depth, step):
    if depth == 0:
        return value
    return descend(value + 1 if depth == step else value, depth - 1, step)


def test_a_nan_keeps_its_identity_through_a_recursion():
    decorated, nan = sf.to_static(descend), float("nan")
    assert decorated(1.5, 6, 2) == 2.5
    assert [decorated(nan, 6, step) is nan for step in (-1, 2, -1)] == [True, False, True]
    assert sf.stats(decorated).compiled_calls == 4


def test_finite_sentinel_is_stored_as_itself():
    missing = float("-999")

    @sf.to_static
    def f(a, appended, table):
        for i, value in enumerate(a):
            appended.append(missing if value < 0 else float(value))
            table[i] = missing if value < 0 else float(value)

    appended, table = [], {}
    f(np.array([1.0, -1.0]), appended, table)
    assert [value is missing for value in (*appended, *table.values())] == [False, True] * 2
    assert sf.stats(f).compiled_calls == 1


def marks_missing(a, other):
    return [np.nan if x > 1 else float(x) * abs(other) * np.nan for x in a]


def chooses_between(a, other):
    return [math.inf if x > 1 else other for x in a]


def keeps_default(a, other):
    found = [other]
    best = math.inf
    for x in a:
        if other > x > 100:
            best = float(x)
    return [*found, best]


@pytest.mark.parametrize("function", [marks_missing, chooses_between, keeps_default])
@pytest.mark.parametrize("other", [np.nan, float("nan"), math.inf, float("inf")])
def test_floats_with_the_bits_of_a_sentinel_stay_apart_from_it(function, other):
    def identities(values):
        return [(v is np.nan, v is math.inf, v is other) for v in values]

    decorated = sf.to_static(function)
    for given in (1.5, other):
        assert identities(decorated(noise(40), given)) == identities(function(noise(40), given))
    assert sf.stats(decorated).compiled_calls == 2
