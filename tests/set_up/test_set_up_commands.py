"""The docs' commands that install or build, each run in the checkout. Together they take long."""

import os
import subprocess
import sys

import pytest

from manual.test_docs_commands import PAGES, SET_UP, commands
from support.paths import ROOT
from support.processes import Folder

COMMANDS = sorted({line for page in PAGES for line in commands(page) if SET_UP.match(line)})
SCRIPT = """
import numpy, stillframe
double = stillframe.try_ast(lambda a: a * 2)
assert double(numpy.ones(3)).sum() == 6
assert stillframe.stats(double).compiled_calls == 1
"""
SUITE = """
import unittest
class Scope(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(sum(i * i for i in range(9)), 204)
"""
# What shows that a command has worked, beyond its status.
AFTERWARDS = {
    "source": "python script.py",
    "pip": "python script.py",
    "PREFIX": "test -f PREFIX/include/stillframe.h && test -f PREFIX/lib/libstillframe_runtime.so",
}


@pytest.fixture(scope="module")
def users_environment(tmp_path_factory):
    path = tmp_path_factory.mktemp("user")
    subprocess.run([sys.executable, "-m", "venv", path], check=True)
    return {"PATH": f"{path}/bin:{os.environ['PATH']}"}


@pytest.mark.parametrize("command", COMMANDS)
def test_runs(command, tmp_path, users_environment):
    folder = Folder(tmp_path)
    folder.write("script.py", SCRIPT)
    folder.write("test/__init__.py", "")
    folder.write("test/support.py", "")
    folder.write("test/test_scope.py", SUITE)
    script = " && ".join([command, *(then for word, then in AFTERWARDS.items() if word in command)])
    for name, place in {
        "script.py": "script.py",
        "PREFIX": "prefix",
        "build/c": "build",
        "../cpython/Lib/test": "test test_scope",
    }.items():
        script = script.replace(name, f"{folder.path}/{place}")
    # The whole suite has its own run.
    environment = {**os.environ, "PYTEST_ADDOPTS": "-k 'guards or generators'"}
    if command.startswith("pip"):
        environment |= users_environment
    assert subprocess.run(["bash", "-c", script], cwd=ROOT, env=environment).returncode == 0
