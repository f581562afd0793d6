"""Longstaff-Schwartz price of an American put under Heston volatility, with hedging risk."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def norm_cdf(x: float) -> float:
    return 0.5 * (1 + math.erf(x / math.sqrt(2)))


def black_scholes_put(spot: float, strike: float, rate: float, vol: float, expiry: float) -> float:
    d1 = (math.log(spot / strike) + (rate + vol**2 / 2) * expiry) / (vol * math.sqrt(expiry))
    d2 = d1 - vol * math.sqrt(expiry)
    return strike * math.exp(-rate * expiry) * norm_cdf(-d2) - spot * norm_cdf(-d1)


def implied_vol(price: float, spot: float, strike: float, rate: float, expiry: float) -> float:
    lo, hi = 0.01, 2.0
    while hi - lo > 1e-12:
        mid = (lo + hi) / 2
        if black_scholes_put(spot, strike, rate, mid, expiry) > price:
            hi = mid
        else:
            lo = mid
    return (lo + hi) / 2


def heston_paths(
    p: dict[str, float], dt: float, steps: int, paths: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Full-truncation Euler scheme with antithetic variates."""
    S = np.full((steps + 1, paths), p["spot"])
    V = np.full((steps + 1, paths), p["v0"])
    for t in range(steps):
        half = rng.standard_normal((2, paths // 2))
        z1, z2 = np.hstack([half, -half])
        zv = p["rho"] * z1 + math.sqrt(1 - p["rho"] ** 2) * z2
        v = np.maximum(V[t], 0)
        S[t + 1] = S[t] * np.exp((p["rate"] - v / 2) * dt + np.sqrt(v * dt) * z1)
        V[t + 1] = V[t] + p["kappa"] * (p["theta"] - v) * dt + p["xi"] * np.sqrt(v * dt) * zv
    return S, V.clip(min=0)


def inputs() -> tuple[Any, ...]:
    model = {
        "spot": 100.0,
        "rate": 0.04,
        "v0": 0.05,
        "kappa": 2.0,
        "theta": 0.05,
        "xi": 0.3,
        "rho": -0.7,
    }
    return model, 105.0, 1.0, 40, 20000, np.random.default_rng(7)


def run(
    model: dict[str, float],
    strike: float,
    expiry: float,
    steps: int,
    paths: int,
    rng: np.random.Generator,
) -> tuple[float, float, Array, Array, float, float]:
    dt = expiry / steps
    spot, rate = model["spot"], model["rate"]
    S, V = heston_paths(model, dt, steps, paths, rng)
    payoff = np.maximum(strike - S, 0)
    cash = payoff[-1].copy()
    stop = np.full(paths, steps)
    for t in range(steps - 1, 0, -1):
        cash *= np.exp(-rate * dt)
        itm = np.flatnonzero(payoff[t] > 0)
        x, v = S[t, itm] / strike - 1, V[t, itm]
        basis = np.column_stack([np.vander(x, 4), v, x * v])
        coef = np.linalg.lstsq(basis, cash[itm], rcond=None)[0]
        exercise = itm[payoff[t, itm] > basis @ coef]
        cash[exercise] = payoff[t, exercise]
        stop[exercise] = t
    cash *= np.exp(-rate * dt)
    price, error = cash.mean(), cash.std(ddof=1) / np.sqrt(paths)

    smile = []
    for k in np.arange(80.0, 125.0, 5.0):
        european = np.exp(-rate * expiry) * np.maximum(k - S[-1], 0).mean()
        smile.append(implied_vol(european, spot, k, rate, expiry))

    # Loss of a writer who holds the best static hedge until exercise.
    gain = S[stop, np.arange(paths)] * np.exp(-rate * dt * stop) - spot
    delta = np.polyfit(gain, cash, 1)[0]
    loss = cash - price - delta * gain
    var = float(np.quantile(loss, 0.99))
    return price, error, np.array(smile), np.bincount(stop) / paths, var, loss[loss > var].mean()
