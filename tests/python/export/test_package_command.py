"""`stillframe package`."""

import json

import numpy as np
import pytest

import stillframe as sf
from support.processes import STILLFRAME

MODEL = """
    import numpy as np
    W = np.arange(6.0).reshape(3, 2)
    def predict(x, scale):
        return {"y": x @ W * scale, "file": x.sum()}
    def double(u):
        u *= 2
    def noisy(x):
        print(x)
"""
PROJECT = """
    [project]
    name = "model"
    version = "1.2"
    description = "Multiplies \\u001b[31m"
    [tool.stillframe.package]
    function = "model.py:predict"
    inputs = ["x:float64[None, 3]", "scale:float"]
    assets = ["labels.txt"]
    processor = "steps.py"
    targets = ["x86-64"]
    signatures.double = { function = "model.py:double", inputs = ["u:int32[2]"] }
"""


@pytest.fixture
def run(folder):
    folder.write("model.py", MODEL)
    np.save(folder.path / "x.npy", np.ones((2, 3)))
    return lambda *words: folder.start(STILLFRAME, "package", *words)


def test_a_project_is_created_shown_verified_and_run(folder, run):
    folder.write("pyproject.toml", PROJECT)
    folder.write("labels.txt", "a b")
    folder.write(
        "steps.py", "def preprocess(x): return x + 1, 1.0\ndef postprocess(r): return r['y']"
    )
    status, output, progress = run("create", ".")
    assert (status, output, "compiling double for x86-64" in progress) == (
        0,
        "model-1.2.sfm\n",
        True,
    )
    shown = run("show", "model-1.2.sfm")[1]
    assert "Multiplies \\x1b[31m\n" in shown
    assert "parameter W: float64 of shape (3, 2), trainable" in shown
    assert "graphs are valid" in run("verify", "model-1.2.sfm")[1]

    assert run("run", "model-1.2.sfm", "x.npy", "scale=2", "-o", "y.npz") == (0, "", "")
    np.testing.assert_equal(dict(np.load(folder.path / "y.npz")), {"y": [[12, 18]] * 2, "file": 6})
    assert run("run", "model-1.2.sfm", "x.npy", "--trust", "-o", "y.npy") == (0, "", "")
    np.testing.assert_equal(np.load(folder.path / "y.npy"), [[12, 18]] * 2)
    np.savez(folder.path / "u.npz", u=np.array([1, 2], "i4"))
    assert run("run", "model-1.2.sfm", "u.npz", "--signature", "double", "-o", "u.npy")[0] == 0
    np.testing.assert_equal(np.load(folder.path / "u.npy"), [2, 4])

    assert run("create", "model-1.2.sfm", "--target", "x86-64-v2", "-o", "again.sfm")[0] == 0
    assert list(
        json.loads(run("show", "--json", "again.sfm")[1])["signatures"]["double"]["code"]
    ) == ["x86-64-v2"]


def test_mistakes_get_one_line_and_leave_no_file(folder, run):
    assert run("create", "model.py:predict", "--input", "float64[?,3]", "--input", "float")[0] == 0
    files = set(folder.path.glob("*.*"))
    for words, status, text in [
        (
            ["create", "model.py:noisy", "--input", "f8[3]"],
            1,
            "model.py:9: cannot export: a call of `print`",
        ),
        (["create", "model.py:predict", "--input", "f8[3"], 2, "is no input"),
        (["create", "model.py:absent"], 2, "has no absent"),
        (["verify", "model.py"], 1, "no package"),
        (["run", "predict-0.sfm", "1", "1", "-o", "y.npz"], 2, "the input `x` must be"),
        (["run", "predict-0.sfm", "model.py", "-o", "y.npz"], 2, "no whole .npy"),
        (["run", "predict-0.sfm", "x.npy", "1", "-o", "y.npy"], 2, "must be an .npz"),
    ]:
        got, _, errors = run(*words)
        assert (got, text in errors.splitlines()[-1], "Traceback" in errors) == (
            status,
            True,
            False,
        )
    assert set(folder.path.glob("*.*")) == files


def test_what_the_terminal_cannot_encode_is_spelt_out(folder, run, monkeypatch):
    sf.export(lambda x: -x, folder.path / "it.sfm", example_inputs=[1.0], author="Zoë")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "author    Zo\\xeb\n" in run("show", "it.sfm")[1]


@pytest.mark.parametrize("words", ["it.sfm -o y.npy x.npy -3", "it.sfm x.npy -o y.npy -3"])
def test_options_may_come_between_the_package_and_its_inputs(folder, run, words):
    sf.export(lambda x, k: x * k, folder.path / "it.sfm", example_inputs=[np.ones((2, 3)), 2])
    assert run("run", *words.split())[0] == 0
    np.testing.assert_array_equal(np.load(folder.path / "y.npy"), np.full((2, 3), -3))
    status, _, errors = run("run", *words.split(), "--colour")
    assert (status, "unrecognized arguments: --colour" in errors) == (2, True)
