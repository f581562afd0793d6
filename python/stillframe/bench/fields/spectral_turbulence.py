"""Pseudo-spectral solver for decaying barotropic turbulence on a beta plane."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Grid:
    def __init__(self, n: int) -> None:
        self.n = n
        self.kx, self.ky = np.meshgrid(np.fft.rfftfreq(n, 1 / n), np.fft.fftfreq(n, 1 / n))
        self.k2 = self.kx**2 + self.ky**2
        self.inv_k2 = np.divide(1.0, self.k2, out=np.zeros_like(self.k2), where=self.k2 > 0)
        self.dealias = (np.abs(self.kx) < n / 3) & (np.abs(self.ky) < n / 3)

    def velocity(self, w_hat: Array) -> tuple[Array, Array]:
        psi_hat = -w_hat * self.inv_k2
        return np.fft.irfft2(-1j * self.ky * psi_hat), np.fft.irfft2(1j * self.kx * psi_hat)

    def advection(self, w_hat: Array) -> Array:
        u, v = self.velocity(w_hat)
        wx = np.fft.irfft2(1j * self.kx * w_hat)
        wy = np.fft.irfft2(1j * self.ky * w_hat)
        tendency: Array = -np.fft.rfft2(u * wx + v * wy) * self.dealias
        return tendency

    def spectrum(self, w_hat: Array) -> Array:
        density = 0.5 * np.abs(w_hat) ** 2 * self.inv_k2 / self.n**4
        density[:, 1:-1] *= 2
        shell = np.rint(np.sqrt(self.k2)).astype(int)
        return np.bincount(shell.ravel(), weights=density.ravel())[1 : self.n // 3]


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(8)
    n = 128
    k2 = Grid(n).k2
    w = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((n, n))) * k2 * np.exp(-k2 / 40))
    return 4 * w / w.std(), 2e-3, 5.0, 0.01, 50


def run(
    w0: Array, nu: float, beta: float, dt: float, steps: int
) -> tuple[Array, Array, Array, Array]:
    grid = Grid(w0.shape[0])
    w_hat = np.fft.rfft2(w0) * grid.dealias

    # The integrating factor carries viscosity and Rossby waves exactly.
    E = np.exp(dt * (-nu * grid.k2 + 1j * beta * grid.kx * grid.inv_k2))
    energy = []
    for step in range(steps):
        a = grid.advection(w_hat)
        b = grid.advection(E * (w_hat + dt * a))
        w_hat = E * (w_hat + dt / 2 * a) + dt / 2 * b
        if step % 5 == 0:
            u, v = grid.velocity(w_hat)
            energy.append(0.5 * np.mean(u**2 + v**2))

    u, _ = grid.velocity(w_hat)
    return np.fft.irfft2(w_hat), u.mean(axis=1), grid.spectrum(w_hat), np.asarray(energy)
