"""Track the pitch and formants of spoken vowels, and match a word against recorded examples."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]

FS = 8000
FRAME, HOP = 256, 80
VOWELS = {
    "a": (730, 1090, 2440),
    "e": (530, 1840, 2480),
    "i": (290, 2250, 3000),
    "o": (570, 840, 2410),
    "u": (320, 870, 2240),
}


def frames(x: Array) -> Iterator[Array]:
    for start in range(0, len(x) - FRAME + 1, HOP):
        chunk = x[start : start + FRAME]
        yield chunk - chunk.mean()


def emphasise(x: Array) -> Array:
    return np.append(x[0], x[1:] - 0.95 * x[:-1])


def levinson(r: Array) -> Array:
    a, error = np.ones(1), r[0]
    for m in range(1, len(r)):
        k = -np.dot(a, r[m:0:-1]) / error
        a = np.append(a, 0.0)
        a = a + k * a[::-1]
        error *= 1 - k * k
    return a


def formants(frame: Array, order: int = 8) -> list[float]:
    x = emphasise(frame) * np.hamming(FRAME)
    r = np.correlate(x, x, "full")[FRAME - 1 : FRAME + order]
    poles = [z for z in np.roots(levinson(r)) if z.imag > 0.05]
    found = sorted(
        float(np.angle(z)) * FS / (2 * np.pi) for z in poles if -np.log(abs(z)) * FS / np.pi < 450
    )
    return [*found, 0.0, 0.0, 0.0][:3]


def pitch(frame: Array, longest: int = 100) -> float:
    """YIN estimate in Hz, or zero for an unvoiced frame."""
    shifted = sliding_window_view(frame, FRAME - longest)
    d = ((shifted[1:] - shifted[0]) ** 2).sum(axis=1)
    d *= np.arange(1, longest + 1) / d.cumsum()
    dips = (k for k in range(25, longest - 1) if d[k] < 0.3 and d[k] <= d[k + 1])
    k = next(dips, None)
    if k is None:
        return 0.0
    left, centre, right = d[k - 1 : k + 2]
    return float(FS / (k + 1 + 0.5 * (left - right) / (left - 2 * centre + right)))


def mfcc(x: Array, bands: int = 20, keep: int = 10) -> Array:
    mel = np.linspace(100, 2595 * np.log10(1 + FS / 1400), bands + 2)
    edges = 700 * (10 ** (mel / 2595) - 1)
    freq = np.fft.rfftfreq(FRAME, 1 / FS)
    bank = np.array([np.interp(freq, edges[b : b + 3], [0, 1, 0]) for b in range(bands)])
    power = np.abs(np.fft.rfft(np.array(list(frames(emphasise(x)))) * np.hanning(FRAME))) ** 2
    dct = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(1, keep + 1)))
    cepstra: Array = np.log(power @ bank.T + 1e-8) @ dct
    return cepstra


def warp_distance(a: Array, b: Array) -> float:
    """Dynamic time warping in which each frame of `a` advances `b` by 0, 1 or 2."""
    cost = np.linalg.norm(a[:, None] - b[None], axis=-1)
    best = np.full(len(b) + 2, np.inf)
    best[2] = cost[0, 0]
    for row in cost[1:]:
        best[2:] = row + np.minimum.reduce([best[2:], best[1:-1], best[:-2]])
    return float(best[-1] / len(a))


def speak(word: str, f0: float, rng: np.random.Generator) -> Array:
    pieces = []
    for vowel in word:
        n = int(FS * rng.uniform(0.14, 0.22))
        cycles = np.cumsum(f0 * np.linspace(1.06, 0.94, n)) / FS
        source = np.convolve(np.diff(np.floor(cycles), prepend=0), 0.9 ** np.arange(40))
        t = np.arange(160) / FS
        rings = [np.exp(-280 * t) * np.sin(2 * np.pi * f * t) for f in VOWELS[vowel]]
        voiced = reduce(np.convolve, rings, source)[:n]
        pieces.append(voiced / voiced.std() * np.hanning(n) ** 0.3)
    x: Array = np.concatenate(pieces)
    x += rng.normal(0, 0.004, len(x))
    return x


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(36)
    words = ["aiueoa", "aioeua", "ouieai", "eaouie", "iaeuoi", "uoaieu"]
    examples = {word: speak(word, rng.uniform(105, 150), rng) for word in words}
    return speak("aioeua", 122.0, rng), examples


def run(signal: Array, examples: dict[str, Array]) -> tuple[Array, Array, Array, int]:
    track = np.array([[pitch(frame), *formants(frame)] for frame in frames(signal)])
    padded = np.pad(track, ((2, 2), (0, 0)), mode="edge")
    track = np.median(sliding_window_view(padded, 5, axis=0), axis=-1)

    voiced = track[(track > 0).all(axis=1)]
    targets = np.log(list(VOWELS.values()))
    nearest = np.abs(np.log(voiced[:, None, 1:]) - targets).sum(axis=2).argmin(axis=1)
    vowel_space = np.array([voiced[nearest == v].mean(axis=0) for v in np.unique(nearest)])

    heard = mfcc(signal)
    scores = [warp_distance(heard, mfcc(example)) for example in examples.values()]
    return track, vowel_space, np.array(scores), scores.index(min(scores))
