"""Locate local earthquakes and invert their travel-time residuals for crustal velocity."""

from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SHAPE = (10, 10, 5)
EXTENT = np.array([60.0, 60.0, 20.0])  # km
SPACING = EXTENT / SHAPE
V0 = 5.8  # km/s


class Pick(NamedTuple):
    event: int
    station: str
    time: float
    sigma: float


def trace(source: Array, receiver: Array) -> tuple[Array, Array]:
    """The cells that a straight ray crosses and its length in each, by Siddon's method."""
    d = receiver - source
    cuts = [np.array([0.0, 1.0])]
    for axis, n in enumerate(SHAPE):
        s = (np.arange(1, n) * SPACING[axis] - source[axis]) / d[axis]
        cuts.append(s[(s > 0) & (s < 1)])
    s = np.sort(np.concatenate(cuts))
    middle = source + np.outer((s[1:] + s[:-1]) / 2, d)
    ijk = np.floor(middle / SPACING).astype(int)
    cells = np.ravel_multi_index(tuple(ijk.T), SHAPE, mode="clip")
    return np.asarray(cells), np.diff(s) * np.linalg.norm(d)


def locate(picks: list[Pick], stations: dict[str, Array]) -> tuple[Array, Array, Array]:
    """Geiger's method with Huber weights and a weak prior on depth."""
    xyz = np.array([stations[p.station] for p in picks])
    t, sigma = np.array([(p.time, p.sigma) for p in picks]).T
    first = min(picks, key=lambda p: p.time)
    m = np.array([*stations[first.station][:2], 10.0, first.time - 2])
    for _ in range(8):
        offset = m[:3] - xyz
        dist = np.sqrt((offset**2).sum(axis=1))
        residual = t - m[3] - dist / V0
        w = np.minimum(1, 0.3 / (np.abs(residual) + 1e-6)) / sigma**2
        G = np.c_[offset / (V0 * dist[:, None]), np.ones(len(t))]
        normal = (G.T * w) @ G + np.diag([0, 0, 0.05, 0])
        m += np.linalg.solve(normal, G.T @ (w * residual) + [0, 0, 0.05 * (10 - m[2]), 0])
        m[2] = np.clip(m[2], 1, 19)
    ellipsoid = np.sqrt(np.linalg.eigvalsh(np.linalg.inv(normal)[:3, :3]))
    return m, t - m[3] - np.linalg.norm(m[:3] - xyz, axis=1) / V0, ellipsoid


def roughness(model: Array) -> Array:
    cube = model.reshape(SHAPE)
    padded = np.pad(cube, 1, mode="edge")
    around = sum(np.roll(padded, step, axis) for axis in range(3) for step in (-1, 1))
    return np.ravel(6 * cube - np.asarray(around)[1:-1, 1:-1, 1:-1])


def conjugate_gradient(apply: Callable[[Array], Array], b: Array, diagonal: Array) -> Array:
    x, r = np.zeros_like(b), b.copy()
    p = r / diagonal
    rz = first = r @ p
    for _ in range(200):
        Ap = apply(p)
        alpha = rz / (p @ Ap)
        x += alpha * p
        r -= alpha * Ap
        rz, previous = r @ (r / diagonal), rz
        if rz < 1e-26 * first:
            break
        p = r / diagonal + rz / previous * p
    return x


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(34)
    stations = {f"S{k:02d}": np.append(rng.uniform(1, 59, 2), 0.0) for k in range(24)}
    centres = (np.indices(SHAPE).reshape(3, -1).T + 0.5) * SPACING
    magma = np.exp(-(((centres - [34, 26, 6]) / [10, 10, 6]) ** 2).sum(axis=1))
    slowness = (1 + 0.1 * magma) / V0
    picks = []
    for event, source in enumerate(rng.uniform([10, 10, 5], [50, 50, 17], (26, 3))):
        origin = rng.uniform(0, 10)
        for name, position in stations.items():
            if rng.random() < 0.75:
                cells, lengths = trace(source, position)
                sigma = rng.uniform(0.02, 0.06)
                time = origin + slowness[cells] @ lengths + rng.normal(0, sigma)
                picks.append(Pick(event, name, float(time), sigma))
    return picks, stations, 2e4


def run(
    picks: list[Pick], stations: dict[str, Array], smoothing: float
) -> tuple[Array, Array, Array, float]:
    catalogue, rays, data = [], [], []
    for _, group in groupby(picks, key=attrgetter("event")):
        arrivals = list(group)
        hypocentre, residuals, ellipsoid = locate(arrivals, stations)
        catalogue.append(np.hstack([hypocentre, ellipsoid]))
        for pick, residual in zip(arrivals, residuals, strict=True):
            cells, lengths = trace(hypocentre[:3], stations[pick.station])
            rays.append((cells, lengths / pick.sigma))
            data.append(residual / pick.sigma)

    n = int(np.prod(SHAPE))
    row = np.repeat(np.arange(len(rays)), [len(cells) for cells, _ in rays])
    col, value = map(np.concatenate, zip(*rays, strict=True))

    def forward(model: Array) -> Array:
        return np.bincount(row, value * model[col])

    def adjoint(times: Array) -> Array:
        return np.bincount(col, value * times[row], minlength=n)

    d = np.array(data)
    change = conjugate_gradient(
        lambda m: adjoint(forward(m)) + smoothing * (roughness(m) + m),
        adjoint(d),
        np.bincount(col, value**2, minlength=n) + 7 * smoothing,
    )
    velocity = 1 / (1 / V0 + change.reshape(SHAPE))
    explained = 1 - np.var(d - forward(change)) / d.var()
    return np.array(catalogue), velocity, np.bincount(col, minlength=n), float(explained)
