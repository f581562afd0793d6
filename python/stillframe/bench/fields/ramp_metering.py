"""Cell transmission model of a motorway peak, with and without ALINEA ramp metering."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DT = 15 / 3600  # h
DX = 0.5  # km
V_FREE, V_WAVE = 105.0, 21.0  # km/h
CAPACITY = 2050.0  # veh/h/lane
K_CRIT = CAPACITY / V_FREE
K_JAM = K_CRIT + CAPACITY / V_WAVE


@dataclass
class OnRamp:
    cell: int
    demand: Array
    gain: float | None = None
    storage: float = 120.0
    queue: float = 0.0
    rate: float = 1800.0
    readings: deque[float] = field(default_factory=lambda: deque(maxlen=4))

    def control(self, density: Array, step: int) -> None:
        self.readings.append(density[self.cell : self.cell + 4].max())
        if self.gain is None or step % 4:
            return
        error = 0.97 * K_CRIT - sum(self.readings) / len(self.readings)
        self.rate = min(max(self.rate + self.gain * error, 240.0), 1800.0)

    def release(self, step: int, room: float) -> float:
        waiting = self.queue + self.demand[step] * DT
        override = (waiting - self.storage) / DT
        served = min(waiting, max(self.rate, override) * DT, room * DT)
        self.queue = waiting - served
        return float(served / DT)


def sending(k: Array, lanes: Array, drop: float = 0.15) -> Array:
    congestion = np.clip((k - K_CRIT) / (K_JAM - K_CRIT), 0, 1)
    return np.asarray(lanes * np.minimum(V_FREE * k, CAPACITY * (1 - drop * congestion)))


def receiving(k: Array, lanes: Array) -> Array:
    return np.asarray(lanes * np.minimum(CAPACITY, V_WAVE * (K_JAM - k)))


def simulate(
    lanes: Array, mainline: Array, ramps: list[OnRamp], exits: dict[int, float]
) -> tuple[Array, float, float]:
    k = np.full(len(lanes), 8.0)
    stay = np.ones_like(k)
    for cell, share in exits.items():
        stay[cell] -= share
    upstream = hours = ramp_hours = 0.0
    record = []
    for step, arriving in enumerate(mainline):
        supply = receiving(k, lanes)
        merging = np.zeros_like(k)
        for ramp in ramps:
            ramp.control(k, step)
            merging[ramp.cell] = ramp.release(step, 0.35 * supply[ramp.cell])
        supply -= merging
        out = np.minimum(sending(k, lanes), np.append(supply[1:], np.inf) / stay)
        entering = min(arriving + upstream / DT, supply[0])
        upstream += (arriving - entering) * DT
        inflow = np.r_[entering, (out * stay)[:-1]] + merging
        if step % 20 == 0:
            record.append(out / (k * lanes))
        k = k + DT / DX * (inflow - out) / lanes
        hours += DT * (DX * k @ lanes + upstream)
        ramp_hours += DT * sum(r.queue for r in ramps)
    return np.array(record), hours, ramp_hours


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(25)
    t = np.arange(720) * DT
    peak = np.interp(t, [0, 0.6, 1.6, 2.3, 3], [0.5, 1, 1, 0.55, 0.4])
    lanes = np.array([4] * 6 + [3] * 24)
    demands = {c: q * peak * rng.gamma(60, 1 / 60, t.size) for c, q in [(10, 900), (21, 1250)]}
    return lanes, 5400 * peak * rng.normal(1, 0.03, t.size), demands, {7: 0.08, 17: 0.1}


def run(
    lanes: Array, mainline: Array, demands: dict[int, Array], exits: dict[int, float]
) -> tuple[Array, Array, Array, float]:
    speeds, totals = [], []
    for gain in (None, 60.0):
        ramps = [OnRamp(cell, demand, gain) for cell, demand in demands.items()]
        speed, road, queued = simulate(lanes, mainline, ramps, exits)
        speeds.append(speed)
        totals.append(road + queued)
    minutes = 60 * (DX / np.array(speeds)).sum(axis=2)
    planning_index = np.quantile(minutes, 0.95, axis=1) / (60 * DX * len(lanes) / V_FREE)
    return minutes, np.array(totals), planning_index, totals[1] / totals[0]
