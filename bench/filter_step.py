"""Times a step of a Kalman filter on 4x4 matrices, beside the same step in C++ with Eigen."""

import ctypes
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stillframe as sf
from breaks import best_times

Array = NDArray[Any]
STEPS = 5000


def run(model: Array, readings: Array, inverts: bool) -> Array:
    f, h, q, r, k = model
    x, p = np.zeros(4), np.eye(4)
    for z in readings:
        x = f @ x
        p = f @ p @ f.T + q
        if inverts:
            k = p @ h.T @ np.linalg.inv(h @ p @ h.T + r)
        x = x + k @ (z - h @ x)
        a = np.eye(4) - k @ h
        p = a @ p @ a.T + k @ r @ k.T
    estimate: Array = x + p.diagonal()
    return estimate


def with_eigen(library: ctypes.CDLL, model: Array, readings: Array, inverts: bool) -> Array:
    estimate = np.empty(4)
    steps = ctypes.c_long(len(readings))
    library.Filter(model.ctypes, readings.ctypes, steps, inverts, estimate.ctypes)
    return estimate


def main() -> None:
    rng = np.random.default_rng(0)
    scales = np.array([0.9, 1, 0.01, 0.1, 0.3])[:, None, None]
    model = scales * (np.eye(4) + 0.02 * rng.standard_normal((5, 4, 4)))
    readings = rng.standard_normal((STEPS, 4))
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-DNDEBUG", "-shared", "-fPIC", "-I/usr/include/eigen3"]
        source = Path(__file__).with_suffix(".cc")
        subprocess.run(["clang++", *flags, source, "-o", f"{folder}/filter.so"], check=True)
        engines = [run, sf.to_static(run), partial(with_eigen, ctypes.CDLL(f"{folder}/filter.so"))]
    print(f"{'ns a step':18}{'NumPy':>8}{'Stillframe':>12}{'Eigen':>8}{'ratio':>8}")
    for title, inverts in (("fixed gain", False), ("with an inverse", True)):
        calls = [partial(engine, model, readings, inverts) for engine in engines]
        for call in calls[1:]:
            np.testing.assert_allclose(call(), calls[0](), 1e-9)
        plain, own, eigen = (1e9 * seconds / STEPS for seconds in best_times(calls, 9))
        print(f"{title:18}{plain:8.0f}{own:12.0f}{eigen:8.0f}{own / eigen:8.1f}")


if __name__ == "__main__":
    main()
