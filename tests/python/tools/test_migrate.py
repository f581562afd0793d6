"""`stillframe migrate`."""

import json
import os
import runpy
import textwrap

import numpy as np
import pytest

import stillframe as sf
from stillframe.cli import main
from support.processes import HEAVY

PLAIN = """\
# Émile's solver
"The docstring."
import numpy as np   # arrays

def step(u):
    u[1:-1] += 0.1 * (u[2:] + u[:-2]  -  2 * u[1:-1])  # odd spacing

class Grid:
    @staticmethod
    def norm(u):
        return np.sqrt((u * u + 1).sum()) / 2

def greet(name):
    print("hello " + name, np.loadtxt(name), np.sort([1]))
"""
CONVERTED = (
    PLAIN.replace("# arrays\n", "# arrays\nfrom stillframe import try_ast\n")
    .replace("def step", "@try_ast\ndef step")
    .replace("    def norm", "    @try_ast\n    def norm")
)


def snapshot(root):
    return {
        p.relative_to(root): (p.is_file() and p.read_bytes(), p.lstat().st_mode)
        for p in root.rglob("*")
    }


@pytest.fixture
def migrate(folder, monkeypatch):
    """Also checks that the input is untouched, and that a second run changes nothing."""
    monkeypatch.chdir(folder.path)

    def run(*options):
        before = snapshot(folder.path / "src")
        assert main(["migrate", "src", "-o", "out", *options]) == 0
        assert snapshot(folder.path / "src") == before
        assert main(["migrate", "out", "-o", "again"]) == 0
        assert "--main" in options or snapshot(folder.path / "again") == snapshot(
            folder.path / "out"
        )
        return json.loads((folder.path / "out-report/migration.json").read_text())

    return run


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
        lambda text: ("#!/bin/python\n# coding: latin-1\n" + text).encode("latin-1"),
    ],
)
@pytest.mark.sampled(4)
def test_other_bytes_and_modes_stay(folder, migrate, encode):
    folder.write("src/data/notes.txt", "kept")
    script = folder.path / "src/a.py"
    script.write_bytes(encode(PLAIN))
    script.chmod(0o750)
    os.symlink("a.py", folder.path / "src/link.py")
    migrate()
    made = folder.path / "out/a.py"
    assert (made.read_bytes(), made.stat().st_mode & 0o777) == (encode(CONVERTED), 0o750)
    assert os.readlink(folder.path / "out/link.py") == "a.py"
    assert (folder.path / "out/data/notes.txt").read_text() == "kept"


def test_reports(folder, migrate, capsys):
    folder.write("src/<b>|*a*\033.py", PLAIN)
    report = migrate()
    assert [(change["line"], change["text"]) for change in report["changes"]][1:] == [
        (5, "added @try_ast to step"),
        (10, "added @try_ast to norm"),
    ]
    assert report["numpy_totals"] == {"native": 1, "library call": 1, "break": 1, "unknown": 0}
    assert "3 changes in 1 of 1 Python file\n" in capsys.readouterr().out
    markdown = (folder.path / "out-report/migration.md").read_text()
    assert r"| \<b\>\|\*a\*\\x1b.py:11 | numpy.sqrt | native |" in markdown


def test_numba_becomes_ours_and_runs(folder, migrate):
    source = """\
        import numpy as np
        import numba as nb
        from numba import njit, prange

        @njit(parallel=True, cache=True)
        def double(a):
            for i in prange(len(a)):
                a[i] *= 2

        @nb.jit(nb.float64(nb.float64[:]), nopython=True, fastmath=True)
        def total(a):
            return a.sum()

        def _half(a):
            return a / 2

        half = njit(cache=True)(_half)
        slow = double.py_func
    """
    folder.write("src/a.py", source)
    (concern,) = migrate()["needs_a_person"]
    assert (concern["line"], "signature is dropped" in concern["text"]) == (10, True)
    text = (folder.path / "out/a.py").read_text()
    assert ("numba" in text, "@try_ast(fastmath=True)\ndef total" in text) == (False, True)
    made, a = runpy.run_path("out/a.py"), np.ones(4)
    made["double"](a)
    assert made["total"](made["half"](a)) == 4
    assert [sf.stats(made[name]).compiled_calls for name in ("double", "total", "half")] == [1] * 3
    assert made["slow"] is made["double"].__wrapped__


