"""Fit a vector autoregression to quarterly data and bootstrap its response to a rate shock."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

HORIZON = 16


def lagged(y: Array, p: int) -> Array:
    return np.hstack([np.ones((len(y) - p, 1))] + [y[p - k : -k] for k in range(1, p + 1)])


@dataclass
class Fit:
    intercept: Array
    lags: list[Array]
    residuals: Array

    @cached_property
    def sigma(self) -> Array:
        n, k = self.residuals.shape
        cov: Array = self.residuals.T @ self.residuals / (n - k * len(self.lags) - 1)
        return cov

    def largest_root(self) -> float:
        k, p = len(self.intercept), len(self.lags)
        companion = np.vstack([np.hstack(self.lags), np.eye(k * (p - 1), k * p)])
        return float(abs(np.linalg.eigvals(companion)).max())

    def responses(self) -> Iterator[Array]:
        """Impulse responses, quarter by quarter, under a recursive ordering."""
        recent = deque([np.linalg.cholesky(self.sigma)], maxlen=len(self.lags))
        while True:
            yield recent[0]
            recent.appendleft(np.sum([A @ B for A, B in zip(self.lags, recent, strict=False)], 0))

    def simulate(self, start: Array, shocks: Array) -> Array:
        y = list(start)
        for u in shocks:
            y.append(self.intercept + u + sum(A @ y[-k] for k, A in enumerate(self.lags, 1)))
        return np.array(y)


def estimate(y: Array, p: int) -> Fit:
    X = lagged(y, p)
    B, *_ = np.linalg.lstsq(X, y[p:], rcond=None)
    return Fit(B[0], np.hsplit(B[1:].T, p), y[p:] - X @ B)


def hannan_quinn(y: Array, p: int, longest: int) -> float:
    u = estimate(y[longest - p :], p).residuals
    n, k = u.shape
    _, logdet = np.linalg.slogdet(np.cov(u, rowvar=False, bias=True))
    return float(logdet + 2 * np.log(np.log(n)) * p * k * k / n)


def newey_west(X: Array, y: Array, bandwidth: int) -> tuple[Array, Array]:
    bread = np.linalg.inv(X.T @ X)
    beta = bread @ X.T @ y
    scores = X * (y - X @ beta)[:, np.newaxis]
    meat = scores.T @ scores
    for lag in range(1, bandwidth + 1):
        gamma = np.einsum("ti,tj->ij", scores[lag:], scores[:-lag])
        meat += (1 - lag / (bandwidth + 1)) * (gamma + gamma.T)
    return beta, bread @ meat @ bread


def hp_cycle(x: Array, penalty: float = 1600.0) -> Array:
    D = np.diff(np.identity(len(x)), 2, axis=0)
    cycle: Array = x - np.linalg.solve(np.identity(len(x)) + penalty * D.T @ D, x)
    return cycle


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(35)
    A1 = np.array([[1.1, 0.0, -0.1], [0.12, 0.5, 0.0], [0.25, 0.2, 0.95]])
    A2 = np.array([[-0.35, 0.0, 0.03], [0.0, 0.3, -0.04], [-0.1, 0.05, -0.2]])
    impact = np.array([[0.6, 0, 0], [0.1, 0.5, 0], [0.15, 0.1, 0.4]])
    truth = Fit(np.array([0.25, 0.6, 0.3]), [A1, A2], rng.standard_t(8, (158, 3)) @ impact.T)
    gap, inflation, rate = truth.simulate(np.tile([0, 2.4, 3.6], (2, 1)), truth.residuals).T
    gdp = 2500 * np.exp(0.006 * np.arange(160) + gap / 100)
    return {"gdp": gdp, "inflation": inflation, "rate": rate}, rng.random((40, 20))


def run(series: dict[str, Array], draws: Array) -> tuple[Array, Array, Array, Array, float]:
    y = np.column_stack(
        [hp_cycle(100 * np.log(x)) if name == "gdp" else x for name, x in series.items()]
    )
    p = min(range(1, 7), key=lambda lags: hannan_quinn(y, lags, 6))
    fit = estimate(y, p)
    irf = np.stack(list(islice(fit.responses(), HORIZON)))
    variance = np.cumsum(irf**2, axis=0)
    shares = variance / variance.sum(axis=2, keepdims=True)

    granger = np.zeros((3, 3))
    for cause, effect in permutations(range(3), 2):
        beta, cov = newey_west(lagged(y, p), y[p:, effect], 4)
        tested = 1 + cause + 3 * np.arange(p)
        granger[cause, effect] = beta[tested] @ np.linalg.solve(
            cov[np.ix_(tested, tested)], beta[tested]
        )

    # Moving-block bootstrap; explosive replicates are dropped.
    n = len(fit.residuals)
    block = -(-n // draws.shape[1])
    replicates = []
    for starts in (draws * (n - block + 1)).astype(int):
        shocks = np.concatenate([fit.residuals[s : s + block] for s in starts])[:n]
        again = estimate(fit.simulate(y[:p], shocks - shocks.mean(0)), p)
        if again.largest_root() < 1:
            replicates.append([r[:, -1] for r in islice(again.responses(), HORIZON)])
    bands: Array = np.quantile(replicates, [0.16, 0.5, 0.84], axis=0)
    return irf, bands, shares[-1], granger, fit.largest_root()
