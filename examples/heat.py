"""Heat spreading through a plate, run plain and then with `try_ast`."""

import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import stillframe as sf

Grid = NDArray[np.float64]


def simulate(u: Grid, rate: float, steps: int) -> Grid:
    new = u.copy()
    for _ in range(steps):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        new[1:-1, 1:-1] = u[1:-1, 1:-1] + rate * (around - 4 * u[1:-1, 1:-1])
        u, new = new, u
    return u


def timed(function: Callable[[Grid, float, int], Grid]) -> tuple[Grid, float]:
    plate = np.full((400, 400), 20.0)
    plate[150:250, 150:250] = 100.0
    start = time.perf_counter()
    result = function(plate, 0.2, 1000)
    return result, time.perf_counter() - start


def main() -> int:
    fast = sf.try_ast(simulate)
    expected, plain_seconds = timed(simulate)
    _, first_seconds = timed(fast)
    result, seconds = timed(fast)
    if not np.array_equal(result, expected) or sf.stats(fast).compiled_calls != 2:
        print(f"The decorated function differs, or was not compiled: {sf.stats(fast)}")
        return 1
    print("1000 steps of heat flow on a 400 x 400 plate; the results agree bit for bit.")
    print(f"  plain NumPy  {plain_seconds * 1000:7.1f} ms")
    print(f"  first call   {first_seconds * 1000:7.1f} ms, compiling included")
    print(f"  later calls  {seconds * 1000:7.1f} ms")
    print(f"  speed-up     {plain_seconds / seconds:7.1f}x")
    return 0


if __name__ == "__main__":
    sys.exit(main())
