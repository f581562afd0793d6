"""Lists, dicts, sets, comprehensions and the built-ins that go with them compile with no break."""

import cmath
import functools
import math
import operator
from collections import defaultdict, deque

import numpy as np
import pytest

import stillframe as sf
from support.oracle import check, check_breaks, check_hands_back, compare, noise

NAMES = {"np": np, "math": math, "cmath": cmath, "functools": functools, "operator": operator}


def function_of(expression, parameters):
    return eval(f"lambda {parameters}: (n + 1, {expression})", NAMES)


ITERABLES = {
    "short list": [3.5, 1.25, 2.0],
    "long list": [(i * 37 % 101) / 7 for i in range(101)],
    "ints": [i * 37 % 101 for i in range(101)],
    "mixed": [1, 2.5] * 40,
    "tuple": (4, 2.5, 1),
    "array": noise(9),
    "range": range(3, 40, 4),
    "set": {5, 1, 9},
    "dict": {4: "a", 2: "b"},
    "deque": deque([0.5, 0.25]),
}


@pytest.mark.parametrize("kind", ITERABLES)
@pytest.mark.parametrize(
    "expression",
    [
        "[x * n for x in xs]",
        "[x + i for i in range(n) for x in xs if x > i]",
        "{int(x) % 7 for x in xs}",
        "{i: x / 2 for i, x in enumerate(xs)}",
        "(sum(xs), sum(x * x for x in xs), sum(map(abs, xs), 0.5))",
        "(min(xs), max(xs), max(x % 3 for x in xs), min(xs, key=lambda x: -x))",
        "(any(x > 3 for x in xs), all(x > 1 for x in xs), any(xs), all(xs))",
        "(sorted(xs), sorted(xs, reverse=True), sorted((-x for x in xs), key=abs))",
        "(list(xs), tuple(x + 1 for x in xs), list(zip(xs, range(n))))",
        "[a * b for a, b in zip(list(xs), tuple(xs), strict=True)]",
        "math.prod(x / 50 for x in xs)",
        "next((x for x in xs if x > 2), None)",
        "sum(sum(x * i for x in xs) for i in range(n))",
    ],
)
@pytest.mark.sampled(52)
def test_consumers(expression, kind):
    check(function_of(expression, "xs, n"), ITERABLES[kind], 3)


@pytest.mark.parametrize(
    "expression",
    ["sum(xs)", "sum(x for x in xs)", "max(xs, default=7)", "any(xs)", "sorted(xs, key=abs)"],
)
def test_consumers_of_nothing(expression):
    check(function_of(expression, "xs, n"), [], 3)


def test_sum_rounds_as_this_python_does():
    check(lambda xs: sum(x * 1 for x in xs), [0.1, 1e100, 3, 0.1, -1e100, 0.7] * 15)


@pytest.mark.parametrize(
    "expression",
    [
        "(xs[n], xs[-1], xs[1:n], xs[::-2], len(xs), n in xs, xs.index(2), xs.count(n))",
        "(xs + [n], [0.0] * n, [*xs, n], xs == [1], xs < [n], list(reversed(xs)))",
        "(d['a'], d.get('z', n), 'b' in d, len(d), {**d, 'c': n}, dict(d), dict(a=n))",
        "([k * v for k, v in d.items()], sum(d.values()), sorted(d), max(d, key=d.get))",
        "(s | {n}, s & {1}, s - {2}, n in s, len(s), set(xs), s <= {n})",
        "(divmod(n, 2), divmod(n / 2, 0.4), round(n / 7), round(n / 7, 2), pow(n, 5, 7))",
        "(f'{n:03d} {n / 7:.2f} {xs!r}', '%d' % n, str(n) + 'x', '-'.join(str(x) for x in xs))",
        "(int('12') + n, float(str(n)), 'a b'.split(), 'abc'[n - 2], [c.upper() for c in 'ab'])",
    ],
)
def test_expressions(expression):
    check(function_of(expression, "xs, d, s, n"), [5, 2, 3, 8, 3], {"a": 1, "b": 2}, {1, 2}, 3)


