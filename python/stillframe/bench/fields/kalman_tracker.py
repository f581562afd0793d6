"""Extended Kalman filter and RTS smoother for a target seen by a range-bearing radar."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

GATE = 13.8  # chi-squared with 2 degrees of freedom, 99.9%


class Tracker:
    """Constant-velocity model with state (x, y, vx, vy)."""

    def __init__(self, x0: Array, dt: float, q: float, sigma: Array) -> None:
        eye = np.eye(2)
        self.F = np.block([[eye, dt * eye], [np.zeros((2, 2)), eye]])
        self.Q = q * np.kron(np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]), eye)
        self.R = np.diag(sigma**2)
        self.x = x0
        self.P = np.diag([400.0, 400.0, 100.0, 100.0])
        self.loglik = 0.0

    def predict(self) -> None:
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z: Array) -> bool:
        px, py = self.x[:2]
        r = np.hypot(px, py)
        H = np.array([[px / r, py / r, 0, 0], [-py / r**2, px / r**2, 0, 0]])
        y = z - np.array([r, np.arctan2(py, px)])
        y[1] = (y[1] + np.pi) % (2 * np.pi) - np.pi
        S = H @ self.P @ H.T + self.R
        S_inv = np.linalg.inv(S)
        d2 = y @ S_inv @ y
        if d2 > GATE:
            return False
        K = self.P @ H.T @ S_inv
        A = np.eye(4) - K @ H
        self.x = self.x + K @ y
        self.P = A @ self.P @ A.T + K @ self.R @ K.T
        self.loglik -= 0.5 * (d2 + np.log(np.linalg.det(2 * np.pi * S)))
        return True


def smooth(means: list[Array], covs: list[Array], F: Array, Q: Array) -> tuple[Array, Array]:
    xs, Ps = np.array(means), np.array(covs)
    for k in reversed(range(len(xs) - 1)):
        predicted = F @ Ps[k] @ F.T + Q
        G = np.linalg.solve(predicted, F @ Ps[k]).T
        xs[k] += G @ (xs[k + 1] - F @ xs[k])
        Ps[k] += G @ (Ps[k + 1] - predicted) @ G.T
    return xs, Ps


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(3)
    n, dt = 1200, 0.5
    t = dt * np.arange(n)
    truth = np.column_stack([2000 * np.cos(t / 90), 1200 * np.sin(t / 90) + 150 * np.sin(t / 25)])
    sigma = np.array([8.0, 0.004])
    z = np.column_stack([np.hypot(*truth.T), np.arctan2(truth[:, 1], truth[:, 0])])
    z += sigma * rng.standard_normal((n, 2))
    z[5::53, 0] += 200.0
    z[1:][rng.random(n - 1) < 0.08] = np.nan
    return z, truth, dt, sigma


def run(z: Array, truth: Array, dt: float, sigma: Array) -> tuple[Array, Array, float, float, int]:
    r0, bearing0 = z[0]
    tracker = Tracker(np.array([r0 * np.cos(bearing0), r0 * np.sin(bearing0), 0, 0]), dt, 1, sigma)
    means, covs = [tracker.x], [tracker.P]
    rejected = 0
    for measurement in z[1:]:
        tracker.predict()
        if not np.isnan(measurement).any() and not tracker.update(measurement):
            rejected += 1
        means.append(tracker.x.copy())
        covs.append(tracker.P.copy())

    xs, Ps = smooth(means, covs, tracker.F, tracker.Q)
    spread = np.sqrt(np.trace(Ps[:, :2, :2], axis1=1, axis2=2))
    rmse = np.sqrt(np.mean(np.sum((xs[:, :2] - truth) ** 2, axis=1)))
    return xs, spread, rmse, tracker.loglik, rejected
