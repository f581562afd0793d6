"""Filter an electrocardiogram, detect its beats and measure heart-rate variability."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def bandpass_taps(low: float, high: float, fs: float, n: int) -> Array:
    m = np.arange(n) - (n - 1) / 2
    ideal = 2 * high / fs * np.sinc(2 * high * m / fs) - 2 * low / fs * np.sinc(2 * low * m / fs)
    taps: Array = ideal * np.hamming(n)
    return taps


def notch(x: Array, freq: float, fs: float, q: float = 20.0) -> Array:
    """Biquad notch in transposed direct form II."""
    w0 = 2 * np.pi * freq / fs
    alpha = np.sin(w0) / (2 * q)
    b = np.array([1, -2 * np.cos(w0), 1]) / (1 + alpha)
    a = np.array([1 + alpha, -2 * np.cos(w0), 1 - alpha]) / (1 + alpha)
    y = np.empty_like(x)
    s1 = s2 = 0.0
    for n in range(len(x)):
        y[n] = b[0] * x[n] + s1
        s1 = b[1] * x[n] - a[1] * y[n] + s2
        s2 = b[2] * x[n] - a[2] * y[n]
    return y


def detect_beats(ecg: Array, fs: float) -> Array:
    """Pan-Tompkins detector with an adaptive threshold."""
    qrs = np.convolve(ecg, bandpass_taps(5, 18, fs, 101), mode="same")
    width = int(0.12 * fs)
    energy = np.convolve(np.gradient(qrs) ** 2, np.ones(width) / width, mode="same")
    peaks = np.where((energy[1:-1] > energy[:-2]) & (energy[1:-1] >= energy[2:]))[0] + 1
    signal, noise = energy[: int(2 * fs)].max(), np.median(energy)
    beats: list[int] = []
    for p in peaks[(peaks > fs / 2) & (peaks < len(ecg) - fs)]:
        if beats and p - beats[-1] < 0.25 * fs:
            continue
        if energy[p] > noise + 0.3 * (signal - noise):
            beats.append(p - width + np.argmax(ecg[p - width : p + width]))
            signal = 0.875 * signal + 0.125 * energy[p]
        else:
            noise = 0.875 * noise + 0.125 * energy[p]
    return np.array(beats)


def welch(x: Array, fs: float, size: int) -> tuple[Array, Array]:
    window = np.hanning(size)
    segments = np.array([x[i : i + size] for i in range(0, len(x) - size + 1, size // 2)])
    segments -= segments.mean(axis=1, keepdims=True)
    psd = np.mean(np.abs(np.fft.rfft(segments * window)) ** 2, axis=0) / (fs * np.sum(window**2))
    psd[1:-1] *= 2
    return np.fft.rfftfreq(size, 1 / fs), psd


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(20)
    fs = 250.0
    t = np.arange(0, 240, 1 / fs)
    rate = 1.15 + 0.06 * np.sin(2 * np.pi * 0.1 * t) + 0.05 * np.sin(2 * np.pi * 0.27 * t)
    phase = np.cumsum(rate) / fs % 1
    waves = [
        (0.3, 0.03, 0.15),
        (0.47, 0.01, -0.15),
        (0.5, 0.012, 1.1),
        (0.53, 0.01, -0.25),
        (0.78, 0.05, 0.3),
    ]
    ecg = rng.normal(0, 0.03, t.size) + 0.1 * np.sin(2 * np.pi * 50 * t) + 0.3 * np.sin(1.3 * t)
    for centre, width, height in waves:
        ecg += height * np.exp(-0.5 * ((phase - centre) / width) ** 2)
    return ecg, fs


def run(raw: Array, fs: float) -> tuple[Array, Array, Array, Array]:
    spectrum = np.fft.rfft(notch(raw, 50.0, fs))
    spectrum[np.fft.rfftfreq(raw.size, 1 / fs) < 0.51] = 0
    ecg = np.fft.irfft(spectrum, raw.size)

    beats = detect_beats(ecg, fs)
    cycles = ecg[beats[:, None] + np.arange(-int(0.25 * fs), int(0.45 * fs))]
    template = np.median(cycles, axis=0)
    quality = np.array([np.corrcoef(cycle, template)[0, 1] for cycle in cycles])

    rr = np.diff(beats) / fs * 1000
    when = beats[1:] / fs
    freq, psd = welch(np.interp(np.arange(when[0], when[-1], 0.25), when, rr), 4.0, 256)
    power = {}
    for name, (lo, hi) in {"lf": (0.04, 0.15), "hf": (0.15, 0.4)}.items():
        band = (freq >= lo) & (freq < hi)
        power[name] = np.trapezoid(psd[band], freq[band])
    rmssd = np.sqrt(np.mean(np.diff(rr) ** 2))
    summary = [60000 / rr.mean(), rr.std(ddof=1), rmssd, np.ptp(rr), power["lf"] / power["hf"]]
    return beats, template, quality, np.array(summary)
