"""Integrate a stiff photochemical smog mechanism and find what controls the ozone peak."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Equation, prefactor in ppb and minutes, activation temperature in K.
MECHANISM = [
    ("NO2 + hv -> NO + O3", 0.5, 0),
    ("NO + O3 -> NO2", 4.4, 1500),
    ("O3 + hv -> 2 OH", 2e-4, 0),
    ("HCHO + hv -> 2 HO2 + CO", 2e-3, 0),
    ("HCHO + OH -> HO2 + CO", 8.1, -125),
    ("CO + OH -> HO2", 0.35, 0),
    ("RH + OH -> RO2", 22.0, 420),
    ("RO2 + NO -> NO2 + HO2 + 0.6 RCHO + 0.4 HCHO", 3.8, -365),
    ("HO2 + NO -> NO2 + OH", 4.9, -270),
    ("RCHO + OH -> RCO3", 6.9, -345),
    ("RCO3 + NO -> NO2 + RO2", 12.0, -270),
    ("RCO3 + NO2 -> PAN", 14.0, 0),
    ("PAN -> RCO3 + NO2", 1.2e18, 13540),
    ("OH + NO2 -> HNO3", 16.0, 0),
    ("HO2 + HO2 -> H2O2", 0.55, -600),
    ("RO2 + HO2 -> ROOH", 0.6, -750),
]


@dataclass(frozen=True)
class Reaction:
    reactants: tuple[str, ...]
    products: dict[str, float]
    prefactor: float
    activation: float
    photolysis: bool

    @classmethod
    def parse(cls, equation: str, prefactor: float, activation: float) -> "Reaction":
        left, right = (side.split(" + ") for side in equation.split(" -> "))
        products = {}
        for term in right:
            *number, name = term.split()
            products[name] = float(number[0]) if number else 1.0
        reactants = tuple(s for s in left if s != "hv")
        return cls(reactants, products, prefactor, activation, "hv" in left)


class Chamber:
    def __init__(self, reactions: list[Reaction], temperature: float) -> None:
        self.species = sorted({s for r in reactions for s in (*r.reactants, *r.products)})
        self.index = {s: i for i, s in enumerate(self.species)}
        n = len(self.species)
        self.nu = np.zeros((n, len(reactions)))
        self.pairs = np.full((len(reactions), 2), n)  # slot n holds a constant 1
        for j, r in enumerate(reactions):
            self.pairs[j, : len(r.reactants)] = [self.index[s] for s in r.reactants]
            for s, count in Counter(r.reactants).items():
                self.nu[self.index[s], j] -= count
            for s, amount in r.products.items():
                self.nu[self.index[s], j] += amount
        self.k = np.array([r.prefactor * np.exp(-r.activation / temperature) for r in reactions])
        self.lit = np.array([r.photolysis for r in reactions])

    def constants(self, t: float) -> Array:
        return np.where(self.lit, self.k * max(np.sin(np.pi * (t + 60) / 840), 0.0), self.k)

    def rates(self, t: float, c: Array) -> Array:
        w: Array = self.constants(t) * np.append(c, 1.0)[self.pairs].prod(axis=1)
        return w

    def jacobian(self, t: float, c: Array) -> Array:
        partner = np.append(c, 1.0)[self.pairs[:, ::-1]] * self.constants(t)[:, None]
        d = np.zeros((len(self.k), len(c) + 1))
        np.add.at(d, (np.arange(len(self.k))[:, None], self.pairs), partner)
        return self.nu @ d[:, :-1]


def rosenbrock(box: Chamber, start: dict[str, float], times: Array) -> Array:
    """The L-stable two-stage method ROS2."""
    gamma = 1 + 1 / np.sqrt(2)
    c = np.array([start.get(s, 0.0) for s in box.species])
    history = np.empty((len(times), len(c)))
    history[0] = c
    for n, (t, h) in enumerate(zip(times[:-1], np.diff(times), strict=True), 1):
        lhs = np.eye(len(c)) - gamma * h * box.jacobian(t, c)
        k1 = np.linalg.solve(lhs, box.nu @ box.rates(t, c))
        k2 = np.linalg.solve(lhs, box.nu @ box.rates(t + h, c + h * k1) - 2 * k1)
        c = np.maximum(c + h * (1.5 * k1 + 0.5 * k2), 0)
        history[n] = c
    return history


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(32)
    air = {"NO": 22.0, "NO2": 14.0, "O3": 12.0, "RH": 140.0, "HCHO": 6.0, "CO": 400.0}
    air = {name: ppb * rng.lognormal(0, 0.1) for name, ppb in air.items()}
    times = np.r_[0, np.geomspace(1e-3, 10, 25), np.linspace(20, 720, 71)]
    return air, 301.0, times


def run(air: dict[str, float], temperature: float, times: Array) -> tuple[Array, Array, Array]:
    reactions = [Reaction.parse(*row) for row in MECHANISM]
    box = Chamber(reactions, temperature)
    ozone = box.index["O3"]
    base = rosenbrock(box, air, times)
    turnover = np.trapezoid(
        np.array([box.rates(t, c) for t, c in zip(times, base, strict=True)]), times, axis=0
    )

    peaks = [base[:, ozone].max()]
    for controlled in (("NO", "NO2"), ("RH", "HCHO")):
        for factor in (0.4, 0.7):
            cleaner = air | {s: factor * air[s] for s in controlled}
            peaks.append(rosenbrock(box, cleaner, times)[:, ozone].max())
    heatwave = rosenbrock(Chamber(reactions, temperature + 8), air, times)
    peaks.append(heatwave[:, ozone].max())
    return base, np.asarray(turnover), np.array(peaks)
