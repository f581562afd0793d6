"""A quantised convolutional classifier for scikit-learn's handwritten digits.

The two convolutions have random weights, and the last layer is fitted by ridge regression.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stillframe._support.extras import require

Array = NDArray[Any]


def convolve(images: Array, weights: Array, bias: Array) -> Array:
    windows = sliding_window_view(images, (3, 3), axis=(1, 2))
    sums: Array = np.einsum("nhwcij,ijco->nhwo", windows.astype(np.int32), weights.astype(np.int32))
    return sums + bias


def requantise(sums: Array, multiplier: Array) -> Array:
    """The clipping is also the ReLU."""
    scaled: Array = np.clip((sums * multiplier + (1 << 19)) >> 20, 0, 255)
    return scaled.astype(np.uint8)


def pool(images: Array) -> Array:
    rows = np.maximum(images[:, ::2], images[:, 1::2])
    pooled: Array = np.maximum(rows[:, :, ::2], rows[:, :, 1::2])
    return pooled


def features(images: Array, first: tuple[Array, ...], second: tuple[Array, ...]) -> Array:
    hidden = images[..., None]
    for weights, bias, multiplier in (first, second):
        hidden = requantise(convolve(hidden, weights, bias), multiplier)
    pooled = pool(hidden)
    return pooled.reshape(len(images), -1)


def run(
    images: Array, first: tuple[Array, ...], second: tuple[Array, ...], last: tuple[Array, ...]
) -> Array:
    weights, bias = last
    scores = features(images, first, second).astype(np.int32) @ weights.astype(np.int32) + bias
    labels: Array = np.argmax(scores, axis=1)
    return labels


def load() -> tuple[Array, Array]:
    """The images, with 17 grey levels, and their labels."""
    data = require("sklearn.datasets", "the digits example", "scikit-learn").load_digits()
    return data.images.astype(np.uint8), data.target


def train(images: Array, labels: Array) -> tuple[tuple[Array, ...], ...]:
    rng = np.random.default_rng(0)
    layers = []
    hidden = images[..., None]
    for channels in (1, 32):
        weights = rng.integers(-127, 128, (3, 3, channels, 32), np.int8)
        sums = convolve(hidden, weights, np.zeros(32, np.int32))
        bias = -np.median(sums, axis=(0, 1, 2)).astype(np.int32)
        multiplier = ((255 << 20) // np.abs(sums + bias).max(axis=(0, 1, 2))).astype(np.int32)
        layers.append((weights, bias, multiplier))
        hidden = requantise(sums + bias, multiplier)
    found = features(images, *layers).astype(np.float64)
    centred = found - found.mean(axis=0)
    fitted = np.linalg.solve(
        centred.T @ centred + 1e4 * np.eye(found.shape[1]), centred.T @ np.eye(10)[labels]
    )
    weights = np.rint(fitted * (127 / np.abs(fitted).max())).astype(np.int8)
    return *layers, (weights, -np.rint(found.mean(axis=0) @ weights).astype(np.int32))


def inputs() -> tuple[Any, ...]:
    """It is trained on every other image, and given the rest."""
    images, labels = load()
    return images[1::2].copy(), *train(images[::2], labels[::2])
