"""Simulate the queues of an emergency department and compare them with Jackson's formulas."""

import heapq
import math
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

UNITS = ["triage", "doctor", "imaging", "laboratory"]
MEAN_MINUTES = np.array([6.0, 19.0, 14.0, 25.0])
# The last column is discharge.
ROUTING = np.array(
    [
        [0, 0.9, 0.05, 0, 0.05],
        [0, 0, 0.2, 0.15, 0.65],
        [0, 0.8, 0, 0.1, 0.1],
        [0, 0.85, 0, 0, 0.15],
    ]
)


@dataclass(slots=True)
class Patient:
    arrived: float
    acuity: int
    dice: Array
    visits: int = 0
    joined: float = 0.0


@dataclass
class Unit:
    staff: int
    busy: int = 0
    lines: list[deque[Patient]] = field(default_factory=lambda: [deque() for _ in range(3)])
    waits: list[float] = field(default_factory=list)

    def next_patient(self) -> Patient | None:
        for line in self.lines:
            if line:
                return line.popleft()
        return None


class Department:
    def __init__(self, staffing: dict[str, int]) -> None:
        self.units = [Unit(staffing[name]) for name in UNITS]
        self.calendar: list[tuple[float, int, int, Patient]] = []
        self.ticket = count()
        self.now = 0.0
        self.thresholds = ROUTING.cumsum(axis=1)
        self.log: list[tuple[float, float, int]] = []

    def join(self, k: int, patient: Patient) -> None:
        patient.joined = self.now
        self.units[k].lines[patient.acuity].append(patient)
        self.serve(k)

    def serve(self, k: int) -> None:
        unit = self.units[k]
        while unit.busy < unit.staff and (patient := unit.next_patient()):
            unit.busy += 1
            unit.waits.append(self.now - patient.joined)
            minutes = -MEAN_MINUTES[k] * math.log1p(-patient.dice[patient.visits, 0])
            heapq.heappush(self.calendar, (self.now + minutes, next(self.ticket), k, patient))

    def advance(self, until: float) -> None:
        while self.calendar and self.calendar[0][0] <= until:
            self.now, _, k, patient = heapq.heappop(self.calendar)
            self.units[k].busy -= 1
            self.serve(k)
            onward = int(self.thresholds[k].searchsorted(patient.dice[patient.visits, 1]))
            patient.visits += 1
            if onward >= len(UNITS) or patient.visits == len(patient.dice):
                self.log.append((patient.arrived, self.now, patient.acuity))
            else:
                self.join(onward, patient)
        self.now = until


def erlang_wait(rate: float, minutes: float, staff: int) -> float:
    load = rate * minutes
    tail = load**staff / math.factorial(staff) / (1 - load / staff)
    delayed = tail / (tail + sum(load**n / math.factorial(n) for n in range(staff)))
    return delayed * minutes / (staff - load)


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(37)
    t = np.cumsum(rng.exponential(5.0, 4500))
    arrivals = t[rng.random(t.size) < 0.7 - 0.3 * np.cos(2 * np.pi * t / 1440)]
    acuity = rng.choice(3, arrivals.size, p=[0.1, 0.35, 0.55])
    usual = {"triage": 2, "doctor": 5, "imaging": 1, "laboratory": 2}
    rosters = [usual, {**usual, "doctor": 6, "imaging": 2}]
    return arrivals, acuity, rng.random((arrivals.size, 12, 2)), rosters


def run(
    arrivals: Array, acuity: Array, dice: Array, rosters: list[dict[str, int]]
) -> tuple[Array, Array, Array]:
    external = np.array([len(arrivals) / arrivals[-1], 0, 0, 0])
    traffic = np.linalg.solve(np.eye(4) - ROUTING[:, :-1].T, external)
    stays, waits, census = [], [], []
    for roster in rosters:
        ward = Department(roster)
        for t, level, rolls in zip(arrivals.tolist(), acuity.tolist(), dice, strict=True):
            ward.advance(t)
            ward.join(0, Patient(t, level, rolls))
        ward.advance(math.inf)

        came, left, urgency = np.array(ward.log).T
        stays.append([np.percentile((left - came)[urgency == a], [50, 90]) for a in range(3)])
        waits.append(
            [
                (np.mean(unit.waits), erlang_wait(rate, minutes, unit.staff))
                for unit, rate, minutes in zip(ward.units, traffic, MEAN_MINUTES, strict=True)
            ]
        )
        hours = 60.0 * np.arange(24 * int(arrivals[-1] // 1440))
        present = np.searchsorted(arrivals, hours) - np.searchsorted(left, hours)
        census.append(present.reshape(-1, 24).mean(axis=0))
    return np.array(stays), np.array(waits), np.array(census)
