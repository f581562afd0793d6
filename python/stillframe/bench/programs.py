"""The programs that `stillframe bench` runs, written as plain NumPy, each with its arguments."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

PROGRAMS: dict[str, tuple[Callable[..., Any], Callable[[], tuple[Any, ...]]]] = {}


def _program(make_arguments: Callable[[np.random.Generator], tuple[Any, ...]]) -> Callable[[F], F]:
    def register(function: F) -> F:
        PROGRAMS[function.__name__] = function, lambda: make_arguments(np.random.default_rng(1))
        return function

    return register


@_program(lambda rng: (rng.random((300, 300)), np.zeros((300, 300)), 0.2, 100))
def wave(height: Array, speed: Array, stiffness: float, steps: int) -> None:
    for _ in range(steps):
        around = height[:-2, 1:-1] + height[2:, 1:-1] + height[1:-1, :-2] + height[1:-1, 2:]
        speed[1:-1, 1:-1] += stiffness * (around - 4 * height[1:-1, 1:-1])
        height += speed


@_program(lambda rng: (rng.integers(0, 2, (512, 512), np.uint8), 100))
def life(board: Array, generations: int) -> Array:
    for _ in range(generations):
        rows = board[:-2] + board[1:-1] + board[2:]
        block = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
        board[1:-1, 1:-1] = (block == 3) | ((block == 4) & (board[1:-1, 1:-1] == 1))
    return board


@_program(lambda rng: (rng.random((1500, 2000), np.float32), 0.8))
def edges(image: Array, threshold: float) -> Array:
    down = image[:-2] + 2 * image[1:-1] + image[2:]
    across = image[:, :-2] + 2 * image[:, 1:-1] + image[:, 2:]
    slope = np.sqrt((down[:, 2:] - down[:, :-2]) ** 2 + (across[2:] - across[:-2]) ** 2)
    return np.where(slope > threshold, slope, 0)


def _normal_cdf(x: Array) -> Array:
    """The approximation 26.2.17 of Abramowitz and Stegun."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    series = 1.781477937 + t * (-1.821255978 + t * 1.330274429)
    series = t * (0.319381530 + t * (-0.356563782 + t * series))
    tail = np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi) * series
    return np.where(x > 0, 1 - tail, tail)


@_program(lambda rng: (*rng.uniform(10, 50, (2, 10**6)), rng.uniform(1, 2, 10**6), 0.02, 0.3))
def black_scholes(price: Array, strike: Array, years: Array, rate: float, sigma: float) -> Any:
    spread = sigma * np.sqrt(years)
    d = (np.log(price / strike) + (rate + 0.5 * sigma**2) * years) / spread
    return price * _normal_cdf(d) - strike * np.exp(-rate * years) * _normal_cdf(d - spread)


@_program(lambda rng: (rng.normal(size=(3, 600)), np.zeros((3, 600)), rng.random(600), 1e-3, 5))
def gravity(position: Array, velocity: Array, mass: Array, dt: float, steps: int) -> None:
    for _ in range(steps):
        dx = position[0][None, :] - position[0][:, None]
        dy = position[1][None, :] - position[1][:, None]
        dz = position[2][None, :] - position[2][:, None]
        square = dx**2 + dy**2 + dz**2 + 0.01
        pull = mass / (square * np.sqrt(square))
        velocity[0] += dt * (pull * dx).sum(axis=1)
        velocity[1] += dt * (pull * dy).sum(axis=1)
        velocity[2] += dt * (pull * dz).sum(axis=1)
        position += dt * velocity


@_program(lambda rng: (rng.normal(size=(4096, 768)).astype(np.float32), np.ones(768, np.float32)))
def layer_norm(x: Array, gain: Array) -> Any:
    centred = x - x.mean(axis=-1, keepdims=True)
    y = gain * centred / np.sqrt((centred**2).mean(axis=-1, keepdims=True) + 1e-5)
    return 0.5 * y * (1 + np.tanh(0.7978846 * (y + 0.044715 * y * y * y)))


@_program(lambda rng: (rng.normal(size=(5000, 32)), rng.normal(size=(40, 32))))
def nearest_centre(points: Array, centres: Array) -> Any:
    distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
    return np.sqrt(distances.min(axis=1))


@_program(lambda rng: (rng.normal(size=(500, 10)), rng.integers(0, 2, 500) * 1.0, 0.1, 1000))
def logistic_fit(features: Array, labels: Array, rate: float, steps: int) -> Array:
    weights = np.zeros(features.shape[1])
    for _ in range(steps):
        error = 1 / (1 + np.exp(-(features @ weights))) - labels
        weights -= rate * (features.T @ error) / len(labels)
    return weights


@_program(lambda _: (np.zeros((120, 160), np.int32), 100))
def mandelbrot(counts: Array, limit: int) -> None:
    rows, columns = counts.shape
    for i in range(rows):
        for j in range(columns):
            x = y = 0.0
            count = 0
            while count < limit and x * x + y * y <= 4:
                x, y = x * x - y * y + 3 * j / columns - 2, 2 * x * y + 2 * i / rows - 1
                count += 1
            counts[i, j] = count


@_program(lambda rng: (rng.integers(0, 4, 300), rng.integers(0, 4, 300)))
def edit_distance(first: Array, second: Array) -> Any:
    table = np.zeros((len(first) + 1, len(second) + 1), np.int64)
    for i in range(len(first) + 1):
        for j in range(len(second) + 1):
            if i == 0 or j == 0:
                table[i, j] = i + j
            else:
                replace = table[i - 1, j - 1] + (first[i - 1] != second[j - 1])
                table[i, j] = min(replace, table[i - 1, j] + 1, table[i, j - 1] + 1)
    return table[-1, -1]


@_program(lambda rng: (rng.random(50_000), 4 + rng.random(50_000), *rng.random((2, 50_000))))
def tridiagonal(below: Array, diagonal: Array, above: Array, right: Array) -> Array:
    pivots = diagonal.copy()
    x = right.copy()
    for i in range(1, len(x)):
        factor = below[i] / pivots[i - 1]
        pivots[i] -= factor * above[i - 1]
        x[i] -= factor * x[i - 1]
    x[-1] /= pivots[-1]
    for i in range(len(x) - 2, -1, -1):
        x[i] = (x[i] - above[i] * x[i + 1]) / pivots[i]
    return x


def _swing(angle: Array, spin: Array) -> tuple[Array, Array]:
    return spin, -9.81 * np.sin(angle) - 0.2 * spin


@_program(lambda rng: (rng.uniform(-1, 1, 64), np.zeros(64), 0.005, 2000))
def pendulums(angle: Array, spin: Array, dt: float, steps: int) -> tuple[Array, Array]:
    for _ in range(steps):
        d_angle, d_spin = _swing(angle, spin)
        d_angle, d_spin = _swing(angle + dt / 2 * d_angle, spin + dt / 2 * d_spin)
        angle, spin = angle + dt * d_angle, spin + dt * d_spin
    return angle, spin
