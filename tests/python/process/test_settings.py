"""The settings, each in a process of its own."""

import subprocess
import sys

import pytest

from support.paths import ROOT
from support.processes import STILLFRAME, environment_with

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


def test_misspelt_variable_is_named():
    assert "the nearest is STILLFRAME_NUM_THREADS" in run(NUM_THREAD="2").stderr


def test_arguments_then_environment_then_project(folder):
    folder.write("app/deep/a.py", "import stillframe as sf; print(sf._native.thread_count())")
    (folder.path / "app/pyproject.toml").write_bytes(
        "[tool.stillframe]\r\nnum-threads = 3\r\n".encode("utf-8-sig")
    )
    script = "app/deep/a.py"
    assert folder.start(STILLFRAME, "run", script)[1] == "3\n"
    assert folder.start(STILLFRAME, "run", script, NUM_THREADS=4)[1] == "4\n"
    assert folder.start(STILLFRAME, "run", "--num-threads=5", script, NUM_THREADS=4)[1] == "5\n"
    folder.write("pyproject.toml", "[tool]\nstillframe = { num_threads = 6, cache_dir = 'code' }")
    assert folder.start(sys.executable, script)[1] == "6\n"
    assert f"{folder.path}/code" in folder.start(STILLFRAME, "cache", "info")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("num_thread = 2", "has no 'num_thread'; the nearest is num_threads"),
        (
            "log = 'debgu'",
            "log cannot be 'debgu': it must be debug, info, warning or error; the nearest is debug",
        ),
        ("num_threads = 0", "num_threads cannot be 0: it must be a whole number from 1 to 256"),
        ("num_threads = true", "num_threads cannot be True"),
        ("include = [1]", "include cannot be [1]"),
        ("cpu = 'abacus'", "cpu cannot be 'abacus'"),
        ("log = ", "is not TOML"),
    ],
)
@pytest.mark.sampled(5)
def test_mistake_in_the_project_is_an_error(folder, line, message):
    folder.write("pyproject.toml", f"[tool.stillframe]\n{line}")
    folder.write("a.py", "import stillframe as sf\nprint('imported')\nsf.try_ast(lambda: 1)")
    status, output, errors = folder.start(STILLFRAME, "run", "a.py")
    assert (status, output, errors.count("\n"), message in errors) == (2, "", 1, True)
    assert f"{folder.path}/pyproject.toml" in errors
    status, output, errors = folder.start(sys.executable, "a.py")
    assert (status, output, "SettingsError" in errors, message in errors) == (
        1,
        "imported\n",
        True,
        True,
    )


def test_documentation_is_the_table(folder):
    table = folder.start(STILLFRAME, "info", "--settings")[1]
    assert "`STILLFRAME_LOG`" in table
    assert table in (ROOT / "docs/settings.md").read_text()
