"""Threads, forks, kills and new functions, for as long as is asked: `./dev soak`."""

import argparse
import faulthandler
import gc
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import stillframe as sf
from support.faults import record_faults

BODIES = [
    "return np.sqrt(a * {k} + 1)",
    "for _ in range(3):\n  a[1:] = a[:-1] * 0.5 + {k}\n return a",
    "for i in range(min(len(a), 999)):\n  a[i] = a[i] * {k} + i\n return a.max()",
]


def make(number):
    namespace = {"np": np}
    exec("def f(a):\n " + BODIES[number % len(BODIES)].format(k=number), namespace)
    return sf.to_static(namespace["f"])


def try_out(function, rng):
    a = np.arange(rng.choice([5, 3000, 600_000]), dtype=rng.choice("fd"))
    assert np.array_equal(function(a.copy()), function.__wrapped__(a.copy()))
    assert sf.stats(function).compiled_calls > 0


SAMPLED = """
def f(a, count):
    total = 0.0
    for i in range(count):
        total += a[i % 7] * {k}
        a[i % 5] = total % 3
    return total
"""


def make_sampled(number):
    """Returns a function that is accelerated, and its result in plain Python."""
    plain, sampled = {}, {"__name__": "sampled"}
    for namespace in plain, sampled:
        exec(SAMPLED.format(k=number), namespace)
    return sampled["f"], plain["f"](np.arange(7.0), 30_000)


def try_sampled(function, expected):
    assert function(np.arange(7.0), 30_000) == expected
    return sf.stats(function).compiled_calls > 0


def in_child(action):
    if (child := os.fork()) == 0:
        try:
            # The watchdog of `faulthandler` is a thread, which a child lacks.
            signal.alarm(120)
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def threads(seconds):
    """Sixteen threads call, replace and drop shared functions, and fork, with the sampler on."""
    faulthandler.dump_traceback_later(seconds + 200, exit=True)
    warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
    faults, shared, end = record_faults(), list(map(make, range(6))), time.monotonic() + seconds
    sys.modules["sampled"] = types.ModuleType("sampled")
    sf.accelerate("sampled")
    sf._native.set_budgeting(False)
    sampled = list(map(make_sampled, range(2)))

    def work(seed):
        rng, counts = random.Random(seed), np.zeros(5, int)
        while time.monotonic() < end:
            kind, slot = rng.choices(range(4), [12, 2, 1, 6])[0], rng.randrange(len(shared))
            hot = sampled[slot % 2]
            if kind == 1:
                shared[slot] = make(rng.randrange(10**6))
            if kind == 2:
                in_child(
                    lambda f=shared[slot], hot=hot: (
                        try_out(f, rng),
                        try_sampled(*hot),
                        try_out(make(7), rng),
                    )
                )
            if kind == 3 and try_sampled(*hot):
                counts[4] += 1
                if rng.random() < 0.1:
                    sampled[slot % 2] = make_sampled(rng.randrange(10**6))
            try_out(shared[slot], rng)
            counts[kind] += 1
        return counts

    with ThreadPoolExecutor(16) as pool:
        calls, new, forks, plain, entered = sum(pool.map(work, range(16)))
    assert not faults, faults
    # A short soak may end before anything has turned hot.
    assert entered > 0 or seconds < 20
    print(f"{calls + new + forks} calls, {new} new functions, {forks} forks")
    print(f"{plain} calls of accelerated functions, {entered} of them after compiling")


def functions(count):
    """Defines, runs and drops functions. After the first fifth, memory must stay flat."""
    sizes = []
    for number in range(count):
        function, a = make(number), np.arange(9.0)
        assert np.array_equal(function(a.copy()), function.__wrapped__(a))
        assert sf.stats(function).compilations == 1
        if (number + 1) % (count // 5) == 0:
            gc.collect()
            pages = Path("/proc/self/statm").read_text().split()[1]
            sizes.append(int(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20)
    print("resident MiB after each fifth:", *(f"{size:.1f}" for size in sizes))
    assert sizes[-1] - sizes[0] < 2


def fill(count):
    """Runs functions in a random order, of which other processes have stored some."""
    rng, hits = random.Random(), 0
    print(flush=True)
    for number in rng.sample(range(count), count):
        try_out(function := make(number), rng)
        hits += sf.stats(function).disk_hits
    print(f"{count} functions are right, and {hits} came from the cache")


def kills(rounds):
    """Eight processes fill one small cache, and are killed at random."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"STILLFRAME_CACHE_DIR": folder, "STILLFRAME_CACHE_SIZE": "2"}
        command = [sys.executable, __file__, "fill", "200"]

        def start_and_kill(_):
            with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
                process.stdout.readline()
                time.sleep(random.uniform(0, 0.6))
                process.kill()
            assert process.returncode in (0, -9)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(start_and_kill, range(8 * rounds)))
        subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (threads, kills, functions, fill)}
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("amount", type=int, help="of seconds, rounds of kills, or functions")
    options = parser.parse_args()
    parts[options.part](options.amount)
