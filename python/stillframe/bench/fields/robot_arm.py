"""Track a weld seam with a six-joint arm and work out the joint torques that it needs."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

GRAVITY = np.array([0, 0, -9.81])


@dataclass
class Link:
    d: float
    a: float
    alpha: float
    mass: float

    def transform(self, theta: float) -> Array:
        """Denavit-Hartenberg matrix."""
        ct, st = np.cos(theta), np.sin(theta)
        ca, sa = np.cos(self.alpha), np.sin(self.alpha)
        return np.array(
            [
                [ct, -st * ca, st * sa, self.a * ct],
                [st, ct * ca, -ct * sa, self.a * st],
                [0, sa, ca, self.d],
                [0, 0, 0, 1],
            ]
        )


def skew(v: Array) -> Array:
    x, y, z = v
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def rodrigues(axis: Array, angle: float) -> Array:
    K = skew(axis / np.linalg.norm(axis))
    R: Array = np.eye(3) + np.sin(angle) * K + (1 - np.cos(angle)) * K @ K
    return R


def pose_error(goal: Array, pose: Array) -> Array:
    R = goal[:3, :3] @ pose[:3, :3].T
    spin = (R - R.T)[[2, 0, 1], [1, 2, 0]] / 2
    return np.concatenate([goal[:3, 3] - pose[:3, 3], spin])


class Arm:
    def __init__(self, table: Array) -> None:
        self.links = [Link(*row) for row in table]

    def frames(self, q: Array) -> list[Array]:
        steps = (link.transform(angle) for link, angle in zip(self.links, q, strict=True))
        return list(accumulate(steps, lambda A, B: A @ B, initial=np.eye(4)))

    @staticmethod
    def jacobian(frames: list[Array]) -> Array:
        joints = np.stack(frames[:-1])
        axes, origins = joints[:, :3, 2], joints[:, :3, 3]
        return np.vstack([np.cross(axes, frames[-1][:3, 3] - origins).T, axes.T])

    def reach(self, goal: Array, q: Array, damping: float = 1e-3) -> Array:
        for _ in range(25):
            frames = self.frames(q)
            error = pose_error(goal, frames[-1])
            if np.abs(error).max() < 1e-8:
                return q
            J = self.jacobian(frames)
            step = J.T @ np.linalg.solve(J @ J.T + damping**2 * np.eye(6), error)
            q = q + step / max(1.0, float(np.linalg.norm(step)) / 0.4)
        raise ValueError("the pose is out of reach")

    def torques(self, q: Array, qd: Array, qdd: Array) -> Array:
        """Recursive Newton-Euler in the base frame, with a point mass in each link."""
        frames = self.frames(q)
        w, dw, acc = np.zeros(3), np.zeros(3), -GRAVITY
        loads = []
        for i, link in enumerate(self.links):
            z, r = frames[i][:3, 2], frames[i + 1][:3, 3] - frames[i][:3, 3]
            dw = dw + qdd[i] * z + qd[i] * skew(w) @ z
            w = w + qd[i] * z
            swing = np.cross(dw, r) + w * w.dot(r) - r * w.dot(w)
            loads.append((z, r, link.mass * (acc + swing / 2)))
            acc = acc + swing
        force, moment = np.zeros(3), np.zeros(3)
        tau: list[float] = []
        for z, r, f in reversed(loads):
            moment += np.cross(r, force + f / 2)
            force += f
            tau.insert(0, moment @ z)
        total: Array = np.array(tau) + 0.8 * qd + 0.5 * np.tanh(qd / 0.05)  # with friction
        return total


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(33)
    table = np.column_stack(
        [
            [0.16, 0, 0, 0.13, 0.1, 0.1],
            [0, -0.43, -0.39, 0, 0, 0],
            np.radians([90, 0, 0, 90, -90, 0]),
            [3.8, 8.1, 2.8, 1.4, 1.3, 2.4],
        ]
    )
    table[:, :3] += rng.normal(0, 5e-4, (6, 3))
    home = np.array([0.3, -1.2, 1.5, -1.8, -1.5, 0.2])
    return table, home, np.linspace(0, 6, 60)


def run(table: Array, home: Array, times: Array) -> tuple[Array, Array, Array, float]:
    arm = Arm(table)
    start = arm.frames(home)[-1]
    u = times / times[-1]
    path = [home]
    for phi in 2 * np.pi * (10 * u**3 - 15 * u**4 + 6 * u**5)[1:]:
        goal = start.copy()
        goal[:3, 3] += 0.11 * np.array([1 - np.cos(phi), np.sin(phi), 0.3 * np.sin(phi) ** 2])
        tangent = np.array([np.sin(phi), np.cos(phi), 0])
        goal[:3, :3] = rodrigues(tangent, 0.3 * np.sin(phi / 2)) @ start[:3, :3]
        path.append(arm.reach(goal, path[-1]))

    q = np.array(path)
    qd = np.gradient(q, times, axis=0)
    qdd = np.gradient(qd, times, axis=0)
    tau = np.array([arm.torques(*state) for state in zip(q, qd, qdd, strict=True)])
    sigma = np.linalg.svd([arm.jacobian(arm.frames(row)) for row in q], compute_uv=False)
    work = np.trapezoid(np.abs(tau * qd).sum(axis=1), times)
    return q, tau, sigma[:, -1] / sigma[:, 0], float(work)
