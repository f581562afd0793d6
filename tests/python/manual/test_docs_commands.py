"""The docs' shell, TOML and C examples run. `tests/set_up` runs those that install or build."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from support import c_library
from support.paths import ROOT
from support.processes import HEAVY, STILLFRAME

PAGES = {page.name: page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
SLOW_PAGES = ("training.md", "tutorial.md", "development.md")
SET_UP = re.compile(r"\./dev |pip install |source |cmake ")
SIMULATION = HEAVY + "def step(n):\n    return heavy(n)\nprint(step(100))\n"
MODEL = """
import numpy as np
weights = np.ones((3, 2))
def features(x):
    return x @ weights
def predict(x, steps=1):
    return np.tanh(features(x)) * steps
def step(a, rate):
    return a * rate
"""
SYRK = {
    "relative_path": "syrk",
    "module_name": "syrk",
    "func_name": "kernel",
    "parameters": {"M": {"n": 5}},
    "init": {"func_name": "setup", "input_args": ["n"], "output_args": ["a"]},
    "input_args": ["a"],
}
# These would take minutes, or need a kernel that permits `perf`.
BRIEFLY = {
    r"^stillframe bench$": "stillframe bench wave",
    r"^stillframe bench .*": r"\g<0> --no-peers --seconds 0.01",
    r"--pyargs scipy.integrate": "--pyargs scipy.integrate.tests.test_quadrature -k TestRomb",
    r"perf record (.*) && perf report": r"\1",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [line.partition(" #")[0].strip() for line in lines]


def prepare(folder):
    shutil.copytree(ROOT / "examples", folder.path / "work/examples")
    for name in ("simulate.py", "package/module.py", "src/simulate.py"):
        folder.write(f"work/{name}", SIMULATION)
    folder.write("work/model.py", MODEL)
    folder.write("work/labels.txt", "a\nb\n")
    folder.write("npbench/bench_info/syrk.json", json.dumps({"benchmark": SYRK}))
    kernel = "npbench/npbench/benchmarks/syrk/syrk"
    folder.write(f"{kernel}.py", "from numpy import ones\ndef setup(n):\n    return ones(n)\n")
    folder.write(f"{kernel}_numpy.py", "def kernel(a):\n    a *= a\n")


def run_shell(folder, lines):
    script = "\n".join(
        [
            "set -e; cd work",
            f"export PATH={os.path.dirname(STILLFRAME)}:$PATH OMPI_MCA_rmaps_base_oversubscribe=1",
            "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
            *lines,
        ]
    )
    status, output, errors = folder.start("bash", "-xc", script)
    assert status == 0, errors
    return output


def briefly(command):
    for pattern, replacement in BRIEFLY.items():
        command = re.sub(pattern, replacement, command)
    return command


def test_what_sets_up_or_builds_exists():
    tasks = subprocess.check_output([ROOT / "dev", "--help"], text=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    text = "\n".join(PAGES.values())
    named = re.findall(r"\./dev ([a-z][a-z-]+)", text)
    assert set(named) <= set(re.findall(r"^  (\S+)", tasks, re.M))
    extras = ",".join(re.findall(r'pip install "\.\[(.*?)\]"', text)).split(",")
    assert set(extras) <= set(project["optional-dependencies"])


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.long] if page in SLOW_PAGES else [])
        for page in PAGES
        if page != "packages.md" and not all(map(SET_UP.match, commands(page)))
    ],
)
def test_the_commands_run(page, folder):
    if "mpiexec" in PAGES[page]:
        pytest.importorskip("mpi4py")
    prepare(folder)
    assert run_shell(folder, [briefly(line) for line in commands(page) if not SET_UP.match(line)])


def test_the_settings_are_read(folder):
    folder.write("pyproject.toml", *blocks("settings.md", "toml"))
    assert "plots" in folder.start(STILLFRAME, "info")[1]


def test_the_commands_for_packages_run(folder):
    prepare(folder)
    project = '[project]\nname = "model"\nversion = "2.0"\n'
    folder.write("work/pyproject.toml", project, *blocks("packages.md", "toml"))
    lines = [line for line in commands("packages.md") if not SET_UP.match(line)]
    data = "python -c \"import numpy; numpy.save('x.npy', numpy.ones((4, 3)))\""
    run_shell(folder, [data, lines[0], "cp predict-1.0.sfm old.sfm", *lines[1:]])
    assert {"model-2.0.sfm", "new.sfm", "y.npz"} <= set(os.listdir(folder.path / "work"))


@c_library.needs_library
def test_the_c_example_runs(folder):
    folder.write(
        "main.c",
        "#include <stdio.h>\n#include <stillframe.h>\nint main(void) {\n",
        "double data[3] = {0}; int64_t shape[2] = {1, 3};\n",
        "DLTensor x = {data, {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, shape, NULL, 0};\n",
        *blocks("packages.md", "c"),
        'else printf("%d columns", (int)y->dl_tensor.shape[1]);\n}\n',
    )
    folder.write("model.py", MODEL)
    library = c_library.library_path()
    for command in (
        [STILLFRAME, "package", "create", "model.py:predict", "--input", "x:float64[None,3]",
         "--target", "x86-64", "--version", "1.0"],
        ["clang", "main.c", f"-I{Path(c_library.PREFIX) / 'include'}", library,
         f"-Wl,-rpath,{library.parent}"],
    ):  # fmt: skip
        status, _, errors = folder.start(*command)
        assert status == 0, errors
    assert folder.start("./a.out")[1] == "2 columns"