def test_what_needs_a_person(folder, migrate):
    kept = """\
        from numba import cuda, njit, stencil
        from helpers import weight

        @cuda.jit
        def kernel(a):
            a[cuda.grid(1)] += 1

        @stencil
        def blur(a):
            return weight(a[0] + a[1])

        @njit
        def digest(data):
            h = 0
            for c in data:
                h = (h ^ c) * 1099511628211
            return h
    """
    helpers = """\
        import numba, numpy as np

        @numba.njit
        def weight(x):
            return x / 2

        @numba.njit
        def noise():
            return np.random.rand()

        from math import log
        entropy = numba.njit(lambda p: p)

        @numba.njit
        def surprise(p):
            return -log(p)

        @numba.njit
        def spare(n, x):
            return sum([x - 2 for _ in range(n)]) + (n - 8)
    """
    folder.write("src/kept.py", kept)
    folder.write("src/helpers.py", helpers)
    concerns = {(c["file"], c["line"]): c["text"] for c in migrate()["needs_a_person"]}
    words = {
        ("helpers.py", 4): "weight stays with Numba",
        ("helpers.py", 9): "separate random stream",
        ("helpers.py", 16): "math.log in surprise now raises",
        ("helpers.py", 20): "n - 8 in spare now wraps",
        ("kept.py", 4): "no CUDA target",
        ("kept.py", 8): "numba.stencil",
        ("kept.py", 16): "wrapping",
    }
    assert {
        place: words.get(place, "?") in text for place, text in concerns.items()
    } == dict.fromkeys(words, True)
    assert (folder.path / "out/kept.py").read_text() == textwrap.dedent(kept)
    assert "@numba.njit\ndef weight" in (folder.path / "out/helpers.py").read_text()


def test_unusable_files_are_copied_and_reported(folder, migrate):
    folder.write("src/old.py", "x = 1\nprint 'hello'\n")
    folder.write("src/large.py", PLAIN, "#" * 10_000_000)
    folder.write("src/deep.py", "x = " + "1 + " * 100_000 + "1")
    (folder.path / "src/wide.py").write_bytes(PLAIN.encode("utf-16"))
    concerns = {c["file"]: c["text"] for c in migrate()["needs_a_person"]}
    assert snapshot(folder.path / "out") == snapshot(folder.path / "src")
    assert (
        len(concerns),
        "over 10 MB" in concerns["large.py"],
        "not parse" in concerns["old.py"],
    ) == (4, True, True)


def test_diff_only_prints(folder, monkeypatch, capfd):
    folder.write("src/a.py", PLAIN)
    monkeypatch.chdir(folder.path)
    before = snapshot(folder.path)
    assert main(["migrate", "src", "--diff", "--device", "npu"]) == 0
    assert '+@try_ast(device="npu")\n def step(u):' in capfd.readouterr().out
    assert snapshot(folder.path) == before


def test_main_chooses_by_measurement(folder, migrate):
    folder.write("src/work.py", HEAVY, HEAVY.replace("heavy", "light"))
    folder.write(
        "src/main.py", "import work\nwork.heavy(3_000_000), work.light(9), open('junk', 'w')"
    )
    changes = migrate("--main", "src/main.py")["changes"]
    assert [change["text"] for change in changes][1:] == ["added @try_ast to heavy"]


def test_many_files_in_several_processes(folder, migrate):
    for number in range(40):
        folder.write(f"src/m{number}.py", PLAIN)
    assert len(migrate()["changes"]) == 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["src", "-o", "src/out"], "inside the input"),
        (["src", "-o", "link/out"], "inside the input"),
        (["src", "-o", "out", "--report", "src"], "inside the input"),
        (["src", "-o", "full"], "not empty"),
        (["missing", "-o", "out"], "does not exist"),
    ],
)
def test_refusals(folder, monkeypatch, capsys, arguments, message):
    folder.write("src/a.py", PLAIN)
    folder.write("full/precious", "")
    monkeypatch.chdir(folder.path)
    os.symlink("src", "link")
    before = snapshot(folder.path)
    assert main(["migrate", *arguments]) == 2
    assert (message in capsys.readouterr().err, snapshot(folder.path)) == (True, before)


@pytest.mark.parametrize(
    ("body", "concern"),
    [
        ("h = 0\n    for c in x: h += c", "widened it to 64 bits"),
        ("h = x * PRIME\n    return h % 7", "wrapping"),
        ("return x * PRIME % 7", None),
        ("for i in numba.prange(range): pass", "`range` is the built-in"),
    ],
)
def test_integers_and_ranges_under_numba(folder, migrate, body, concern):
    start = "import numba\nPRIME = 1099511628211\n@numba.njit\n"
    folder.write("src/a.py", f"{start}def f(x, range):\n    {body}\n")
    found = [concern in c["text"] for c in migrate()["needs_a_person"]]
    assert found == [True] * (concern is not None)


def test_what_stays_for_the_sake_of_other_code(folder, migrate):
    source = """\
        import numba

        @numba.njit
        def apply(f, x):
            return f(numba.float32(x))

        @numba.njit
        def half(x):
            return x / 2

        print(apply(half, 1))
    """
    folder.write("src/a.py", source)
    folder.write("src/setup.py", PLAIN)
    assert migrate()["changes"] == []


def test_main_does_not_write_through_a_link_into_the_input(folder, migrate):
    folder.write("src/data/kept", "")
    (folder.path / "src/link").symlink_to(folder.path / "src/data")
    folder.write("src/main.py", HEAVY, "heavy(3_000_000), open('link/junk', 'w')")
    assert len(migrate("--main", "src/main.py")["changes"]) == 2