@pytest.mark.parametrize("length", [3, 100])
def test_list_that_is_passed_in_changes_in_place(length):
    def f(xs, n):
        first = xs[0]
        for i in range(1, len(xs)):
            xs[i] += xs[i - 1] * 0.5
        xs.append(first * n)
        xs.insert(0, xs.pop() + xs.pop(1))
        xs += [1.0, 2.0]
        xs[1:2] = [7.0, 8.0]
        del xs[-1]
        xs.sort()
        xs.reverse()
        return xs[0] + len(xs)

    check(f, [float(i) for i in range(length)], 3)


def test_containers_built_in_a_loop():
    def f(a):
        rows, counts, seen, groups, window = [], {}, set(), defaultdict(list), deque(maxlen=3)
        for i, x in enumerate(a):
            key = int(x * 3)
            rows.append([i, x, a[i:] * 2])
            counts[key] = counts.get(key, 0) + 1
            seen.add((key, i % 2))
            groups[key].append(i)
            window.append(x)
        return rows, counts, seen, groups, sum(window), rows[-1][2]

    check(f, noise(30))


def test_table_of_lists():
    def distance(a, b):
        table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
        for i in range(len(a) + 1):
            for j in range(len(b) + 1):
                if i == 0 or j == 0:
                    table[i][j] = i + j
                else:
                    change = table[i - 1][j - 1] + (a[i - 1] != b[j - 1])
                    table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, change)
        return table[-1][-1]

    check(distance, "kitten", "sitting")


def test_work_list_grows_while_it_is_read():
    def f(graph):
        order, seen = [0], {0}
        for node in order:
            for other in graph[node]:
                if other not in seen:
                    seen.add(other)
                    order.append(other)
        return order

    check(f, {i: [(2 * i + 1) % 97, (3 * i) % 97] for i in range(97)})


def test_two_names_for_one_list():
    def f(read, written, n):
        for i in range(n):
            written[0] += read[0] + i
        return read[0]

    decorated = sf.try_ast(f)
    assert decorated([1], [2], 5) == 1
    same = [1]
    assert decorated(same, same, 5) == f(*[[1]] * 2, 5) == same[0]
    assert sf.stats(decorated).compiled_calls == 2


def test_array_in_a_list_is_the_array_itself():
    def f(kept, n):
        a = np.zeros(n)
        kept.append(a)
        a += 1
        kept[-1][0] = 5
        view = a[1:]
        kept += [view, view]
        kept.append(view)
        return a * 2, a, view, len({id(view), *map(id, kept[1:])})

    check_breaks(f, [], 3)


def test_nan_stays_the_object_that_it_is():
    def f(values):
        kept = [x for x in values if not x > 1]
        return kept.count(np.nan), [x + 0 for x in values].count(np.nan)

    check(f, make=lambda: ([0.5, np.nan, float("nan"), 2.0] * 20,))


def test_unpacking_and_star_arguments():
    def combine(*values, scale=1, **extra):
        return sum(values) * scale + extra.pop("shift", 0) + sum(extra.values())

    def f(xs, options):
        first, *middle, last = xs
        (a, b), c = (first, last), middle[0]
        return combine(*xs, a, **options), combine(b, c, shift=2, other=3.5), middle

    check(f, [1, 2, 3, 4], {"scale": 2, "shift": 0.5})


def test_functions_as_values():
    def f(steps, x):
        count = 0

        def counted(function, value):
            nonlocal count
            count += 1
            return function(value)

        double = functools.partial(operator.mul, 2)
        for step in steps:
            x = double(counted(step, x))
        return x, count, double(3)

    check(f, [math.sqrt, abs, lambda v: v + 1, functools.partial(max, 1.5)], 2.0)


@pytest.mark.parametrize(
    "expression",
    [
        "z * z + w - 1.5",
        "(2 * z, z * n, n - z, z + 0.0, -z, z.conjugate(), z.real + w.imag)",
        "(z / w, z**2, z**5, z**0.5, abs(z), z == w, bool(z))",
        "(complex(n, 2) * 1j, cmath.exp(z), cmath.phase(w), 1j * np.float64(n))",
    ],
)
@pytest.mark.parametrize("z", [1.5 - 2j, complex(-0.0, -0.0)])
def test_complex_scalars(expression, z):
    check(function_of(expression, "z, w, n"), z, 0.25 + 3j, 3)


