"""Exact and Lindblad dynamics of a disordered quantum spin chain after a quench."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SX = np.array([[0, 1], [1, 0]], dtype=complex)
SY = np.array([[0, -1j], [1j, 0]])
SZ = np.array([[1, 0], [0, -1]], dtype=complex)


def embed(op: Array, site: int, n: int) -> Array:
    """Operator on the whole chain that acts as op from the given site on."""
    left = 2**site
    factors = [np.eye(left), op, np.eye(2**n // left // len(op))]
    return reduce(np.kron, factors)


def hamiltonian(fields: Array, anisotropy: float, drive: float) -> Array:
    n = len(fields)
    bond = (np.kron(SX, SX) + np.kron(SY, SY) + anisotropy * np.kron(SZ, SZ)) / 4
    H = np.zeros((2**n, 2**n), dtype=np.complex128)
    for i in range(n - 1):
        H += embed(bond, i, n)
    for i, h in enumerate(fields):
        H += embed((h * SZ + drive * SY) / 2, i, n)
    return H


def neel_state(n: int) -> Array:
    psi = np.zeros(2**n, dtype=complex)
    psi[sum(1 << i for i in range(0, n, 2))] = 1.0
    return psi


def entanglement_entropy(psi: Array, cut: int) -> float:
    p = np.linalg.svd(psi.reshape(2**cut, -1), compute_uv=False) ** 2
    p = p[p > 1e-15]
    return float(-np.sum(p * np.log(p)))


def lindblad(rho: Array, H: Array, jumps: list[Array]) -> Array:
    drho: Array = -1j * (H @ rho - rho @ H)
    for L in jumps:
        Ld = L.conj().T
        drho += L @ rho @ Ld - 0.5 * (Ld @ L @ rho + rho @ Ld @ L)
    return drho


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(9)
    return rng.uniform(-1.5, 1.5, 8), 0.8, 0.3, np.linspace(0.1, 20, 120), 0.05


def run(
    fields: Array, anisotropy: float, drive: float, times: Array, gamma: float
) -> tuple[Array, Array, Array, float, Array]:
    n = len(fields)
    energies, U = np.linalg.eigh(hamiltonian(fields, anisotropy, drive))
    gaps = np.diff(energies)
    ratio = np.mean(np.minimum(gaps[1:], gaps[:-1]) / np.maximum(gaps[1:], gaps[:-1]))

    psi0 = neel_state(n)
    states = (np.exp(-1j * np.outer(times, energies)) * (U.conj().T @ psi0)) @ U.T
    bits = (np.arange(2**n)[:, None] >> np.arange(n)[::-1]) & 1
    magnetisation = np.abs(states) ** 2 @ (0.5 - bits)
    entropy = np.array([entanglement_entropy(psi, n // 2) for psi in states])
    echo = np.array([abs(np.vdot(psi0, psi)) ** 2 for psi in states])

    # The first four sites on their own, with spontaneous decay.
    H = hamiltonian(fields[:4], anisotropy, drive)
    jumps = [np.sqrt(gamma) * embed((SX - 1j * SY) / 2, i, 4) for i in range(4)]
    rho = np.outer(neel_state(4), neel_state(4).conj())
    dt = 0.02
    purity = []
    for _ in range(150):
        rho = rho + dt * lindblad(rho + dt / 2 * lindblad(rho, H, jumps), H, jumps)
        purity.append(np.trace(rho @ rho).real)
    return magnetisation, entropy, echo, float(ratio), np.array(purity)
