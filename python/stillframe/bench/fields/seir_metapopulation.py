"""Age-structured SEIR epidemic across commuting regions, with triggered lockdowns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Disease:
    r0: float = 2.6
    latent_days: float = 3.5
    infectious_days: float = 5.0
    immunity_days: float = 240.0
    seasonality: float = 0.15


def derivatives(
    t: float, y: Array, disease: Disease, beta: Array, contacts: Array, mobility: Array
) -> Array:
    """Rates of change of y[compartment, region, age]."""
    susceptible, exposed, infectious, recovered, _ = y
    prevalence = (mobility.T @ infectious) / (mobility.T @ y[:4].sum(axis=0))
    season = 1 + disease.seasonality * np.cos(2 * np.pi * t / 365)
    force = season * mobility @ (beta[:, None] * (prevalence @ contacts.T))
    infection = force * susceptible
    onset = exposed / disease.latent_days
    recovery = infectious / disease.infectious_days
    waning = recovered / disease.immunity_days
    return np.stack(
        [waning - infection, infection - onset, onset - recovery, recovery - waning, onset]
    )


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(6)
    regions, ages = 24, 8
    size = rng.lognormal(12, 0.8, regions)
    population = size[:, None] * rng.dirichlet(np.full(ages, 30.0), regions)
    xy = rng.uniform(0, 300, (regions, 2))
    distance = np.linalg.norm(xy[:, None] - xy[None, :], axis=-1)
    np.fill_diagonal(distance, np.inf)
    flow = size / distance**2
    mobility = 0.9 * np.eye(regions) + 0.1 * flow / flow.sum(axis=1, keepdims=True)
    gap = np.abs(np.subtract.outer(np.arange(ages), np.arange(ages)))
    contacts = 0.4 + 4 * np.exp(-gap) + 1.2 * (gap == 3)
    return population, contacts, mobility, np.geomspace(1e-3, 0.2, ages), Disease(), 365


def run(
    population: Array,
    contacts: Array,
    mobility: Array,
    severity: Array,
    disease: Disease,
    days: int,
) -> tuple[Array, Array, Array, Array]:
    beta0 = disease.r0 / disease.infectious_days / np.max(np.abs(np.linalg.eigvals(contacts)))
    size = population.sum(axis=1)
    y = np.zeros((5, *population.shape))
    y[1, np.argmax(size), 2:5] = 10.0
    y[0] = population - y[1]

    locked = np.zeros(len(size), dtype=bool)
    days_locked = np.zeros(len(size), dtype=int)
    cumulative = [y[4].copy()]
    dt = 0.5
    for day in range(days):
        prevalence = y[2].sum(axis=1) / size
        locked = (prevalence > 0.02) | (locked & (prevalence > 0.005))
        days_locked += locked
        args = (disease, np.where(locked, 0.35 * beta0, beta0), contacts, mobility)
        for t in (day, day + dt):
            k1 = derivatives(t, y, *args)
            k2 = derivatives(t + dt / 2, y + dt / 2 * k1, *args)
            k3 = derivatives(t + dt / 2, y + dt / 2 * k2, *args)
            k4 = derivatives(t + dt, y + dt * k3, *args)
            y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        cumulative.append(y[4].copy())

    incidence = np.diff(np.array(cumulative), axis=0)
    stay = np.exp(-np.arange(30) / 8.0)
    beds = np.convolve((incidence @ severity).sum(axis=1), stay)[:days]
    return y[4] / population, beds, incidence.sum(axis=2).argmax(axis=0), days_locked