@pytest.mark.parametrize(
    "expression",
    [
        "xs[9]",
        "xs[n * 3]",
        "{'a': n}['b']",
        "{i: i for i in xs}[n * 9]",
        "min(x for x in xs if x > 9)",
        "sum(1 // (x - 2) for x in xs)",
        "[1 // (x - 2) for x in xs]",
        "list(zip(xs, range(n + 1), strict=True))",
        "sorted([n, 'a'])",
        "{[n]: 1}",
        "1j / (n - 3)",
    ],
)
def test_errors_are_pythons(expression):
    check_hands_back(function_of(expression, "xs, n"), [1, 2, 3], 3)


def test_dict_that_grows_while_it_is_read():
    def f(d):
        for key in d:
            d[key + 10] = 0

    check_hands_back(f, {1: 2, 3: 4})


def test_key_with_code_of_its_own_sees_earlier_writes():
    class Key:
        def __init__(self):
            self.count = 0
            self.seen = []

        def __hash__(self):
            self.seen.append(self.count)
            return 1

    def f(key, n):
        table = {}
        for i in range(n):
            key.count += 2
            table[key] = i
        return len(table)

    check_hands_back(f, Key(), 4)


def test_generator_with_effects_runs_them_once():
    def f(xs, log):
        return sum(log.append(x) or 6 // x for x in xs)

    assert compare(f, [1, 2, 0, 3], []).graph_breaks == 1


def test_any_iterable_unpacks():
    def f(a, d, n):
        low, high = (x * n for x in (1, 2.5))
        first, *rest = a
        (key,) = d
        p, q = map(abs, a[:2])
        return (
            low + high + first,
            rest,
            key,
            p - q,
            [*range(n), *zip(d, a, strict=False)],
            d | {1: n},
        )

    check(f, noise(4), {"k": 1}, 3)
    check_hands_back(f, noise(4), {"k": 1, "l": 2}, 3)


@pytest.mark.parametrize(
    "statement",
    ["xs.clear()", "del xs[:]", "xs[:] = [1]", "window.append(1)", "d.update({1: 2})", "d.clear()"],
)
def test_finaliser_loses_no_assignment(statement):
    class State:
        count = 0

    class Mortal:
        def __del__(self):
            state.count += 1

    namespace = {}
    exec(f"def f(state, xs, window, d):\n state.count += 100\n {statement}", namespace)
    state, f = State(), sf.to_static(namespace["f"])
    containers = [Mortal()], deque([Mortal()], maxlen=1), {1: Mortal()}
    f(state, *containers)
    assert (state.count, sf.stats(f).compiled_calls) == (101, 1)


def test_search_looks_no_further_than_python():
    class Touchy:
        def __eq__(self, other):
            raise AssertionError

        __hash__ = None

    def f(xs, ys, n):
        return n + 1 in xs, xs.index(n), xs == ys, xs < ys, xs.remove(n)

    check(f, make=lambda: ([*range(90), Touchy()], [*range(1, 90), Touchy()], 3))


@pytest.mark.parametrize("kind", ["short list", "long list", "tuple", "array", "range"])
def test_loop_over_a_generator_expression(kind):
    def f(xs, out):
        total = 0
        for value in (x * len(out) for x in xs if x > 2):
            out.append(value)
            total += value
        for value in map(abs, xs):
            if value > 9:
                break
            total -= value
        return total, sum(y + 1 for y in (x / 2 for x in xs))

    check(f, ITERABLES[kind], [0])


def test_head_of_a_long_list_is_spread():
    check(lambda xs: math.hypot(*xs[:2]), ITERABLES["long list"])


def test_generator_expression_goes_on_after_a_break():
    def f(n):
        total = 0
        for value in (i * total for i in range(n) if i % 3):
            total += value + 1
            if total > 20:
                id(total)
        return total

    check_breaks(f, 9)


def test_a_comparison_that_python_skips_gives_no_warning():
    def f(a):
        return a[0] in (a[1], 1e300), (a[0], a[1]) == (a[0] + 1, 1e300)

    check(f, np.ones(2, np.float32))


def test_a_spent_iterator_notices_that_its_deque_has_changed():
    def f(n):
        for i in range(n):
            queue = deque([i, 2])
            items = iter(queue)
            total = sum(items)
            queue.append(total)
        return next(items, None)

    check_hands_back(f, 200)
