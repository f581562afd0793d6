"""The environment's settings, each in a process of its own."""

import subprocess
import sys

import pytest

from processes import environment_with

PROGRAM = """
import os, numpy as np, stillframe as sf
f = sf.try_ast(lambda a: np.sqrt(a).sum())
assert f(np.ones(4_000_000)) == 4_000_000
names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
print(sf.stats(f).calls, sf.stats(f).compiled_calls, names.count("stillframe\\n"))
"""


def run(program=PROGRAM, openmp="", **settings):
    environment = environment_with(**settings) | {"OMP_NUM_THREADS": openmp}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_disable():
    assert run(DISABLE="1").stdout == "1 0 0\n"
    assert run(DISABLE="0").stdout.startswith("1 1")


@pytest.mark.parametrize("count", [1, 3])
def test_thread_count(count):
    done = run(NUM_THREADS=str(count))
    assert (done.stdout, done.stderr) == (f"1 1 {count - 1}\n", "")


def test_threads_follow_openmp_and_affinity():
    assert run(openmp="3,1").stdout == "1 1 2\n"
    assert run(openmp="3", NUM_THREADS="2").stdout == "1 1 1\n"
    pinned = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert run(pinned + PROGRAM).stdout == "1 1 0\n"


def test_lesser_processor():
    done = run(PROGRAM + "print(sf._native.target_info()['vector bits'])", CPU="x86-64")
    assert (done.stdout[:3], done.stdout.split()[-1]) == ("1 1", "128")


def test_log():
    assert "stillframe: compiled <lambda> in" in run(LOG="info").stderr
    assert "fused sqrt" in run(LOG="DEBUG").stderr


def test_log_goes_to_the_programs_own_handlers():
    configured = "import logging; logging.basicConfig()" + PROGRAM
    (line,) = run(configured, LOG="1").stderr.splitlines()
    assert line.startswith("INFO:stillframe:compiled")


@pytest.mark.parametrize("name", ["CACHE_SIZE", "CPU", "DISABLE", "LOG", "NUM_THREADS"])
def test_bad_value_is_named_and_ignored(name):
    done = run(**{name: "-2x"})
    assert f"STILLFRAME_{name}='-2x' is ignored" in done.stderr
    assert done.stdout.startswith("1 1")


def test_forked_child_has_threads_of_its_own():
    child = (
        "\nif os.fork() == 0:\n os._exit(int(f(np.ones(4_000_000)) != 4e6))\nprint(os.wait()[1])"
    )
    assert run(PROGRAM + child, NUM_THREADS="2").stdout == "1 1 1\n0\n"
