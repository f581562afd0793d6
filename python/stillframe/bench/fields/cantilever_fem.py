"""Plane-stress finite elements for a tapered cantilever, with bilinear quadrilaterals."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
GAUSS = (-1 / np.sqrt(3), 1 / np.sqrt(3))


def mesh(nx: int, ny: int, length: float, depth: float) -> tuple[Array, Array]:
    s, t = np.meshgrid(np.linspace(0, 1, nx + 1), np.linspace(-0.5, 0.5, ny + 1), indexing="ij")
    nodes = np.c_[length * s.ravel(), (depth * t * (1 - 0.5 * s)).ravel()]
    ids = np.arange(len(nodes)).reshape(nx + 1, ny + 1)
    quads = np.stack([ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:], ids[:-1, 1:]], axis=-1)
    return nodes, quads.reshape(-1, 4)


def strain_matrix(coords: Array, xi: float, eta: float) -> tuple[Array, float]:
    a, b = CORNERS.T
    dN = 0.25 * np.vstack([a * (1 + b * eta), b * (1 + a * xi)])
    J = dN @ coords
    grad = np.linalg.solve(J, dN)
    B = np.zeros((3, 8))
    B[0, 0::2] = grad[0]
    B[1, 1::2] = grad[1]
    B[2, 0::2] = grad[1]
    B[2, 1::2] = grad[0]
    return B, np.linalg.det(J)


def element_stiffness(coords: Array, D: Array) -> Array:
    ke = np.zeros((8, 8))
    for xi, eta in product(GAUSS, repeat=2):
        B, det = strain_matrix(coords, xi, eta)
        ke += B.T @ D @ B * det
    return ke


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(10)
    nodes, quads = mesh(30, 12, 1.5, 1.0)
    young = 70e9 * rng.lognormal(0, 0.1, len(quads))
    return nodes, quads, young, 0.33, -1e6


def run(
    nodes: Array, quads: Array, young: Array, poisson: float, load: float
) -> tuple[Array, Array, Array, float]:
    D = np.array([[1, poisson, 0], [poisson, 1, 0], [0, 0, (1 - poisson) / 2]]) / (1 - poisson**2)
    ndof = 2 * len(nodes)
    dofs = np.repeat(2 * quads, 2, axis=1) + np.tile([0, 1], 4)
    K = np.zeros((ndof, ndof))
    for quad, dof, modulus in zip(quads, dofs, young, strict=True):
        K[np.ix_(dof, dof)] += element_stiffness(nodes[quad], modulus * D)

    root = np.where(np.isclose(nodes[:, 0], 0))[0]
    tip = np.where(np.isclose(nodes[:, 0], nodes[:, 0].max()))[0]
    fixed = np.concatenate([2 * root, 2 * root + 1])
    free = np.setdiff1d(np.arange(ndof), fixed)
    f = np.zeros(ndof)
    f[2 * tip + 1] = load / len(tip)
    u = np.zeros(ndof)
    u[free] = np.linalg.solve(K[free][:, free], f[free])

    B = np.array([strain_matrix(nodes[quad], 0.0, 0.0)[0] for quad in quads])
    sx, sy, txy = np.einsum("e,ij,ejk,ek->ie", young, D, B, u[dofs])
    mises = np.sqrt(sx**2 - sx * sy + sy**2 + 3 * txy**2)
    nodal = np.bincount(quads.ravel(), np.repeat(mises, 4)) / np.bincount(quads.ravel())
    return u.reshape(-1, 2), nodal, K[fixed] @ u, float(0.5 * f @ u)
