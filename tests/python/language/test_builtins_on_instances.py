"""Built-ins and library helpers that call the user's methods compile with no break."""

import dataclasses  # noqa: F401 - the expressions use it.
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import NamedTuple

import pytest

import stillframe as sf
from support.oracle import check, check_hands_back, compare


@dataclass(order=True)
class Money:
    amount: float
    tax: float = 0.0

    def __add__(self, other):
        return Money(self.amount + other.amount, self.tax + other.tax)

    def __radd__(self, number):
        return Money(number + self.amount, self.tax)

    def __float__(self):
        return self.amount + self.tax

    def __round__(self, digits=None):
        return self.amount // 1 + (digits or 0)


class Point(NamedTuple):
    x: float
    y: float


SECOND = itemgetter(1)
BOTH = attrgetter("tax", "amount")


def least(items, key=None):
    return min(items, key=key)


def total(items, start):
    return sum(items, start)


def wallet(count):
    return [Money(float(i * 7 % 11), i / 4) for i in range(count)]


@pytest.mark.parametrize("count", [3, 100])
@pytest.mark.parametrize(
    "expression",
    [
        "sum(items)",
        "sum(items, Money(1.0))",
        "sum(item + item for item in items)",
        "min(items), max(items)",
        "max(items[0], items[1], items[2])",
        "Money(7.0, 0.25) in items, Money(0.5) in items, items[2] not in items",
        "float(items[1]) + round(items[2]) + round(items[1], 2)",
        "dataclasses.replace(items[1], tax=items[2].amount + 1)",
        "Point(1.0, items[1].tax)._replace(x=items[2].tax * 2)",
        "sorted(items, key=attrgetter('amount'))",
        "max(items, key=BOTH)",
        "attrgetter('tax.real', 'amount')(items[1])",
        "least(items), least(items, lambda item: -item.amount)",
        "items.sort(key=lambda item: item.tax * -len(items))",
        "sorted([(item.tax, item.amount) for item in items], key=SECOND)",
        "itemgetter(2, 0)(items), attrgetter('tax')(items[1]) + 1",
        "list(zip(*[(item.tax, item.amount, item) for item in items]))",
        "[sum(column) for column in zip(*[[item.tax, item.amount] for item in items])]",
        "items.sort(key=lambda item: -item.amount)",
        "items.sort(key=BOTH, reverse=True), items[0].tax * 2",
        "[k for k in reversed({item.tax: item for item in items})]",
    ],
)
def test_compiles(expression, count):
    check(eval(f"lambda items: ({expression}, len(items) + 1)"), wallet(count))


@pytest.mark.parametrize(
    "expression",
    [
        "sum([*items, None])",
        "min(items[3:])",
        "dataclasses.replace(items[0], fee=1)",
        "Point(1.0, 2.0)._replace(z=items[0].tax)",
        "itemgetter(5)(items)",
        "min([None, *items])",
        "items.sort(key=lambda item: items[0].tax)",
        "items.sort(key=lambda item: 1 / item.amount)",
    ],
)
def test_errors_are_pythons(expression):
    check_hands_back(eval(f"lambda items: (len(items) + 1, {expression})"), wallet(3))


def test_sum_still_refuses_strings():
    assert compare(lambda items: (total(items, 0), total(["a"], "")), wallet(3)).graph_breaks == 1


def test_a_key_may_not_change_the_list():
    def f(n):
        items = [3, 1, n + 1]
        items.sort(key=lambda item: items.append(item) or item)

    assert compare(f, 1).graph_breaks == 1


def test_items_are_added_as_they_come():
    def reused(count):
        money = Money(0.0)
        for i in range(count):
            money.amount = i * 1.0
            yield money

    assert compare(lambda count: sum(reused(count + 1)), 4).compiled_calls == 1


def test_rows_are_unpacked_into_columns():
    def spread(rows):
        xs, ys = zip(*rows)  # noqa: B905
        return max(xs) - min(ys), xs

    check(spread, [(i / 2, i % 7, None)[: 2 + i % 2] for i in range(100)])
    check(lambda rows: [column[1] * 2 for column in zip(*rows)], [(1.0, 2.5)] * 100)  # noqa: B905


def test_class_attributes_are_assigned():
    def make():
        class Particle:
            count = 0

            def __init__(self):
                Particle.count += 1
                self.number = self.count

        class Heavy(Particle):
            pass

        return Particle, Heavy, Particle()

    def create(base, derived, old):
        numbers = [(base().number, derived().number, old.count) for _ in range(20)]
        derived.count = -1
        return numbers, base.count, derived.count, derived().number

    def run(decorate):
        decorated = decorate(create)
        return decorated(*make()), decorated

    want, _ = run(lambda function: function)
    got, decorated = run(sf.to_static)
    assert got == want
    assert (sf.stats(decorated).compiled_calls, sf.stats(decorated).graph_breaks) == (1, 0)
