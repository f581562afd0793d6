"""Electrostatic particle-in-cell simulation of the two-stream instability."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def cloud_in_cell(x: Array, dx: float, cells: int) -> tuple[Array, Array, Array]:
    s = x / dx
    left = np.floor(s).astype(np.int64)
    return left % cells, (left + 1) % cells, s - left


def electric_field(x: Array, length: float, cells: int) -> tuple[Array, Array]:
    """Field on the grid and at the electrons, against a uniform ion background."""
    dx = length / cells
    left, right, frac = cloud_in_cell(x, dx, cells)
    density = np.bincount(left, weights=1 - frac, minlength=cells) + np.bincount(
        right, weights=frac, minlength=cells
    )
    rho_k = np.fft.fft(1 - density * cells / x.size)
    k = 2 * np.pi * np.fft.fftfreq(cells, d=dx)
    phi_k = np.zeros_like(rho_k)
    phi_k[1:] = rho_k[1:] / (k[1:] * np.sinc(k[1:] * dx / (2 * np.pi))) ** 2
    phi = np.real(np.fft.ifft(phi_k))
    E = (np.roll(phi, 1) - np.roll(phi, -1)) / (2 * dx)
    return E, E[left] * (1 - frac) + E[right] * frac


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(15)
    n, length = 60_000, 20 * np.pi
    x = np.linspace(0, length, n, endpoint=False)
    x = (x + 0.05 * np.sin(6 * np.pi * x / length) + rng.normal(0, 0.02, n)) % length
    v = rng.normal(2.0, 0.3, n)
    v[1::2] *= -1
    return x, v, length, 256, 0.15, 90


def run(
    x: Array, v: Array, length: float, cells: int, dt: float, steps: int
) -> tuple[Array, Array, Array, float]:
    _, felt = electric_field(x, length, cells)
    v = v + 0.5 * dt * felt
    fields = np.empty((steps, cells))
    kinetic = np.empty(steps)
    for n in range(steps):
        fields[n], felt = electric_field(x, length, cells)
        v_new = v - dt * felt
        kinetic[n] = 0.5 * np.mean(v * v_new)
        v = v_new
        x = np.mod(x + dt * v, length)

    potential = 0.5 * np.square(fields).mean(axis=1)
    modes = np.abs(np.fft.rfft(fields, axis=1))[:, 1:9] / cells
    t = dt * np.arange(steps)
    linear = (t > 6.1) & (t < 11.9)
    growth, _ = np.polyfit(t[linear], np.log(modes[linear, modes[-1].argmax()]), 1)
    phase_space, _, _ = np.histogram2d(x, v, bins=(48, 32), range=[[0, length], [-6, 6]])
    return np.column_stack([kinetic, potential]), modes, phase_space, growth
