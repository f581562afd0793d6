"""Compares derivatives with central differences of the undecorated function."""

import copy

import numpy as np

import stillframe as sf


def is_real(value):
    return isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f")


def central(function, arguments, number, step=1e-6):
    def moved(index, by):
        own = list(copy.deepcopy(arguments))
        if isinstance(own[number], float):
            own[number] += by
        else:
            own[number][index] += by
        return np.asarray(function(*own))

    shape = np.shape(arguments[number])
    slopes = [(moved(at, step) - moved(at, -step)) / (2 * step) for at in np.ndindex(shape)]
    return np.stack(slopes, -1).reshape(slopes[0].shape + shape)


def assert_near(got, want):
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(
        got, want, rtol=2e-5, atol=2e-6 * (1 + np.abs(want).max()), equal_nan=False
    )


def check_gradient(function, *arguments, forwards=True, **options):
    """By each argument of floats, and in forward mode by the first. They must stay as they are."""
    numbers = tuple(number for number, value in enumerate(arguments) if is_real(value))
    before = copy.deepcopy(arguments)
    derivative = sf.value_and_grad(function, numbers, **options)
    value, gradients = derivative(*arguments)
    assert sf.stats(derivative)[:3] == (1, 1, 0)
    np.testing.assert_allclose(value, function(*copy.deepcopy(before)), rtol=1e-10, atol=1e-12)
    for number, gradient in zip(numbers, gradients, strict=True):
        assert_near(gradient, central(function, before, number))
    if forwards:
        jacobian = sf.jacobian(function, numbers[0])
        slopes = jacobian(*arguments)
        np.testing.assert_allclose(slopes, gradients[0], rtol=1e-8, atol=1e-10)
    np.testing.assert_equal(arguments, before)
    return gradients
