"""Variogram fitting, ordinary kriging and a grade-tonnage curve from drill-hole assays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def pairwise_distance(a: Array, b: Array) -> Array:
    d: Array = np.sqrt(((a[:, np.newaxis, :] - b[np.newaxis, :, :]) ** 2).sum(axis=2))
    return d


def spherical(h: Array, nugget: float, sill: float, reach: float) -> Array:
    s = h / reach
    return np.select([h == 0, s < 1], [0.0, nugget + sill * (1.5 * s - 0.5 * s**3)], nugget + sill)


def empirical_variogram(xy: Array, z: Array, edges: Array) -> tuple[Array, Array, Array]:
    upper = np.triu(np.ones((len(z), len(z)), dtype=bool), 1)
    h = pairwise_distance(xy, xy)[upper]
    semivariance = 0.5 * (z[:, None] - z)[upper] ** 2
    which = np.digitize(h, edges)
    rows = []
    for k in range(1, len(edges)):
        members = which == k
        if np.count_nonzero(members) >= 30:
            rows.append((h[members].mean(), semivariance[members].mean(), members.sum()))
    lag, gamma, count = np.transpose(rows)
    return lag, gamma, count


def fit_variogram(lag: Array, gamma: Array, count: Array) -> tuple[float, float, float]:
    """Weighted least squares for nugget and sill, over a grid of ranges."""
    w = np.sqrt(count) / lag
    fits = []
    for reach in np.linspace(80, 500, 43):
        X = np.column_stack([np.ones_like(lag), spherical(lag, 0, 1, reach)])
        coef = np.maximum(np.linalg.pinv(X * w[:, None]) @ (gamma * w), 1e-3)
        fits.append((np.sum((w * (X @ coef - gamma)) ** 2), coef[0], coef[1], reach))
    _, nugget, sill, best = min(fits)
    return nugget, sill, best


def krige(
    xy: Array, z: Array, targets: Array, model: tuple[float, float, float], k: int
) -> tuple[Array, Array]:
    d = pairwise_distance(targets, xy)
    near = np.argpartition(d, k, axis=1)[:, :k]
    gamma = spherical(pairwise_distance(xy, xy), *model)
    lhs = np.ones((len(targets), k + 1, k + 1))
    lhs[:, :k, :k] = gamma[near[:, :, None], near[:, None, :]]
    lhs[:, k, k] = 0
    rhs = np.ones((len(targets), k + 1))
    rhs[:, :k] = spherical(np.take_along_axis(d, near, axis=1), *model)
    weights = np.linalg.solve(lhs, rhs[..., None]).squeeze(-1)
    return (weights[:, :k] * z[near]).sum(axis=1), (weights * rhs).sum(axis=1)


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(19)
    xy = rng.uniform(0, 1000, (400, 2))
    cov = 0.55 - spherical(pairwise_distance(xy, xy), 0.05, 0.5, 250)
    grade = np.exp(0.3 + np.linalg.cholesky(cov) @ rng.standard_normal(len(xy)))
    return xy, grade, 56, 16


def run(xy: Array, grade: Array, blocks: int, k: int) -> tuple[Array, Array, Array, Array]:
    z = np.log(np.minimum(grade, np.quantile(grade, 0.99)))
    model = fit_variogram(*empirical_variogram(xy, z, np.linspace(0, 500, 21)))
    centres = (np.arange(blocks) + 0.5) * 1000 / blocks
    targets = np.dstack(np.meshgrid(centres, centres)).reshape(-1, 2)
    mean, variance = krige(xy, z, targets, model, k)
    estimate = np.exp(mean + variance / 2)

    ranked = np.sort(estimate)
    first = np.searchsorted(ranked, np.arange(0.5, 3.01, 0.25))
    metal = np.append(np.cumsum(ranked[::-1])[::-1], 0)[first]
    tonnage = ranked.size - first
    curve = np.vstack([tonnage / ranked.size, metal / np.maximum(tonnage, 1)])
    return np.array(model), estimate.reshape(blocks, -1), variance.reshape(blocks, -1), curve
