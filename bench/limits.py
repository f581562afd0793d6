"""Stillframe against the limits of the machine: `./dev limits`.

The contenders of each figure take turns in one process, and it is the median of their ratios.
"""

import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import stillframe as sf

Action = Callable[[], object]


def race(first: Action, second: Action, rounds: int = 15) -> tuple[float, float, float]:
    """The median seconds of each, and the median of the first's over the second's."""
    first(), second()
    pairs = [
        (timeit.timeit(first, number=1), timeit.timeit(second, number=1)) for _ in range(rounds)
    ]
    firsts, seconds = zip(*pairs, strict=True)
    median = statistics.median
    return median(firsts), median(seconds), median(a / b for a, b in pairs)


def on_threads(function: Callable[..., Any], count: int) -> Callable[..., Any]:
    return sf.to_static(function, execution_strategy=sf.ExecutionStrategy(num_threads=count))


def dispatch() -> None:
    import numba

    def formula(a: Any, b: Any) -> Any:
        return a * b + a - 2.0 * b

    calls = 20_000

    def calling(function: Callable[..., Any]) -> Action:
        timer = timeit.Timer("f(a, b)", globals={"f": function, "a": np.ones(16), "b": np.ones(16)})
        return lambda: timer.timeit(calls)

    for name, peer in ("NumPy", formula), ("Numba", numba.njit(formula)):
        _, ours, ratio = race(calling(peer), calling(sf.try_ast(formula)), 41)
        print(f"16 elements: {ours / calls * 1e9:.0f} ns, {ratio:.2f}x as fast as {name}")


BYSTANDER = """
import sys, timeit, numpy as np
if sys.argv[1]:
    import stillframe as sf
    sf.try_ast(lambda a: a + 1)(np.ones(10**6))
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
for _ in sys.stdin: print(timeit.timeit(lambda: fib(24), number=1), flush=True)
"""


def bystander() -> None:
    pipe = subprocess.PIPE
    with (
        subprocess.Popen([sys.executable, "-c", BYSTANDER, ""], 0, None, pipe, pipe) as without,
        subprocess.Popen([sys.executable, "-c", BYSTANDER, "1"], 0, None, pipe, pipe) as beside,
    ):

        def asking(process: Any) -> Action:
            return lambda: (process.stdin.write(b"\n"), process.stdout.readline())

        ratio = race(asking(without), asking(beside), 201)[2]
    print(f"undecorated calls, in a process that has compiled: {ratio:.2f}x their speed")


def streaming() -> None:
    def scale(out: Any, a: Any) -> None:
        out[:] = 3.0 * a + 1.0

    a, out = np.ones(100_000_000), np.ones(100_000_000)
    for count in 1, 2:
        compiled = on_threads(scale, count)
        with ThreadPoolExecutor(count) as pool:
            copy, ours, ratio = race(
                lambda n=count, pool=pool: list(
                    pool.map(np.copyto, np.split(out, n), np.split(a, n))
                ),
                lambda compiled=compiled: compiled(out, a),
            )
        gigabytes = 2 * a.nbytes / 1e9
        print(
            f"streaming on {count}: memcpy {gigabytes / copy:.1f} GB/s, "
            f"{gigabytes / ours:.1f} GB/s: {ratio:.0%}"
        )


def threads() -> None:
    def waves(a: Any) -> Any:
        return np.sin(a) * np.exp(-a) + np.log(a + 2) * np.tanh(a)

    a = np.linspace(0, 9, 4_000_000)
    one, two = on_threads(waves, 1), on_threads(waves, 2)
    ratio = race(lambda: one(a), lambda: two(a), 61)[2]
    bits = "the same" if np.array_equal(one(a), two(a)) else "OTHER"
    print(f"two threads: {ratio:.2f}x one, with {bits} bits")


LONG_EXPRESSION = """
def f(a, b, c):
    return (a * b + c) * (a - b) / ((a * a + b * b) * (c * c + 1) + np.sqrt(a * c) * (b + c))
"""
MEMORY = f"""
import sys, pathlib, numpy as np, stillframe as sf
{LONG_EXPRESSION}
def kilobytes(name): return int(open("/proc/self/status").read().partition(name)[2].split()[0])
arrays = [np.ones(int(sys.argv[2])) for _ in range(3)]
before = kilobytes("VmRSS:")
(sf.to_static(f) if sys.argv[1] else f)(*arrays)
print(kilobytes("VmHWM:") - before)
"""


def memory() -> None:
    for size in 2, 30_000_000:
        plain, ours = (
            int(subprocess.check_output([sys.executable, "-c", MEMORY, flag, str(size)])) / 1024
            for flag in ("", "1")
        )
        print(f"peak beyond the arguments, {size} elements: NumPy {plain:.0f} MiB, {ours:.0f} MiB")


