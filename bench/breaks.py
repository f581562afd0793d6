"""What untidy code costs: a simulation that logs, one graph break, and code that cannot gain.

The contenders of each row take turns in one process, and each is given its best time.
"""

import argparse
import functools
import itertools
import json
import logging
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stillframe as sf
from stillframe import _native

Grid = NDArray[np.float64]

SAMPLE_SECONDS = 0.02
LOGGER = logging.getLogger("simulation")


def best_times(contenders: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Seconds for one call of each, once warm."""

    def sample(contender: Callable[[], object], calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            contender()
        return (time.perf_counter() - start) / calls

    for contender in contenders:
        sample(contender, 3)
    counts = [math.ceil(SAMPLE_SECONDS / sample(contender, 1)) for contender in contenders]
    rounds = [list(map(sample, contenders, counts)) for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def how_it_ran(function: object) -> str:
    stats = sf.stats(function)
    return (
        f"{stats.compiled_calls / stats.calls:4.0%} compiled, "
        f"{stats.graph_breaks / stats.calls:.0f} breaks a call"
    )


# A simulation that logs


@dataclass(frozen=True)
class Material:
    conductivity: float = 0.8
    capacity: float = 2.0

    @property
    def diffusivity(self) -> float:
        return self.conductivity / self.capacity


@dataclass
class Heater:
    row: int
    column: int
    power: float = 5.0

    def warm(self, plate: "Plate", dt: float) -> None:
        plate.heat[self.row, self.column] += self.power * dt


class Plate:
    def __init__(self, size: int, material: Material) -> None:
        self.material = material
        self.heat = np.zeros((size, size))
        self.spare = np.zeros((size, size))

    @property
    def centre(self) -> float:
        middle = len(self.heat) // 2
        return float(self.heat[middle, middle])

    def laplacian(self) -> Grid:
        u = self.heat
        return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]

    def diffuse(self, dt: float) -> None:
        rate = self.material.diffusivity * dt
        self.spare[1:-1, 1:-1] = self.heat[1:-1, 1:-1] + rate * self.laplacian()
        self.heat, self.spare = self.spare, self.heat


class Simulation:
    def __init__(self, size: int, dt: float) -> None:
        self.plate = Plate(size, Material())
        self.heater = Heater(size // 2, size // 2)
        self.dt = dt
        self.time = 0.0
        self.history: list[float] = []

    def step(self) -> None:
        self.heater.warm(self.plate, self.dt)
        self.plate.diffuse(self.dt)
        self.time += self.dt

    def run(self, steps: int, every: int) -> tuple[Grid, Sequence[float]]:
        for step in range(steps):
            self.step()
            self.history.append(self.plate.centre)
            if step % every == 0:
                LOGGER.info("step %d: time %.2f, centre %.4f", step, self.time, self.history[-1])
        return self.plate.heat, self.history


def tidy(size: int, steps: int, dt: float, diffusivity: float, power: float) -> tuple[Grid, Grid]:
    u, spare, history = np.zeros((size, size)), np.zeros((size, size)), np.zeros(steps)
    middle = size // 2
    for step in range(steps):
        u[middle, middle] += power * dt
        laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        spare[1:-1, 1:-1] = u[1:-1, 1:-1] + diffusivity * dt * laplacian
        u, spare = spare, u
        history[step] = u[middle, middle]
    return u, history


class Discard(logging.Handler):
    """Formats each record, and leaves out only the writing."""

    def emit(self, record: logging.LogRecord) -> None:
        self.format(record)


def log_only(steps: int) -> None:
    for step in range(steps):
        LOGGER.info("step %d: time %.2f, centre %.4f", step, 0.5, 1.5)


def compare_simulations(size: int, every: int, level: int, repeats: int) -> None:
    steps, dt = 500, 0.5
    LOGGER.setLevel(level)
    run, fast_tidy = sf.try_ast(Simulation.run), sf.try_ast(tidy)
    contenders: list[Callable[[], Any]] = [
        lambda: Simulation(size, dt).run(steps, every),
        lambda: run(Simulation(size, dt), steps, every),
        lambda: fast_tidy(size, steps, dt, Material().diffusivity, Heater.power),
    ]
    results = [contender() for contender in contenders]
    for result in results[1:]:
        if not all(map(np.array_equal, result, results[0])):
            raise SystemExit("the simulations disagree")
    times = best_times([*contenders, lambda: log_only(steps // every)], repeats)
    plain, classes, function, logs = (seconds / steps * 1e6 for seconds in times)
    print(
        f"{size:4} {every:6}  {'emitted' if level <= logging.INFO else 'filtered':8} {plain:8.2f}"
        f" {classes:8.2f} {function:8.2f} {logs:8.2f} {classes / function:13.2f}"
        f" {(classes - logs) / function:12.2f}  {how_it_ran(run)}"
    )


def simulations(repeats: int) -> None:
    LOGGER.propagate = False
    LOGGER.addHandler(Discard())
    print("A simulation that logs from its time loop, in microseconds a step")
    print("size  every  records     plain  classes     tidy  logging  classes/tidy  w/o logging")
    for size, every, level in itertools.product(
        (48, 256), (100, 1), (logging.WARNING, logging.INFO)
    ):
        compare_simulations(size, every, level, repeats)


# One break

# A cheap C callable that the compiler can know nothing about.
opaque = itertools.repeat(None).__next__


def with_break(iterations: int) -> float:
    total = 0.0
    for i in range(iterations):
        total = total * 0.5 + i
        opaque()
    return total


def without_break(iterations: int) -> float:
    total = 0.0
    for i in range(iterations):
        total = total * 0.5 + i
    return total


def breaking_callee(total: float, i: int) -> float:
    half = total * 0.5
    opaque()
    return half + i


def with_break_in_callee(iterations: int) -> float:
    total = 0.0
    for i in range(iterations):
        total = breaking_callee(total, i)
    return total


def one_break(repeats: int) -> None:
    iterations = 100_000
    print("One break, in nanoseconds")
    print("place       iteration  without  the call  beyond the call")
    _native.set_retiring(False)
    try:
        for place, function in (("loop", with_break), ("callee", with_break_in_callee)):
            decorated = sf.try_ast(function)
            if decorated(iterations) != function(iterations):
                raise SystemExit(f"{function.__name__} disagrees")
            loops = (decorated, sf.try_ast(without_break), with_break, without_break)
            times = best_times([functools.partial(loop, iterations) for loop in loops], repeats)
            broken, whole, plain_with, plain_without = (each / iterations * 1e9 for each in times)
            call = plain_with - plain_without
            print(
                f"{place:12} {broken:8.1f} {whole:8.1f} {call:9.1f} {broken - whole - call:16.1f}"
                f"  {how_it_ran(decorated)}"
            )
    finally:
        _native.set_retiring(True)


# Code that cannot gain


def one_library_call(settings: dict[str, int]) -> str:
    return json.dumps(settings)


def string_handling(lines: list[str]) -> list[str]:
    return [line.strip().upper().replace(" ", "_") for line in lines]


def break_on_every_line(lines: list[str]) -> int:
    total = 0
    for line in lines:
        found = re.search(r"\d+", line)
        if found:
            total += int(found.group())
    return total


def exception_on_every_iteration(lines: list[str]) -> int:
    counts: dict[int, int] = {}
    for i in range(len(lines)):
        try:
            counts[i] += 1
        except KeyError:
            counts[i] = 1
    return len(counts)


def big_integers(count: int) -> int:
    product = 1
    for i in range(1, count):
        product *= i
    return product


def no_gain(repeats: int) -> None:
    lines = [f" reading {i} of the day " for i in range(50)]
    cases: list[tuple[Callable[[Any], object], object]] = [
        (one_library_call, {"size": 3}),
        (string_handling, lines),
        (break_on_every_line, lines),
        (exception_on_every_iteration, lines),
        (big_integers, 100),
    ]
    print("Code that cannot gain, in nanoseconds a call; the bound is 5% + 100 ns over plain")
    print("function                     plain  decorated  ratio")
    for function, argument in cases:
        decorated = sf.try_ast(function)
        # A decorated function has its first trial only after many calls.
        if any(decorated(argument) != function(argument) for _ in range(2000)):
            raise SystemExit(f"{function.__name__} disagrees")
        contenders = [functools.partial(each, argument) for each in (function, decorated)]
        plain, fast = (seconds * 1e9 for seconds in best_times(contenders, repeats))
        verdict = "" if fast <= plain * 1.05 + 100 else "  over the bound"
        print(f"{function.__name__:24} {plain:9.0f} {fast:10.0f} {fast / plain:6.2f}{verdict}")


def main() -> None:
    parts = {"simulation": simulations, "break": one_break, "no-gain": no_gain}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    for name in [options.only] if options.only else parts:
        parts[name](options.repeats)
        print()


if __name__ == "__main__":
    main()
