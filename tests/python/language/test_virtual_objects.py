"""Lists, dicts and instances that change in loops and branches, and stay virtual."""

import dataclasses

import numpy as np
import pytest

import stillframe as sf
from support.oracle import check


@dataclasses.dataclass
class Cell:
    value: float
    other: object = None


def instance(a, n):
    cell = Cell(0, a)
    for i in range(n):
        cell.value += a[i]
        if i % 3 == 0:
            cell.other = cell.other * 2
    return cell


def shared(a, n):
    inner = [1.0, a]
    outer = {"first": inner, "second": (inner, n)}
    for i in range(n):
        outer["second"][0][0] += a[i]
    return outer, inner


def swapped(a, n):
    old = new = Cell(1.0)
    for i in range(n):
        old, new = new, Cell(old.value + a[i])
        old.value += 1
    return old, new


def shared_on_one_path(a, n):
    first = Cell(1.0)
    second = first if n > 3 else Cell(1.0)
    for i in range(n):
        second.value += a[i]
    return first, second


def nested_loops(a, n):
    cells = [Cell(0.0), Cell(1.0)]
    for cell in cells:
        for i in range(n):
            cell.value += cells[0].value * a[i] + 1
    return cells


@pytest.mark.parametrize("function", [instance, shared, swapped, shared_on_one_path, nested_loops])
def test_sharing_is_kept(function):
    for n in (0, 1, 2, 7):
        check(function, np.arange(8.0), n)


@pytest.mark.parametrize("function", [instance, shared])
def test_they_need_no_real_objects(function):
    assert "host<" not in sf.preview(function, np.arange(8.0), 7).graph
