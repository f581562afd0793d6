"""The derivative of every native function of NumPy that gives floats."""

import re

import numpy as np
import pytest

from operations.listing import LINES, UFUNCS, ufunc_case, variables
from operations.running import MARKS, function_of, names_in
from support.differences import check_gradient, is_real


def weighed(value):
    if isinstance(value, (tuple, list)):
        total = 0.0
        for item in value:
            total = 0.9 * total + weighed_item(item)
        return total
    return weighed_item(value)


def weighed_item(value):
    if isinstance(value, (tuple, list)):
        return weighed_item_of(value[0]) - weighed_item_of(value[-1])
    return weighed_item_of(value)


def weighed_item_of(value):
    if isinstance(value, float):
        return value
    if isinstance(value, np.ndarray) and value.dtype == np.float64:
        return (value.ravel() * np.cos(np.arange(value.size))).sum()
    return 0.0


def is_for_floats(case):
    marks = MARKS.fullmatch(case)
    return (
        marks["rank"] != "3"
        and "f" in (marks["kinds"] or "f")
        and not re.search(r"\dj|complex| for ", case)
    )


CASES = [*LINES, *map(ufunc_case, UFUNCS), "a**3 + a**4 * c", "np.linalg.solve(s[0], m[0])"]


@pytest.mark.parametrize("case", list(filter(is_for_floats, CASES)))
@pytest.mark.sampled(45)
def test_agrees_with_central_differences(case):
    source = MARKS.fullmatch(case)["source"]
    names = names_in(source)
    function = function_of(source, names)

    def loss(*arguments):
        return weighed(function(*arguments)) + weighed(arguments)

    for low, high in (-2, 2), (0.1, 0.9), (1.1, 3):
        try:
            with np.errstate(all="raise"):
                loss(*variables(names, low, high))
            break
        except FloatingPointError:
            continue
        except TypeError:
            pytest.skip("it takes no floats")
    arguments = variables(names, low, high)
    if not any(map(is_real, arguments)):
        pytest.skip("it takes no floats")
    check_gradient(loss, *arguments)
