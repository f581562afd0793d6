"""Multiplicative Kalman filter for aircraft attitude and gyro bias."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

REFERENCE = {"gravity": np.array([0.0, 0.0, 1.0]), "field": np.array([0.42, 0.02, 0.907])}
SIGMA = {"gravity": 0.03, "field": 0.015}


def skew(v: Array) -> Array:
    x, y, z = v
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


@dataclass(frozen=True)
class Quaternion:
    w: float
    v: Array

    @classmethod
    def from_rotvec(cls, phi: Array) -> Quaternion:
        angle = float(np.linalg.norm(phi))
        if angle < 1e-12:
            return cls(1.0, phi / 2)
        return cls(math.cos(angle / 2), math.sin(angle / 2) * phi / angle)

    def __mul__(self, other: Quaternion) -> Quaternion:
        w = self.w * other.w - self.v @ other.v
        v = self.w * other.v + other.w * self.v + np.cross(self.v, other.v)
        norm = math.sqrt(w**2 + v @ v)
        return Quaternion(float(w / norm), v / norm)

    def matrix(self) -> Array:
        """Rotation from body axes to north-east-down."""
        s = skew(self.v)
        return np.asarray(np.eye(3) + 2 * self.w * s + 2 * s @ s)

    def euler(self) -> tuple[float, float, float]:
        r = self.matrix()
        return math.atan2(r[2, 1], r[2, 2]), -math.asin(r[2, 0]), math.atan2(r[1, 0], r[0, 0])


class Filter:
    def __init__(self, gyro_noise: float = 2e-3, bias_walk: float = 1e-4) -> None:
        self.q = Quaternion.from_rotvec(np.zeros(3))
        self.bias = np.zeros(3)
        self.P: Array = np.diag([0.3**2] * 3 + [0.03**2] * 3)
        self.Q = np.diag(np.repeat([gyro_noise**2, bias_walk**2], 3))

    def predict(self, gyro: Array, dt: float) -> None:
        turn = Quaternion.from_rotvec((gyro - self.bias) * dt)
        self.q *= turn
        F = np.block([[turn.matrix().T, -dt * np.eye(3)], [np.zeros((3, 3)), np.eye(3)]])
        self.P = F @ self.P @ F.T + self.Q * dt

    def update(self, sensor: str, measured: Array, gate: float = 16.3) -> float | None:
        predicted = self.q.matrix().T @ REFERENCE[sensor]
        H = np.hstack([skew(predicted), np.zeros((3, 3))])
        R = SIGMA[sensor] ** 2 * np.eye(3)
        S = H @ self.P @ H.T + R
        innovation = measured - predicted
        nis = float(innovation @ np.linalg.solve(S, innovation))
        if nis > gate:
            return None
        K = np.linalg.solve(S, H @ self.P).T
        tilt, bias = np.split(K @ innovation, 2)
        self.q *= Quaternion.from_rotvec(tilt)
        self.bias += bias
        A = np.eye(6) - K @ H
        self.P = A @ self.P @ A.T + K @ R @ K.T
        return nis


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(320)
    dt, n = 0.04, 300
    t = dt * np.arange(n)
    rates = np.column_stack([0.3 * np.cos(0.7 * t), 0.08 * np.sin(0.4 * t), np.full(n, 0.06)])
    q = Quaternion.from_rotvec(np.array([0.05, 0.08, 0.12]))
    fixes: dict[int, dict[str, Array]] = {}
    for i, omega in enumerate(rates):
        q *= Quaternion.from_rotvec(omega * dt)
        for sensor, every in (("gravity", 2), ("field", 5)):
            if i % every == 0:
                noise = rng.normal(0, SIGMA[sensor] * (12 if i % 70 == 60 else 1), 3)
                fixes.setdefault(i, {})[sensor] = q.matrix().T @ REFERENCE[sensor] + noise
    return rates + rng.normal([0.012, -0.02, 0.008], 0.01, (n, 3)), fixes, dt


def run(
    gyro: Array, fixes: dict[int, dict[str, Array]], dt: float
) -> tuple[Array, Array, Array, float, int]:
    ekf = Filter()
    track, scores = [], []
    rejected = 0
    for i, omega in enumerate(gyro):
        ekf.predict(omega, dt)
        for sensor, measured in fixes.get(i, {}).items():
            if (nis := ekf.update(sensor, measured)) is None:
                rejected += 1
            else:
                scores.append(nis)
        track.append(ekf.q.euler())
    angles = np.degrees(np.unwrap(track, axis=0))
    return angles[::10], ekf.bias, np.sqrt(np.diag(ekf.P)), float(np.mean(scores)), rejected
