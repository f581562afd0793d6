"""Exports a classifier, a solver and an image pipeline, for Python and for C.

python examples/packages/make_packages.py FOLDER
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import stillframe as sf
from stillframe.bench.npu import digits, image

Array = NDArray[Any]


class Example(NamedTuple):
    function: Callable[..., Any]
    specs: list[sf.InputSpec]
    arguments: tuple[Any, ...]


class Classifier:
    """A layer of random features, and one that is fitted by ridge regression."""

    def __init__(self, images: Array, labels: Array) -> None:
        rng = np.random.default_rng(0)
        self.hidden, self.bias = rng.normal(0, 0.02, (64, 256)), rng.normal(0, 1, 256)
        found = self.features(images)
        self.output = np.linalg.solve(found.T @ found + np.eye(256), found.T @ np.eye(10)[labels])

    def features(self, images: Array) -> Array:
        features: Array = np.tanh(images.reshape(-1, 64) @ self.hidden + self.bias)
        return features

    def classify(self, images: Array) -> dict[str, Array]:
        scores = self.features(images) @ self.output
        return {"labels": scores.argmax(axis=1), "scores": scores}


def relax(source: Array, tolerance: float) -> tuple[Array, int]:
    """Solves a screened Poisson equation by Jacobi's method, for as long as that takes."""
    u = np.zeros_like(source)
    change, sweeps = np.inf, 0
    while change > tolerance:
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        new = (around + source[1:-1, 1:-1]) / 4.5
        change = np.abs(new - u[1:-1, 1:-1]).max()
        u[1:-1, 1:-1] = new
        sweeps += 1
    return u, sweeps


def examples() -> dict[str, Example]:
    images, labels = digits.load()
    classifier = Classifier(images[::2].astype(float), labels[::2])
    source = np.random.default_rng(0).normal(size=(120, 100))
    plane = (None, None)
    return {
        "digits": Example(
            classifier.classify, [sf.InputSpec((None, 8, 8))], (images[1::2].astype(float),)
        ),
        "solver": Example(relax, [sf.InputSpec(plane), sf.InputSpec((), float)], (source, 1e-9)),
        "edges": Example(
            image.run, [sf.InputSpec(plane, "uint8"), sf.InputSpec((), int)], image.inputs()
        ),
    }


def quantised() -> Example:
    images, first, second, last = digits.inputs()
    function = functools.partial(digits.run, first=first, second=second, last=last)
    return Example(function, [sf.InputSpec((None, 8, 8), "uint8")], (images,))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (function, specs, _) in examples().items():
        targets = ["x86-64", "x86-64-v3", "x86-64-v4"]
        sf.export(
            function, folder / f"{name}.sfm", specs, name=name, targets=targets, progress=print
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
