"""A bank of band-pass FIR filters in Q15 fixed point, with rounding and saturation."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]


def run(signal: Array, taps: Array) -> Array:
    windows = sliding_window_view(signal, taps.shape[1])
    sums = taps.astype(np.int32) @ windows.T.astype(np.int32)
    rounded: Array = np.clip((sums + (1 << 14)) >> 15, -32768, 32767)
    return rounded.astype(np.int16)


def inputs() -> tuple[Any, ...]:
    """A second of a chirp at 16 kHz, and eight bands of 33 taps."""
    time = np.arange(16_000) / 16_000
    signal = np.rint(32_000 * np.sin(2 * np.pi * 4_000 * time**2)).astype(np.int16)
    edges = np.linspace(0, 1, 9)[:, None]
    bands = np.diff(edges * np.sinc(edges * np.arange(-16, 17)), axis=0) * np.hamming(33)
    return signal, np.rint(32_767 * bands).astype(np.int16)
