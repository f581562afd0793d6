"""Dispatch a transmission grid through a day and test the peak hour against line outages."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Line:
    start: int
    end: int
    impedance: complex  # per unit
    charging: float
    closed: bool = True

    def admittance(self) -> Array:
        y, shunt = 1 / self.impedance, 0.5j * self.charging
        block = np.array([[y + shunt, -y], [-y, y + shunt]])
        return block if self.closed else np.zeros_like(block)


class Plant(NamedTuple):
    bus: int
    capacity: float
    linear: float
    quadratic: float
    voltage: float


def connected(lines: list[Line], n: int) -> bool:
    adjacent = defaultdict(list)
    for line in filter(lambda line: line.closed, lines):
        adjacent[line.start].append(line.end)
        adjacent[line.end].append(line.start)
    seen, todo = {0}, deque([0])
    while todo:
        fresh = [b for b in adjacent[todo.popleft()] if b not in seen]
        seen.update(fresh)
        todo.extend(fresh)
    return len(seen) == n


def bus_admittance(lines: list[Line], n: int) -> Array:
    Y = np.zeros((n, n), complex)
    for line in lines:
        ends = [line.start, line.end]
        Y[np.ix_(ends, ends)] += line.admittance()
    return Y


def dispatch(plants: list[Plant], demand: float) -> tuple[Array, float]:
    """Equal incremental cost, by bisection on the price."""
    _, capacity, linear, quadratic, _ = np.array(plants).T
    low, high = 0.0, 500.0
    while high - low > 1e-10:
        price = (low + high) / 2
        output = np.clip((price - linear) / (2 * quadratic), 0, capacity)
        low, high = (price, high) if output.sum() < demand else (low, price)
    return output, price


def power_flow(Y: Array, injection: Array, plants: list[Plant], guess: Array) -> Array:
    """Newton-Raphson in polar form. The first plant takes up the slack."""
    held = [p.bus for p in plants]
    free = np.delete(np.arange(len(Y)), held[0])
    pq = np.setdiff1d(free, held)
    magnitude, angle = np.abs(guess), np.angle(guess)
    magnitude[held] = [p.voltage for p in plants]
    for _ in range(15):
        V: Array = magnitude * np.exp(1j * angle)
        S = V * np.conj(Y @ V)
        mismatch = np.r_[(S - injection).real[free], (S - injection).imag[pq]]
        if np.linalg.norm(mismatch, np.inf) < 1e-10:
            return V
        coupling = V[:, None] * (Y * V).conj()
        by_angle = 1j * (np.diag(S) - coupling)
        by_magnitude = (np.diag(S) + coupling) / magnitude
        J = np.block(
            [
                [by_angle[free][:, free].real, by_magnitude[free][:, pq].real],
                [by_angle[pq][:, free].imag, by_magnitude[pq][:, pq].imag],
            ]
        )
        step = np.linalg.solve(J, -mismatch)
        angle[free] += step[: len(free)]
        magnitude[pq] += step[len(free) :]
    raise ArithmeticError("the power flow did not converge")


def line_flows(lines: list[Line], V: Array) -> Array:
    ends = (V[[line.start, line.end]] for line in lines)
    return np.array([v * (ln.admittance() @ v).conj() for ln, v in zip(lines, ends, strict=True)])


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(39)
    n = 18
    routes = [(i, (i + 1) % 16) for i in range(16)] + [(i, i + 7) for i in range(0, 9, 2)]
    routes += [(5, 16), (14, 17)]
    lines = [
        Line(a, b, complex(x * rng.uniform(0.15, 0.3), x), 0.3 * x)
        for (a, b), x in zip(routes, rng.uniform(0.03, 0.09, len(routes)), strict=True)
    ]
    plants = [
        Plant(bus, *rng.uniform([1.4, 15, 2, 1.02], [2.4, 35, 6, 1.04]).tolist())
        for bus in (0, 5, 9, 13)
    ]
    loads = rng.uniform(0.12, 0.38, n) * (1 + 1j * rng.uniform(0.2, 0.4, n))
    profile = np.interp(np.arange(24), [0, 4, 9, 14, 19, 24], [0.6, 0.5, 0.9, 0.8, 1.0, 0.6])
    return lines, plants, loads, profile


def run(
    lines: list[Line], plants: list[Plant], loads: Array, profile: Array
) -> tuple[Array, Array, Array]:
    n = len(loads)
    Y, V = bus_admittance(lines, n), np.ones(n, complex)
    day: list[dict[str, Any]] = []
    for level in profile:
        output, price = dispatch(plants, 1.02 * level * loads.real.sum())
        injection = -level * loads
        injection[[p.bus for p in plants]] += output
        V = power_flow(Y, injection, plants, V)
        losses = line_flows(lines, V).sum().real
        day.append({"price": price, "losses": losses, "V": V, "injection": injection})

    peak = max(day, key=lambda hour: hour["price"])
    rating = 0.4 + 1.3 * abs(line_flows(lines, peak["V"])).max(axis=1)
    outages = []
    for k, line in enumerate(lines):
        weakened = [*lines[:k], replace(line, closed=False), *lines[k + 1 :]]
        if not connected(weakened, n):
            continue
        V = power_flow(bus_admittance(weakened, n), peak["injection"], plants, peak["V"])
        loading = abs(line_flows(weakened, V)).max(axis=1) / rating
        outages.append((k, loading.max(), np.count_nonzero(loading > 1), abs(V).min()))
    hourly = np.array([(h["price"], h["losses"], abs(h["V"]).min()) for h in day])
    return hourly, abs(peak["V"]), np.array(outages)
