"""Shallow-ice flowline model of a valley glacier under a warming climate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

RHO_ICE, RHO_WATER, G = 910.0, 1000.0, 9.81
YEAR = 365.25 * 86400
GLEN_N = 3
GLEN_A = 2.4e-24 * YEAR
SLIDING = 5.7e-20 * YEAR


@dataclass(frozen=True)
class Climate:
    t_sea_level: float = 12.0
    amplitude: float = 8.0
    lapse_rate: float = -0.0065
    precipitation: float = 1.6  # m w.e. per year
    melt_factor: float = 0.005  # m w.e. per degree day

    def balance(self, z: Array, anomaly: float) -> Array:
        """Annual balance in metres of ice, from monthly degree days."""
        season = -self.amplitude * np.cos(2 * np.pi * (np.arange(12) + 0.5) / 12)
        temp = self.t_sea_level + anomaly + self.lapse_rate * z[:, None] + season
        snow = self.precipitation * np.clip((2 - temp) / 2, 0, 1).mean(axis=1)
        melt = self.melt_factor * 30.4 * np.maximum(temp, 0).sum(axis=1)
        return np.asarray((snow - melt) * RHO_WATER / RHO_ICE)


def midpoints(a: Array) -> Array:
    return np.asarray(0.5 * (a[1:] + a[:-1]))


class Flowline:
    def __init__(self, x: Array, bed: Array, width: Array) -> None:
        self.dx = x[1] - x[0]
        self.bed = bed
        self.width = width
        self.h = np.zeros_like(bed)

    @property
    def surface(self) -> Array:
        return np.asarray(self.bed + self.h)

    def velocity(self) -> Array:
        slope = np.diff(self.surface) / self.dx
        h = midpoints(self.h)
        stress = RHO_ICE * G * np.abs(slope)
        creep = 2 * GLEN_A / (GLEN_N + 2) * h ** (GLEN_N + 1)
        slip = SLIDING * h ** (GLEN_N - 1)
        return np.asarray(-np.sign(slope) * stress**GLEN_N * (creep + slip))

    def step(self, balance: Array, dt: float) -> None:
        u = self.velocity()
        section = self.h * self.width
        flux = np.pad(u * np.where(u > 0, section[:-1], section[1:]), 1)
        self.h = np.maximum(self.h + dt * (balance - np.diff(flux) / self.dx / self.width), 0)

    def diagnostics(self, balance: Array) -> dict[str, float]:
        ice = self.h > 1.0
        if not ice.any():
            return {"volume": 0.0, "length": 0.0, "aar": 0.0}
        return {
            "volume": np.sum(self.h * self.width) * self.dx / 1e9,
            "length": (np.flatnonzero(ice)[-1] + 1) * self.dx / 1e3,
            "aar": self.width[ice & (balance > 0)].sum() / self.width[ice].sum(),
        }


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(2)
    x = np.arange(0, 20000, 500.0)
    bed = 1200 + 2200 * np.exp(-x / 11000) - 50 * np.exp(-(((x - 6000) / 1000) ** 2))
    width = 500 + 900 * np.exp(-(((x - 1500) / 2200) ** 2))
    anomalies = np.concatenate([np.zeros(70), np.linspace(0, 2.2, 40)]) + rng.normal(0, 0.4, 110)
    return x, bed + rng.normal(0, 2, x.size), width, anomalies, 12


def run(
    x: Array, bed: Array, width: Array, anomalies: Array, substeps: int
) -> tuple[Array, Array, Array, Array, Array, float]:
    climate = Climate()
    glacier = Flowline(x, bed, width)
    history = []
    for anomaly in anomalies:
        balance = climate.balance(glacier.surface, anomaly)
        for _ in range(substeps):
            glacier.step(balance, 1 / substeps)
        history.append(glacier.diagnostics(balance))

    volume, length, aar = (np.array([h[k] for h in history]) for k in ("volume", "length", "aar"))
    recent_trend = np.polyfit(np.arange(30), volume[-30:], 1)[0]
    return volume, length, aar, glacier.h, glacier.velocity(), float(recent_trend)
