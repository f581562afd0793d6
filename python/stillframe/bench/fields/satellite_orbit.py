"""Propagate a low Earth orbit with J2 and drag, and find its passes over a ground station."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MU = 398600.4418  # km^3/s^2
RE = 6378.137  # km
J2 = 1.08263e-3
OMEGA = 7.2921159e-5  # rad/s


class Elements(NamedTuple):
    a: float
    e: float
    inclination: float
    node: float
    perigee: float
    mean_anomaly: float


def rot_z(angle: float) -> Array:
    c, s = np.cos(angle), np.sin(angle)
    return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])


def rot_x(angle: float) -> Array:
    c, s = np.cos(angle), np.sin(angle)
    return np.array([[1, 0, 0], [0, c, -s], [0, s, c]])


def to_cartesian(el: Elements) -> Array:
    E = el.mean_anomaly
    for _ in range(30):
        step = (E - el.e * np.sin(E) - el.mean_anomaly) / (1 - el.e * np.cos(E))
        E -= step
        if abs(step) < 1e-13:
            break
    root = np.sqrt(1 - el.e**2)
    r = el.a * np.array([np.cos(E) - el.e, root * np.sin(E), 0])
    v = np.sqrt(MU * el.a) / np.linalg.norm(r) * np.array([-np.sin(E), root * np.cos(E), 0])
    R = rot_z(el.node) @ rot_x(el.inclination) @ rot_z(el.perigee)
    return np.concatenate([R @ r, R @ v])


def dynamics(state: Array, ballistic: float) -> Array:
    r, v = state[:3], state[3:]
    dist = np.linalg.norm(r)
    oblate = 1.5 * J2 * (RE / dist) ** 2 * (np.array([1, 1, 3]) - 5 * (r[2] / dist) ** 2)
    gravity = -MU * r / dist**3 * (1 + oblate)
    wind = v - np.cross([0, 0, OMEGA], r)
    density = 3.7e-12 * np.exp(-(dist - RE - 400) / 58.5)
    drag = -0.5e3 * ballistic * density * np.linalg.norm(wind) * wind
    return np.hstack((v, gravity + drag))


def rk4(f: Callable[[Array], Array], y0: Array, times: Array) -> Array:
    ys = [y0]
    for h in np.diff(times):
        y = ys[-1]
        k1 = f(y)
        k2 = f(y + h / 2 * k1)
        k3 = f(y + h / 2 * k2)
        k4 = f(y + h * k3)
        ys.append(y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.vstack(ys)


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(14)
    elements = Elements(RE + 520, 0.012, np.radians(63.0), *rng.uniform(0, 2 * np.pi, 3))
    return elements, 0.02, np.arange(0, 43200, 60.0), (48.1, 11.3)


def run(
    elements: Elements, ballistic: float, times: Array, station: tuple[float, float]
) -> tuple[Array, Array, Array, float]:
    states = rk4(lambda y: dynamics(y, ballistic), to_cartesian(elements), times)
    r, v = states[:, :3], states[:, 3:]
    h = np.cross(r, v)
    node = np.unwrap(np.arctan2(h[:, 0], -h[:, 1]))
    precession = np.degrees(np.polyfit(times / 86400, node, 1)[0])

    fixed = np.array([rot_z(-OMEGA * t) @ p for t, p in zip(times, r, strict=True)])
    latitude = np.arcsin(fixed[:, 2] / np.linalg.norm(fixed, axis=1))
    track = np.rad2deg([latitude, np.arctan2(fixed[:, 1], fixed[:, 0])]).T

    lat, lon = np.deg2rad(station)
    up = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    sight = fixed - RE * up
    elevation = np.degrees(np.arcsin(sight @ up / np.linalg.norm(sight, axis=1)))
    edges = np.diff((elevation > 5).astype(int), prepend=0, append=0)
    passes = [
        (times[i], times[j - 1], elevation[i:j].max())
        for i, j in zip(np.where(edges == 1)[0], np.where(edges == -1)[0], strict=True)
    ]
    return states, track, np.array(passes), precession
