"""Centralities, clustering and spectral bisection of a scale-free social network."""

import random
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def adjacency(edges: Array, n: int) -> Array:
    A = np.zeros((n, n))
    A[edges[:, 0], edges[:, 1]] = 1
    A = np.maximum(A, A.T)
    np.fill_diagonal(A, 0)
    return A


def pagerank(src: Array, dst: Array, n: int, damping: float = 0.85) -> Array:
    out_degree = np.bincount(src, minlength=n)
    rank = np.full(n, 1 / n)
    for _ in range(200):
        new = np.full(n, (1 - damping + damping * rank[out_degree == 0].sum()) / n)
        np.add.at(new, dst, damping * rank[src] / out_degree[src])
        change = np.abs(new - rank).sum()
        rank = new
        if change < 1e-12:
            break
    return rank


def betweenness(neighbours: list[list[int]], sources: list[int]) -> Array:
    """Brandes' algorithm from a sample of sources."""
    n = len(neighbours)
    score = np.zeros(n)
    for s in sources:
        dist = np.full(n, -1)
        paths = np.zeros(n)
        dist[s], paths[s] = 0, 1
        order = [s]
        for v in order:
            for w in neighbours[v]:
                if dist[w] < 0:
                    dist[w] = dist[v] + 1
                    order.append(w)
                if dist[w] == dist[v] + 1:
                    paths[w] += paths[v]
        delta = np.zeros(n)
        for w in order[:0:-1]:
            for v in neighbours[w]:
                if dist[v] == dist[w] - 1:
                    delta[v] += paths[v] / paths[w] * (1 + delta[w])
            score[w] += delta[w]
    return score * n / (2 * len(sources))


def core_numbers(A: Array) -> Array:
    alive = np.ones(len(A), dtype=bool)
    core = np.zeros(len(A), dtype=int)
    k = 0
    while alive.any():
        weak = alive & (A[:, alive].sum(axis=1) <= k)
        if weak.any():
            core[weak] = k
            alive &= ~weak
        else:
            k += 1
    return core


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(17)
    n = 400
    group = np.arange(n) % 2
    weight = np.ones(n)
    edges = []
    for v in range(1, n):
        p = weight[:v] * np.where(group[:v] == group[v], 1.0, 0.05)
        for w in rng.choice(v, min(v, int(rng.integers(2, 7))), replace=False, p=p / p.sum()):
            edges.append((v, w))
            weight[[v, w]] += 1
    return np.array(edges), n, 16


def run(edges: Array, n: int, samples: int) -> tuple[Array, Array, Array, Array, float, float]:
    random.seed(17)
    A = adjacency(edges, n)
    degree = A.sum(axis=1)
    rank = pagerank(edges[:, 0], edges[:, 1], n)
    between = betweenness(
        [np.flatnonzero(row).tolist() for row in A], random.sample(range(n), samples)
    )
    clustering = np.diag(np.linalg.matrix_power(A, 3)) / np.maximum(degree * (degree - 1), 1)
    i, j = A.nonzero()
    assortativity = np.corrcoef(degree[i], degree[j])[0, 1]

    laplacian = np.identity(n) - A / np.sqrt(np.outer(degree, degree))
    fiedler = np.linalg.eigh(laplacian)[1][:, 1]
    side = np.sign(fiedler) == np.sign(fiedler[0])
    expected = np.outer(degree, degree) / degree.sum()
    modularity = ((A - expected) * (side[:, None] == side)).sum() / degree.sum()

    hubs = np.argsort(-rank)[:10]
    histogram = np.array(np.unique(degree, return_counts=True))
    table = np.stack([rank, between, clustering, core_numbers(A)], axis=1)
    return table, hubs, side, histogram, modularity, assortativity
