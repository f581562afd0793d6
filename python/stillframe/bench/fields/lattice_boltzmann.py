"""D2Q9 lattice Boltzmann flow through a porous channel, and its Darcy permeability."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

C = np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]])
W = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]


def equilibrium(rho: Array, u: Array) -> Array:
    cu = 3 * np.einsum("qd,dxy->qxy", C, u)
    usq = 1.5 * (u[0] ** 2 + u[1] ** 2)
    feq: Array = rho * W[:, None, None] * (1 + cu + 0.5 * cu**2 - usq)
    return feq


def moments(f: Array) -> tuple[Array, Array]:
    rho = f.sum(axis=0)
    u = np.tensordot(C.T, f, axes=1) / rho
    return rho, u


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(2)
    nx, ny = 120, 48
    x, y = np.meshgrid(np.arange(nx), np.arange(ny), indexing="ij")
    solid = np.zeros((nx, ny), dtype=bool)
    for _ in range(14):
        cx, cy, radius = rng.uniform(8, nx - 8), rng.uniform(0, ny), rng.uniform(3, 6)
        solid |= (x - cx) ** 2 + (y - cy) ** 2 < radius**2
    solid[:, [0, -1]] = True
    return solid, 0.8, 1e-4, 150


def run(solid: Array, tau: float, gravity: float, steps: int) -> tuple[Array, Array, Array, float]:
    nx, ny = solid.shape
    f = equilibrium(np.ones((nx, ny)), np.zeros((2, nx, ny)))
    flux = []
    for step in range(steps):
        rho, u = moments(f)
        u[0] += tau * gravity
        post = f - (f - equilibrium(rho, u)) / tau

        # Full-way bounce-back on the grains and the walls.
        post[:, solid] = f[:, solid][OPPOSITE]

        for q, (cx, cy) in enumerate(C):
            f[q] = np.roll(post[q], (cx, cy), axis=(0, 1))
        if step % 10 == 9:
            flux.append(u[0][~solid].sum() / solid.size)

    rho, u = moments(f)
    u[:, solid] = 0.0
    vorticity = np.gradient(u[1], axis=0) - np.gradient(u[0], axis=1)
    viscosity = (tau - 0.5) / 3
    permeability = viscosity * u[0].mean() / gravity
    return np.hypot(u[0], u[1]), vorticity, np.array(flux), float(permeability)
