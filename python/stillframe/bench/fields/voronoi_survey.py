"""Spread sampling sites over a convex plot by Lloyd's relaxation of their Voronoi cells."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def turn(o: Array, a: Array, b: Array) -> float:
    u, v = a - o, b - o
    return float(u[0] * v[1] - u[1] * v[0])


def convex_hull(points: Array) -> Array:
    """Andrew's monotone chain, anticlockwise."""

    def chain(ordered: Iterable[Array]) -> list[Array]:
        kept: list[Array] = []
        for p in ordered:
            while len(kept) > 1 and turn(kept[-2], kept[-1], p) <= 0:
                kept.pop()
            kept.append(p)
        return kept[:-1]

    points = points[np.lexsort(points.T[::-1])]
    return np.array(chain(points) + chain(points[::-1]))


class Polygon:
    """A convex polygon that knows which site lies beyond each edge (-1 for none)."""

    def __init__(self, vertices: Array, beyond: list[int] | None = None) -> None:
        self.vertices = vertices
        self.beyond = beyond or [-1] * len(vertices)

    def __len__(self) -> int:
        return len(self.vertices)

    @property
    def edges(self) -> Array:
        return np.roll(self.vertices, -1, axis=0) - self.vertices

    def clip(self, point: Array, normal: Array, label: int) -> "Polygon":
        side = (self.vertices - point) @ normal
        if (side <= 0).all():
            return self
        corners, beyond = [], []
        for i, a in enumerate(self.vertices):
            j = (i + 1) % len(self)
            if side[i] <= 0:
                corners.append(a)
                beyond.append(self.beyond[i])
            if (side[i] <= 0) != (side[j] <= 0):
                corners.append(a + side[i] / (side[i] - side[j]) * (self.vertices[j] - a))
                beyond.append(label if side[i] <= 0 else self.beyond[i])
        return Polygon(np.array(corners), beyond)

    def area_and_centroid(self) -> tuple[float, Array]:
        p, e = self.vertices, self.edges
        cross = p[:, 0] * e[:, 1] - p[:, 1] * e[:, 0]
        return cross.sum() / 2, cross @ (2 * p + e) / (3 * cross.sum())


def voronoi(sites: Array, plot: Polygon) -> list[Polygon]:
    gaps = np.linalg.norm(sites[:, None, :] - sites, axis=2)
    cells = []
    for i, site in enumerate(sites):
        cell = plot
        for j in np.argsort(gaps[i])[1:]:
            if gaps[i, j] > 2 * np.hypot(*(cell.vertices - site).T).max():
                break
            cell = cell.clip((site + sites[j]) / 2, sites[j] - site, int(j))
        cells.append(cell)
    return cells


def delaunay(cells: list[Polygon]) -> Array:
    touching = {i: set(cell.beyond) - {-1} for i, cell in enumerate(cells)}
    triangles = {
        (i, j, k)
        for i, others in touching.items()
        for j, k in combinations(sorted(others), 2)
        if i < j and k in touching[j]
    }
    return np.array(sorted(triangles))


def smallest_box(plot: Polygon) -> float:
    """Area of the smallest enclosing rectangle, which has a side along an edge."""
    areas = []
    for dx, dy in plot.edges:
        rotation = np.array([[dx, -dy], [dy, dx]]) / np.hypot(dx, dy)
        areas.append(np.ptp(plot.vertices @ rotation, axis=0).prod())
    return float(min(areas))


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(38)
    trees = rng.multivariate_normal([0, 0], [[900, 300], [300, 500]], 400, method="cholesky")
    return trees, 0.9 * trees[:32], 5


def run(trees: Array, sites: Array, sweeps: int) -> tuple[Array, Array, Array, Array, float]:
    plot = Polygon(convex_hull(trees))
    spread = []
    for _ in range(sweeps):
        areas, centroids = zip(*(c.area_and_centroid() for c in voronoi(sites, plot)), strict=True)
        spread.append(np.std(areas) / np.mean(areas))
        sites = np.vstack(centroids)

    cells = voronoi(sites, plot)
    corners = sites[delaunay(cells)]
    sides = np.roll(corners, 1, axis=1) - corners
    sides /= np.linalg.norm(sides, axis=-1, keepdims=True)
    angles = np.degrees(np.arccos(-np.einsum("tij,tij->ti", sides, np.roll(sides, 1, axis=1))))
    owner = ((trees[:, None] - sites) ** 2).sum(-1).argmin(1)
    density = np.bincount(owner, minlength=len(sites)) / [c.area_and_centroid()[0] for c in cells]
    fill = plot.area_and_centroid()[0] / smallest_box(plot)
    return sites, np.array(spread), angles.min(axis=1), density, fill
