"""Gain calibration, gridding and Hogbom CLEAN for a small radio interferometer."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ARCSEC = np.pi / 180 / 3600
NPIX = 128
CELL = 4 * ARCSEC


def baselines(n: int) -> tuple[Array, Array]:
    first, second = np.array(list(combinations(range(n), 2))).T
    return first, second


def uv_tracks(xyz: Array, hour_angles: Array, dec: float) -> Array:
    """Projected baselines in wavelengths, shaped (time, baseline, 2)."""
    p, q = baselines(len(xyz))
    sh, ch = np.sin(hour_angles), np.cos(hour_angles)
    rotation = np.array(
        [[sh, ch, 0 * sh], [-np.sin(dec) * ch, np.sin(dec) * sh, np.full_like(sh, np.cos(dec))]]
    )
    return np.asarray(np.einsum("ijt,bj->tbi", rotation, xyz[p] - xyz[q]))


def solve_gains(vis: Array, n: int, flux: float, iterations: int = 24) -> Array:
    """StEFCal on a point source at the phase centre."""
    observed = np.zeros((n, n), complex)
    observed[baselines(n)] = vis
    observed += observed.conj().T
    model = flux * (1 - np.eye(n))
    g = np.ones(n, complex)
    for i in range(iterations):
        z = model * g.conj()
        new = (observed * z.conj()).sum(axis=1) / (abs(z) ** 2).sum(axis=1)
        g = (g + new) / 2 if i % 2 else new
    return np.asarray(g * np.exp(-1j * np.angle(g[0])))


def to_image(grid: Array) -> Array:
    return np.fft.fftshift(np.fft.ifft2(grid)).real


def dirty_maps(uv: Array, vis: Array, robust: float) -> tuple[Array, Array]:
    iu, iv = np.rint(np.vstack([uv, -uv]) * NPIX * CELL).astype(int).T % NPIX
    grid, hits = np.zeros((NPIX, NPIX), complex), np.zeros((NPIX, NPIX))
    np.add.at(grid, (iv, iu), np.concatenate([vis, vis.conj()]))
    np.add.at(hits, (iv, iu), 1)
    briggs = 1 / (1 + hits * (5 * 10**-robust) ** 2 * hits.sum() / np.sum(hits**2))
    beam = to_image(hits * briggs)
    return to_image(grid * briggs) / beam.max(), beam / beam.max()


def clean(
    dirty: Array, beam: Array, threshold: float, gain: float = 0.08, niter: int = 800
) -> tuple[Array, Array]:
    residual, model = dirty.copy(), np.zeros_like(dirty)
    for _ in range(niter):
        y, x = np.unravel_index(np.abs(residual).argmax(), residual.shape)
        if abs(residual[y, x]) < threshold:
            break
        flux = gain * residual[y, x]
        model[y, x] += flux
        residual -= flux * np.roll(beam, (y - NPIX // 2, x - NPIX // 2), axis=(0, 1))
    return model, residual


def restore(model: Array, residual: Array, fwhm: float = 3.0) -> Array:
    y, x = np.ogrid[:NPIX, :NPIX]
    kernel = np.exp(-4 * np.log(2) * ((x - NPIX // 2) ** 2 + (y - NPIX // 2) ** 2) / fwhm**2)
    return np.asarray(to_image(np.fft.fft2(model) * np.fft.fft2(kernel)) + residual)


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(1420)
    n, scans = 14, 72
    xyz = rng.uniform(-1, 1, (n, 3)) * [7000, 8000, 4000]
    hour_angles, dec = np.radians(np.linspace(-75, 75, scans)), np.radians(52)
    uv = uv_tracks(xyz, hour_angles, dec)
    sky = np.exp(-2j * np.pi * uv @ rng.uniform(-30, 30, (2, 6)) * CELL) @ rng.uniform(0.2, 2, 6)
    g = rng.normal(1, 0.1, n) * np.exp(1j * rng.normal(0, 0.1, (scans, n)).cumsum(axis=0))
    p, q = baselines(n)
    noise = rng.normal(0, 0.15, (2, *sky.shape)) + 1j * rng.normal(0, 0.15, (2, *sky.shape))
    corrupt = g[:, p] * g[:, q].conj()
    return xyz, hour_angles, dec, corrupt * sky + noise[0], corrupt * 8.0 + noise[1], 8.0


def run(
    xyz: Array, hour_angles: Array, dec: float, target: Array, calibrator: Array, cal_flux: float
) -> tuple[Array, Array, float, float, int]:
    p, q = baselines(len(xyz))
    gains = np.array([solve_gains(scan, len(xyz), cal_flux) for scan in calibrator])
    corrected = target / (gains[:, p] * gains[:, q].conj())
    uv = uv_tracks(xyz, hour_angles, float(dec)).reshape(-1, 2)
    dirty, beam = dirty_maps(uv, corrected.ravel(), robust=0.5)
    model, residual = clean(dirty, beam, threshold=0.02)
    image = restore(model, residual)
    rms = 1.4826 * np.median(np.abs(residual - np.median(residual)))
    peaks = image.reshape(16, 8, 16, 8).max(axis=(1, 3))
    return peaks, abs(gains).mean(axis=0), model.sum(), float(rms), int(np.count_nonzero(model))
