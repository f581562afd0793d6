"""A fault inside the compiler costs speed and one line of the log."""

import subprocess
import sys

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from support.oracle import noise
from support.processes import environment_with, run_python


@pytest.mark.parametrize("decorator", [sf.try_ast, sf.to_static])
def test_fatal_error_of_llvm_is_logged_once_and_the_function_runs(decorator, caplog):
    f = decorator(eval("lambda a: a * 2 + 1"))
    _native.force_faults(True)
    try:
        for dtype in "ddf":
            assert np.array_equal(f(noise(9, dtype)), noise(9, dtype) * 2 + 1)
    finally:
        _native.force_faults(False)
    (message,) = caplog.messages
    caplog.clear()
    assert "Cannot select" in message
    assert "dump_reproducer" in message
    assert sf.stats(f).compiled_calls == 0
    assert np.array_equal(f(np.arange(3)), [1, 3, 5])
    assert sf.stats(f).compiled_calls == 1


def test_reproducer_needs_none_of_the_programs_files(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "model.py").write_text(
        "import numpy as np, stillframe as sf\nRATE = np.arange(3.0)\n"
        "def helper(a): return a * RATE\n"
        "@sf.try_ast\ndef step(a, shift): return helper(a) + shift"
    )
    (project / "main.py").write_text(
        "import sys, model, numpy as np, stillframe as sf\n"
        "sf.testing.dump_reproducer(sys.argv[1], model.step, np.ones(3), shift=2)"
    )
    script = tmp_path / "bug.py"
    run_python(project / "main.py", script)
    done = subprocess.run(
        [sys.executable, script], env=environment_with(), capture_output=True, text=True
    )
    assert "matches plain Python" in done.stdout, done.stderr
    assert "compiled step" in done.stderr


def test_reproducer_replaces_no_file(tmp_path):
    (script := tmp_path / "bug.py").write_text("mine")
    with pytest.raises(FileExistsError):
        sf.testing.dump_reproducer(script, eval("lambda a: a + 1"), 1)
    assert script.read_text() == "mine"
