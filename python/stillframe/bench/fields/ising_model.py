"""Temperature scan of the 2D Ising model with checkerboard Metropolis and Wolff updates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def neighbour_sum(spins: Array) -> Array:
    total: Array = (
        np.roll(spins, 1, 0) + np.roll(spins, -1, 0) + np.roll(spins, 1, 1) + np.roll(spins, -1, 1)
    )
    return total


def metropolis_sweep(spins: Array, beta: float, black: Array) -> None:
    for colour in (black, ~black):
        dE = 2 * spins * neighbour_sum(spins)
        flip = (np.random.rand(*spins.shape) < np.exp(-beta * dE)) & colour
        spins[flip] *= -1


def wolff_step(spins: Array, beta: float) -> int:
    L = spins.shape[0]
    p_add = 1 - np.exp(-2 * beta)
    i, j = np.random.randint(0, L, size=2)
    old = spins[i, j]
    spins[i, j] = -old
    stack = [(i, j)]
    size = 1
    while stack:
        i, j = stack.pop()
        for a, b in [((i + 1) % L, j), ((i - 1) % L, j), (i, (j + 1) % L), (i, (j - 1) % L)]:
            if spins[a, b] == old and np.random.rand() < p_add:
                spins[a, b] = -old
                stack.append((a, b))
                size += 1
    return size


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(5)
    spins = rng.choice([-1, 1], size=(32, 32), p=[0.1, 0.9])
    return spins, np.linspace(2.0, 3.0, 6), 30, 100


def run(start: Array, temperatures: Array, warmup: int, sweeps: int) -> tuple[Array, Array, Array]:
    np.random.seed(1925)
    spins = start.copy()
    n = spins.size
    black = np.indices(spins.shape).sum(axis=0) % 2 == 0
    table = np.zeros((len(temperatures), 5))
    clusters = []
    for k, T in enumerate(temperatures):
        energies, magnets = [], []
        for sweep in range(warmup + sweeps):
            metropolis_sweep(spins, 1 / T, black)
            if sweep % 25 == 0:
                clusters.append(wolff_step(spins, 1 / T))
            if sweep >= warmup:
                energies.append(-0.5 * np.mean(spins * neighbour_sum(spins)))
                magnets.append(abs(spins.mean()))
        e, m = np.array(energies), np.array(magnets)
        binder = 1 - np.mean(m**4) / (3 * np.mean(m**2) ** 2)
        table[k] = e.mean(), m.mean(), n * e.var() / T**2, n * m.var() / T, binder
    return table, np.array(clusters), spins
