"""Metropolis sampling of cosmological parameters from type Ia supernova distances."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LIGHT_SPEED = 299792.458  # km/s
Z_GRID = np.linspace(0, 1.6, 161)


def distance_modulus(z: Array, h0: float, omega_m: float, w: float) -> Array:
    a_inv = 1 + Z_GRID
    integrand = 1 / np.sqrt(omega_m * a_inv**3 + (1 - omega_m) * a_inv ** (3 * (1 + w)))
    pieces = 0.5 * (integrand[1:] + integrand[:-1]) * np.diff(Z_GRID)
    comoving = np.concatenate(([0.0], np.cumsum(pieces)))
    luminosity = (1 + z) * LIGHT_SPEED / h0 * np.interp(z, Z_GRID, comoving)
    mu: Array = 5 * np.log10(luminosity) + 25
    return mu


def log_posterior(theta: Array, z: Array, mu: Array, err: Array) -> float:
    h0, omega_m, w, scatter = theta
    if not (50 < h0 < 90 and 0 < omega_m < 1 and -3 < w < 0 and scatter > 0):
        return -np.inf
    var = err**2 + scatter**2
    residual = mu - distance_modulus(z, h0, omega_m, w)
    prior = -0.5 * ((omega_m - 0.31) / 0.04) ** 2
    return float(prior - 0.5 * np.sum(residual**2 / var + np.log(var)))


def gelman_rubin(chains: Array) -> Array:
    n = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    between = chains.mean(axis=1).var(axis=0, ddof=1)
    rhat: Array = np.sqrt(((n - 1) / n * within + between) / within)
    return rhat


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(4)
    z = np.sort(0.02 + 1.5 * rng.beta(1.2, 3.0, 300))
    err = 0.08 + 0.1 * z
    mu = distance_modulus(z, 70.0, 0.3, -1.0) + rng.normal(0, np.hypot(err, 0.1))
    return z, mu, err, 3, 800, rng


def run(
    z: Array, mu: Array, err: Array, n_chains: int, n_steps: int, rng: np.random.Generator
) -> tuple[Array, Array, Array, float]:
    scale = np.array([0.4, 0.015, 0.05, 0.008])
    burn = n_steps // 4
    chains = np.empty((n_chains, n_steps, 4))
    accepted = 0
    for chain in chains:
        theta = np.array([69.0, 0.32, -0.9, 0.12]) + scale * rng.standard_normal(4)
        logp = log_posterior(theta, z, mu, err)
        L: Array = np.diag(scale)
        for step in range(n_steps):
            if step == burn:
                cov = np.cov(chain[:burn], rowvar=False)
                L = np.linalg.cholesky(2.38**2 / 4 * cov + 1e-8 * np.eye(4))
            proposal = theta + L @ rng.standard_normal(4)
            logp_new = log_posterior(proposal, z, mu, err)
            if np.log(rng.random()) < logp_new - logp:
                theta, logp = proposal, logp_new
                accepted += 1
            chain[step] = theta

    kept = chains[:, burn:]
    samples = kept.reshape(-1, 4)
    intervals = np.percentile(samples, [16, 50, 84], axis=0)
    correlation = np.asarray(np.corrcoef(samples.T))
    return intervals, correlation, gelman_rubin(kept), accepted / (n_chains * n_steps)
