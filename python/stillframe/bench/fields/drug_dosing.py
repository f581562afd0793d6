"""Target attainment of vancomycin regimens in a virtual two-compartment population."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TYPICAL = {"CL": 4.5, "V1": 32.0, "Q": 6.8, "V2": 40.0}  # L/h and L, for 70 kg


class Regimen(NamedTuple):
    mg_per_kg: float
    interval: float
    infusion: float = 1.5
    loading: float = 1.0

    def doses(self, weight: float, until: float) -> list[tuple[float, float]]:
        amount = 250.0 * max(1, round(self.mg_per_kg * weight / 250))
        starts = np.arange(0, until, self.interval)
        return [(float(t), amount * (self.loading if t == 0 else 1)) for t in starts]


@dataclass
class Patient:
    age: float
    weight: float
    creatinine: float
    female: bool
    eta: Array

    @property
    def crcl(self) -> float:
        """Cockcroft-Gault clearance in mL/min, capped."""
        value = (140 - self.age) * self.weight / (72 * self.creatinine)
        return min(value * 0.85 if self.female else value, 150.0)

    def parameters(self) -> dict[str, float]:
        p = {k: v * np.exp(e) for (k, v), e in zip(TYPICAL.items(), self.eta, strict=True)}
        size = self.weight / 70
        p["CL"] *= (self.crcl / 100) ** 0.8
        p["Q"] *= size**0.75
        for volume in ("V1", "V2"):
            p[volume] *= size
        return p


def disposition(CL: float, V1: float, Q: float, V2: float) -> list[tuple[float, float]]:
    """Coefficients and exponents of the unit bolus response."""
    k10, k12, k21 = CL / V1, Q / V1, Q / V2
    beta, alpha = np.sort(np.roots([1, -(k10 + k12 + k21), k10 * k21]).real)
    a = (alpha - k21) / (alpha - beta) / V1
    return [(a, alpha), (1 / V1 - a, beta)]


def concentration(t: Array, patient: Patient, regimen: Regimen) -> Array:
    phases = disposition(**patient.parameters())
    c = np.zeros_like(t)
    for start, amount in regimen.doses(patient.weight, t[-1]):
        during = np.clip(t - start, 0, regimen.infusion)
        after = np.maximum(t - start - regimen.infusion, 0)
        rate = amount / regimen.infusion
        for coef, k in phases:
            c += rate * coef / k * -np.expm1(-k * during) * np.exp(-k * after)
    return c


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(11)
    n = 50
    omega = np.diag([0.09, 0.06, 0.12, 0.1])
    omega[0, 1] = omega[1, 0] = 0.03
    etas = rng.standard_normal((n, 4)) @ np.linalg.cholesky(omega).T
    ages, weights = rng.uniform(25, 85, n), rng.lognormal(np.log(76), 0.18, n)
    return ages, weights, rng.lognormal(0, 0.25, n), rng.random(n) < 0.5, etas


def run(
    ages: Array, weights: Array, creatinine: Array, female: Array, etas: Array
) -> tuple[Array, Array, Array, Array, int]:
    cohort = [Patient(*row) for row in zip(ages, weights, creatinine, female, etas, strict=True)]
    regimens = [Regimen(10, 12), Regimen(15, 12, loading=1.5), Regimen(10, 8), Regimen(25, 24, 2.5)]
    t = np.linspace(0, 96, 385)
    last_day = t >= 72

    bands, attainment, toxic, mean_auc = [], [], [], []
    for regimen in regimens:
        curves = np.array([concentration(t, p, regimen) for p in cohort])
        auc = np.trapezoid(curves[:, last_day], t[last_day], axis=1)
        bands.append(np.percentile(curves[:, 4::4], [5, 50, 95], axis=0))
        attainment.append([np.mean(auc / mic >= 400) for mic in (0.5, 1, 2)])
        toxic.append(np.mean((auc > 650) | (curves[:, -1] > 20)))
        mean_auc.append(np.exp(np.log(auc).mean()))

    pta, risk = np.array(attainment), np.array(toxic)
    best = int(np.argmax(pta[:, 1] - np.sqrt(2) * risk))
    return np.stack(bands), pta, risk, np.array(mean_auc), best
