"""An image pipeline: a binomial blur, Sobel's gradients and a threshold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def blur(image: Array) -> Array:
    wide = image.astype(np.int32)
    rows = wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:]
    blurred: Array = (rows[:-2] + 2 * rows[1:-1] + rows[2:] + 8) >> 4
    return blurred.astype(np.uint8)


def run(image: Array, threshold: int) -> Array:
    smooth = blur(image).astype(np.int32)
    across = smooth[:, 2:] - smooth[:, :-2]
    down = smooth[2:] - smooth[:-2]
    gx = across[:-2] + 2 * across[1:-1] + across[2:]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return np.where(np.abs(gx) + np.abs(gy) > threshold, 255, 0).astype(np.uint8)


def inputs() -> tuple[Any, ...]:
    y, x = np.mgrid[:480, :640]
    rings = np.sin(np.hypot(y - 200, x - 300) / 9) > 0
    noise = np.random.default_rng(0).normal(0, 12, y.shape)
    return np.clip(70 + 110 * rings + noise, 0, 255).astype(np.uint8), 150
