"""What a program's first compilations typically ask of LLVM; see `./dev symbol-order`."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import stillframe as sf


def scale(grid):
    grid *= 2


def double(grid):
    return grid * 2


def smooth(grid, steps):
    grid = grid.copy()
    for step in range(steps):
        grid[1:-1, 1:] += (grid[:-2, 1:] + grid[2:, :-1]) * 0.25 / (step + 1)
    grid[grid > 3] = 0
    return np.where(grid > 1, np.exp(grid), np.sqrt(abs(grid))).sum(axis=0), grid.max(), grid.mean()


def tally(values):
    counts, seen = {}, []
    for i, value in enumerate(values):
        if value % 3 == 0:
            counts[i // 2] = counts.get(i // 2, 0) + 1
        seen.append((i, value * 0.5))
    return counts, seen


def fill(values):
    total = 0.0
    for i in range(1, len(values)):
        values[i] = values[i - 1] * 0.5 + i
        total += np.full(5, total)[0] + (values[::-1] * 2 + np.arange(len(values))).min()
    return total


def export(function, *arguments):
    """Valgrind hides AVX-512, so code for it has to be asked for."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.sfp"
        sf.export(function, path, example_inputs=arguments, targets=["x86-64-v4"])


def main(extent):
    grid = np.ones((400, 400))
    sf.to_static(scale)(grid)
    export(double, grid)
    if extent == "all":
        sf.to_static(smooth)(grid, 3)
        sf.try_ast(tally)(list(range(5000)))
        sf.try_ast(fill)(np.ones(50))
        export(smooth, grid, 3)


main(sys.argv[1])
