"""Lennard-Jones fluid in a periodic box, with neighbour lists and a Berendsen thermostat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CUTOFF = 2.5
SKIN = 0.3


def fcc_lattice(cells: int, box: float) -> Array:
    basis = np.array([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])
    corners = np.array(
        [[i, j, k] for i in range(cells) for j in range(cells) for k in range(cells)]
    )
    sites: Array = (corners[:, None, :] + basis).reshape(-1, 3)
    return sites * box / cells


def separations(pos: Array, i: Array, j: Array, box: float) -> Array:
    """Minimum-image vectors from j to i."""
    d: Array = pos[i] - pos[j]
    d -= box * np.round(d / box)
    return d


def neighbour_list(pos: Array, box: float) -> tuple[Array, Array]:
    i, j = np.triu_indices(len(pos), k=1)
    close = np.linalg.norm(separations(pos, i, j, box), axis=1) < CUTOFF + SKIN
    return i[close], j[close]


def forces(pos: Array, i: Array, j: Array, box: float) -> tuple[Array, float, float]:
    d = separations(pos, i, j, box)
    r2 = np.sum(d**2, axis=1)
    inside = r2 < CUTOFF**2
    d, r2 = d[inside], r2[inside]
    sr6 = 1.0 / r2**3
    shift = 4 * (CUTOFF**-12 - CUTOFF**-6)
    energy = np.sum(4 * (sr6**2 - sr6) - shift)
    w = 24 * (2 * sr6**2 - sr6)
    fij = (w / r2)[:, np.newaxis] * d
    f = np.zeros_like(pos)
    np.add.at(f, i[inside], fij)
    np.add.at(f, j[inside], -fij)
    return f, energy, w.sum()


def radial_distribution(pos: Array, box: float, bins: int = 40) -> Array:
    n = len(pos)
    i, j = np.triu_indices(n, k=1)
    r = np.linalg.norm(separations(pos, i, j, box), axis=1)
    counts, edges = np.histogram(r, bins=bins, range=(0, box / 2))
    shells = 4 / 3 * np.pi * np.diff(edges**3)
    g: Array = 2 * counts / (n * shells * n / box**3)
    return g


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(1)
    cells, density, temperature = 4, 0.8, 1.2
    box = (4 * cells**3 / density) ** (1 / 3)
    pos = fcc_lattice(cells, box)
    pos += rng.normal(0, 0.02, pos.shape)
    vel = rng.normal(0, np.sqrt(temperature), pos.shape)
    vel -= vel.mean(axis=0)
    return pos, vel, box, temperature, 0.004, 70


def run(
    pos: Array, vel: Array, box: float, target: float, dt: float, steps: int
) -> tuple[Array, Array, Array]:
    pos, vel = pos.copy(), vel.copy()
    n = len(pos)
    i, j = neighbour_list(pos, box)
    reference = pos.copy()
    f, _, _ = forces(pos, i, j, box)
    log = []
    for step in range(steps):
        vel += 0.5 * dt * f
        pos += dt * vel
        if np.max(np.linalg.norm(pos - reference, axis=1)) > SKIN / 2:
            i, j = neighbour_list(pos, box)
            reference = pos.copy()
        f, potential, virial = forces(pos, i, j, box)
        vel += 0.5 * dt * f

        temperature = np.sum(vel**2) / (3 * n - 3)
        vel *= np.sqrt(1 + dt / 0.1 * (target / temperature - 1))
        if step % 5 == 0:
            pressure = (n * temperature + virial / 3) / box**3
            log.append((potential / n, temperature, pressure))
    return pos % box, np.array(log), radial_distribution(pos, box)
