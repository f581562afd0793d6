"""Leaky integrate-and-fire network with synaptic delays and spike-timing plasticity."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Neuron:
    """Times in ms, potentials in mV."""

    tau_m: float = 20.0
    tau_syn: float = 5.0
    tau_stdp: float = 20.0
    v_rest: float = -65.0
    v_reset: float = -60.0
    v_threshold: float = -50.0
    refractory: float = 2.0
    delay: float = 1.5


def spike_statistics(times: Array, ids: Array, n: int) -> Array:
    """Coefficient of variation of each neuron's inter-spike intervals."""
    cv = np.full(n, np.nan)
    for i in range(n):
        isi = np.diff(times[ids == i])
        if len(isi) >= 3:
            cv[i] = isi.std() / isi.mean()
    return cv


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(18)
    n, n_exc = 500, 400
    W = rng.gamma(4.0, 0.15, (n, n)) * (rng.random((n, n)) < 0.1)
    W[n_exc:] *= -5
    np.fill_diagonal(W, 0)
    return W, n_exc, Neuron(), 400.0, 0.25, rng


def run(
    weights: Array, n_exc: int, cell: Neuron, duration: float, dt: float, rng: np.random.Generator
) -> tuple[Array, Array, float, float, Array]:
    W = weights.copy()  # W[pre, post]
    n = len(W)
    plastic = W > 0
    v = rng.uniform(cell.v_rest, cell.v_threshold, n)
    current, trace = np.zeros(n), np.zeros(n)
    last_spike = np.full(n, -np.inf)
    lag = round(cell.delay / dt)
    in_flight = np.zeros((lag, n))
    spike_times: list[float] = []
    spike_ids: list[int] = []
    field = []

    for step in range(int(duration / dt)):
        t = step * dt
        current *= np.exp(-dt / cell.tau_syn)
        current += in_flight[step % lag] + 2.0 * rng.poisson(1.7 * dt, n)
        trace *= np.exp(-dt / cell.tau_stdp)
        active = t - last_spike > cell.refractory
        v[active] += dt / cell.tau_m * (cell.v_rest - v + current)[active]

        (fired,) = np.nonzero(v >= cell.v_threshold)
        in_flight[step % lag] = W[fired].sum(axis=0)
        if fired.size:
            v[fired] = cell.v_reset
            last_spike[fired] = t
            W[:, fired] += 0.01 * trace[:, None] * plastic[:, fired]
            depressed = np.clip(W[fired] - 0.0105 * trace, 0, 2.5)
            W[fired] = np.where(plastic[fired], depressed, W[fired])
            trace[fired] += 1
            spike_times.extend([t] * fired.size)
            spike_ids.extend(fired)
        field.append(v[:n_exc].mean())

    times, ids = np.array(spike_times), np.array(spike_ids)
    rates = np.bincount(ids, minlength=n) / duration * 1000
    psth, _ = np.histogram(times, bins=np.arange(0, duration + 1, 5))
    cv = float(np.nanmean(spike_statistics(times, ids, n)))
    return rates, np.array(field), cv, W[plastic].mean(), psth
