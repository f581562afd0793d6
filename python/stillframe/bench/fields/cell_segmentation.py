"""Segment and measure nuclei in a fluorescence micrograph."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def gaussian_blur(image: Array, sigma: float) -> Array:
    radius = int(3 * sigma + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    kernel /= kernel.sum()
    out = np.pad(image, radius, mode="reflect")
    for axis in (0, 1):
        out = np.apply_along_axis(np.convolve, axis, out, kernel, mode="valid")
    return out


def windows(image: Array, size: int = 3) -> Array:
    padded = np.pad(image, size // 2, mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size))


def otsu_threshold(image: Array) -> float:
    counts, edges = np.histogram(image, bins=128)
    centres = (edges[:-1] + edges[1:]) / 2
    p = counts / counts.sum()
    weight, mean = np.cumsum(p)[:-1], np.cumsum(p * centres)
    between = (mean[-1] * weight - mean[:-1]) ** 2 / (weight * (1 - weight))
    return float(centres[np.argmax(between)])


def label(mask: Array) -> tuple[Array, int]:
    """Four-connected components, by flood fill."""
    height, width = mask.shape
    labels = np.zeros(mask.shape, dtype=np.int32)
    count = 0
    for row, col in np.argwhere(mask):
        if labels[row, col]:
            continue
        count += 1
        labels[row, col] = count
        queue = deque([(row, col)])
        while queue:
            r, c = queue.popleft()
            for y, x in ((r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)):
                if 0 <= y < height and 0 <= x < width and mask[y, x] and not labels[y, x]:
                    labels[y, x] = count
                    queue.append((y, x))
    return labels, count


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(11)
    n = 320
    y, x = np.mgrid[:n, :n]
    light = 60 + 0.15 * x + 0.05 * y
    for cy, cx in rng.uniform(0, n, (55, 2)):
        a, b = rng.uniform(5, 11, 2)
        light[((x - cx) / a) ** 2 + ((y - cy) / b) ** 2 < 1] += rng.uniform(90, 130)
    image = rng.poisson(light).astype(np.uint16)
    image[rng.random((n, n)) < 0.002] = 4095
    return image, 1.5, 40


def run(image: Array, sigma: float, min_area: int) -> tuple[Array, Array, float]:
    clean = np.median(windows(image.astype(float)), axis=(2, 3))
    smooth = gaussian_blur(clean, sigma)

    # Fit a plane to the darker pixels to remove uneven illumination.
    y, x = np.mgrid[: image.shape[0], : image.shape[1]]
    dark = smooth < np.percentile(smooth, 75)
    design = np.column_stack([np.ones(dark.sum()), x[dark], y[dark]])
    c, *_ = np.linalg.lstsq(design, smooth[dark], rcond=None)
    flat = smooth - (c[0] + c[1] * x + c[2] * y)

    threshold = otsu_threshold(flat)
    eroded = windows(flat > threshold).min(axis=(2, 3))
    labels, count = label(windows(eroded).max(axis=(2, 3)))
    border = np.unique(np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    labels[np.isin(labels, border)] = 0

    table = []
    for k in range(1, count + 1):
        rows, cols = np.nonzero(labels == k)
        if rows.size < min_area:
            labels[rows, cols] = 0
            continue
        minor, major = 4 * np.sqrt(np.linalg.eigvalsh(np.cov(rows, cols)))
        table.append([rows.size, rows.mean(), cols.mean(), major, minor, flat[rows, cols].mean()])
    return labels, np.array(table), threshold