STATEMENTS = {
    "chained expressions": "a = a * {k} + b",
    "writes to slices": "a[1:-1] += b[2:] * {k} - b[:-2]",
    "reductions": "x += np.sum(np.exp(a * {k} - x) * b)",
    "scalar code": "x = x * {k} + a[{i} % 7]",
    "branches": "if x > {k}: x -= a[{i} % 7] * {k}",
    "loops": "for i in range(1, n): a[i] = b[i - 1] * {k}",
    "one loop's body": "    a[t] = a[t] * {k} + b[t - {i} % 3]",
}


def first_call(statement: str, count: int) -> float:
    lines = [statement.format(i=i, k=1 - i / 1000) for i in range(count)]
    if statement.startswith(" "):
        lines.insert(0, "for t in range(n):")
    namespace: dict[str, Any] = {"np": np}
    exec("\n    ".join(["def f(a, b, x, n):", *lines, "return a, x"]), namespace)
    start = time.perf_counter()
    sf.to_static(namespace["f"])(np.ones(20), np.ones(20), 1.0, 10)
    return time.perf_counter() - start


def compiling() -> None:
    first_call(STATEMENTS["reductions"], 1)
    for name, statement in STATEMENTS.items():
        rounds = [[first_call(statement, count) for count in (2, 20, 200)] for _ in range(3)]
        short, middle, long = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{name}: 2, 20, 200 in {short * 1e3:.0f}, {middle * 1e3:.0f}, {long * 1e3:.0f} ms: "
            f"{middle / short:.1f}x, {long / middle:.1f}x"
        )


STARTING = """
import sys, time, numpy
start = time.perf_counter()
import stillframe as sf
imported = time.perf_counter() - start
from stillframe.bench import workloads
function, make_arguments = workloads.named_workloads([sys.argv[1]], None)[0].load()
arguments, decorated, times = [make_arguments() for _ in range(4)], sf.try_ast(function), []
for given in arguments:
    start = time.perf_counter()
    decorated(*given)
    times.append(time.perf_counter() - start)
print(imported, times[0] - min(times[1:]), sf.stats(decorated).compilations)
"""


def starting() -> None:
    """What a first call takes beyond a later one, with an empty cache and in the next process."""
    imports = []
    for name in "wave", "edit_distance", "mandelbrot", "kalman_tracker", "lattice_boltzmann":
        rounds = []
        for _ in range(5):
            with tempfile.TemporaryDirectory() as folder:
                settings = {"STILLFRAME_CACHE_DIR": folder, "STILLFRAME_CACHE_SIZE": "256"}
                command = [sys.executable, "-c", STARTING, name]
                cold, warm = (
                    subprocess.check_output(command, env=os.environ | settings).split()
                    for _ in range(2)
                )
            rounds.append((float(cold[1]), float(warm[1]), int(warm[2])))
            imports += [float(cold[0]), float(warm[0])]
        first, second, compiled = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{name}: cold {first * 1e3:.1f} ms, from the cache {second * 1e3:.1f} ms "
            f"({second / first:.0%}, {compiled} compilations)"
        )
    print(f"import, after NumPy's: {statistics.median(imports) * 1e3:.1f} ms")


ENDLESS = {
    "scalar loop": "while True: x = x * 0.5 + 1",
    "small statements": "while True: a[1:9] = np.sqrt(a[:8])",
    "tiled stencil": "while True: a[1:-1] = 0.5 * (b[2:] + b[:-2]); b[:] = a",
    "threaded nest": "for i in range(len(a)):\n  for j in range(10**9): a[i] = a[i] * x + j",
    "recursion": "return x if x > 99 else f(a, b, x + 1) + f(a, b, x + 2)",
}


def interrupting() -> None:
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for name, body in ENDLESS.items():
        namespace: dict[str, Any] = {"np": np}
        exec(f"def f(a, b, x):\n {body}", namespace)
        function, delays = sf.to_static(namespace["f"]), []
        for wait in np.linspace(0.5, 0.2, 8):
            arguments = np.ones(10**6), np.ones(10**6), 0.5
            due = time.perf_counter() + wait
            signal.setitimer(signal.ITIMER_REAL, wait)
            with contextlib.suppress(KeyboardInterrupt):
                function(*arguments)
            delays.append(time.perf_counter() - due)
        print(f"{name}: interrupted within {max(delays) * 1e3:.0f} ms")


PARTS = {
    part.__name__: part
    for part in (dispatch, bystander, streaming, threads, memory, compiling, starting, interrupting)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev limits", description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    chosen = parser.parse_args().only
    for part in [PARTS[chosen]] if chosen else PARTS.values():
        part()
