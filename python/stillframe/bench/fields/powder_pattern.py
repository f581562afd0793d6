"""X-ray powder patterns of rutile and anatase, and phase fractions of a mixture."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CU_LINES = ((1.540598, 2 / 3), (1.544426, 1 / 3))
CROMER_MANN = {
    "Ti": ([9.7595, 7.3558, 1.6991, 1.9021], [7.8508, 0.5, 35.6338, 116.105], 1.2807),
    "O": ([3.0485, 2.2868, 1.5463, 0.867], [13.2771, 5.7011, 0.3239, 32.9089], 0.2508),
}
MASS = {"Ti": 47.867, "O": 15.999}
B_ISO = {"Ti": 0.45, "O": 0.6}


def form_factor(element: str, s2: float) -> float:
    a, b, c = CROMER_MANN[element]
    return float((np.dot(a, np.exp(-np.array(b) * s2)) + c) * np.exp(-B_ISO[element] * s2))


@dataclass
class Phase:
    lengths: tuple[float, float, float]
    sites: dict[str, Array]
    angles: tuple[float, float, float] = (90, 90, 90)

    @cached_property
    def metric(self) -> Array:
        ca, cb, cg = np.cos(np.radians(self.angles))
        cosines = np.array([[1, cg, cb], [cg, 1, ca], [cb, ca, 1]])
        return np.asarray(np.outer(self.lengths, self.lengths) * cosines)

    def zmv(self) -> float:
        mass = sum(MASS[el] * len(xyz) for el, xyz in self.sites.items())
        return float(mass * np.sqrt(np.linalg.det(self.metric)))

    def reflections(self, d_min: float) -> list[tuple[float, float]]:
        """Spacing and summed |F|^2 of each allowed tetragonal family."""
        reciprocal = np.linalg.inv(self.metric)
        limits = [int(a / d_min) for a in self.lengths]
        families = defaultdict(list)
        for index in itertools.product(*(range(-n, n + 1) for n in limits)):
            if not any(index):
                continue
            hkl = np.array(index)
            d = 1 / np.sqrt(hkl @ reciprocal @ hkl)
            if d < d_min:
                continue
            f = sum(
                form_factor(el, 0.25 / d**2) * np.exp(2j * np.pi * xyz @ hkl).sum()
                for el, xyz in self.sites.items()
            )
            if abs(f) > 1e-3:
                key = (*sorted(map(abs, index[:2])), abs(index[2]))
                families[key].append((d, abs(f) ** 2))
        return [(members[0][0], sum(f2 for _, f2 in members)) for members in families.values()]


def titania(x: float = 0.3048, z: float = 0.2081) -> list[Phase]:
    oxygen = np.array([[x, x, 0], [-x, -x, 0], [0.5 + x, 0.5 - x, 0.5], [0.5 - x, 0.5 + x, 0.5]])
    rutile = {"Ti": np.array([[0, 0, 0], [0.5, 0.5, 0.5]]), "O": oxygen % 1}
    ti = np.array([[0, 0, 0], [0, 0.5, 0.25]])
    ti = np.vstack([ti, ti + 0.5])
    shift = np.array([0, 0, z])
    anatase = {"Ti": ti, "O": np.vstack([ti + shift, ti - shift]) % 1}
    return [Phase((4.5937, 4.5937, 2.9587), rutile), Phase((3.7845, 3.7845, 9.5143), anatase)]


def pseudo_voigt(x: Array, fwhm: float, eta: float = 0.6) -> Array:
    u = (2 * x / fwhm) ** 2
    gauss = np.sqrt(np.log(2) / np.pi) * np.exp(-np.log(2) * u)
    return np.asarray(2 / fwhm * (eta / np.pi / (1 + u) + (1 - eta) * gauss))


def pattern(phase: Phase, two_theta: Array, size: float) -> Array:
    y = np.zeros(len(two_theta))
    for (d, f2), (wavelength, share) in itertools.product(phase.reflections(1.08), CU_LINES):
        theta = np.arcsin(wavelength / (2 * d))
        lp = (1 + np.cos(2 * theta) ** 2) / (np.sin(theta) ** 2 * np.cos(theta))
        fwhm = np.hypot(0.07, np.degrees(0.9 * wavelength / (size * np.cos(theta))))
        y += share * f2 * lp * pseudo_voigt(two_theta - 2 * np.degrees(theta), fwhm)
    return y


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(136)
    two_theta = np.linspace(20, 88, 1701)
    rutile, anatase = (pattern(phase, two_theta, 320.0) for phase in titania())
    counts = rng.poisson(2e-3 * rutile + 1e-3 * anatase + 60 + 2500 / two_theta)
    return two_theta, counts, [240.0, 330.0, 420.0]


def run(two_theta: Array, counts: Array, sizes: list[float]) -> tuple[Array, Array, Array, float]:
    phases = titania()
    background = np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, counts.size), 3)
    w = 1 / np.sqrt(np.maximum(counts, 1))
    fits = []
    for size in sizes:
        profiles = [1e-3 * pattern(p, two_theta, size) for p in phases]
        design = np.column_stack([*profiles, background])
        coef, *_ = np.linalg.lstsq(design * w[:, None], counts * w, rcond=None)
        model = design @ coef
        rwp = np.linalg.norm(w * (counts - model)) / np.linalg.norm(w * counts)
        fits.append((rwp, size, coef, model))
    _, size, coef, model = min(fits, key=lambda fit: fit[0])
    weight = coef[:2] * [p.zmv() for p in phases]
    return weight / weight.sum(), model, np.array([fit[0] for fit in fits]), size
