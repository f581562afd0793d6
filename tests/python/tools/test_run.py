"""`stillframe run`, against `python`."""

import signal
import zipfile

import pytest

from support.processes import HEAVY, LOOP, STILLFRAME

SURROUNDINGS = """
    "The docstring."
    import sys, os
    "Not the docstring."
    print(sys.argv, sys.orig_argv[1:], sys.path, input(), __doc__, __file__, __package__)
    print(__name__, __spec__ and __spec__.name, type(__loader__), type(__builtins__))
    print(sorted(globals()))
    print(vars(sys.modules["__main__"]) is globals())
"""


@pytest.mark.parametrize(
    "command",
    [["sub/a.py"], ["./sub/../sub/a.py"], ["-m", "sub.a"], ["-m", "sub"], ["sub"], ["app.zip"]],
)
@pytest.mark.sampled(2)
def test_program_sees_what_it_would_under_python(folder, command):
    for name in "sub/a.py", "sub/__main__.py":
        folder.write(name, SURROUNDINGS, LOOP, "print(total)")
    with zipfile.ZipFile(folder.path / "app.zip", "w") as archive:
        archive.write(folder.path / "sub/a.py", "__main__.py")
    (status, *_), outcomes = folder.compare(*command, "--report", "--", "-m", "two words", "-h")
    assert (status, outcomes) == (0, {"<module>": "compiled"})


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("raise SystemExit(3)", 3),
        ("import sys; sys.exit('a message')", 1),
        ("open('missing')", 1),
        ("import missing", 1),
        ("import broken", 1),
        ("if total.missing: pass", 1),
        ("import numpy\nif numpy.ones(2): pass", 1),
        ("for i in range(3_000_000):\n    total += 1 / (2_999_000 - i)", 1),
        ("for i in range(3_000_000):\n    total += 1 if i < 2_999_000 else unknown", 1),
        ("try: 1 / 0\nexcept Exception as error: raise KeyError(1) from error", 1),
        ("import sys, traceback\nsys.excepthook = traceback.print_exception\n[][0]", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("import warnings; warnings.warn('look')", 0),
        ("import atexit; atexit.register(print, 'last')", 0),
        ("class A:\n    def __del__(self): sum([i * 2 for i in range(3**13)])\na = A()", 0),
        ("class A:\n    def __del__(self): print('gone')\na = A()", 0),
    ],
)
@pytest.mark.parametrize("command", [["a.py"], ["-m", "a"]])
@pytest.mark.sampled(5)
def test_endings(folder, command, ending, status):
    folder.write("a.py", LOOP, ending)
    folder.write("broken.py", "1 / 0")
    want, outcomes = folder.compare(*command)
    assert (want[0], outcomes["<module>"]) == (status, "compiled")


@pytest.mark.parametrize(
    "source",
    [
        "print(1)\nx = (",
        "print(1)\nreturn",
        "x = 1\nglobal x",
        "x = 1\nfrom __future__ import annotations",
    ],
)
def test_syntax_error_comes_before_any_effect(folder, source):
    folder.write("a.py", source)
    (status, output, errors), _ = folder.compare("a.py")
    assert (status, output, "SyntaxError" in errors) == (1, "", True)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").replace("    ", "\t").encode(),
        lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
    ],
)
@pytest.mark.sampled(2)
def test_script_as_people_save_it(folder, encode):
    (folder.path / "a.py").write_bytes(encode(LOOP + "print(ascii('é'), total)\n"))
    assert folder.compare("a.py") == ((0, "'\\xe9' 4499997.0\n", ""), {"<module>": "compiled"})


def test_only_what_pays_is_compiled(folder):
    program = """
        from __future__ import annotations
        from math import *
        from helper import heavy

        def cold(x: Undefined):
            return x * 2 + 1

        def words(n):
            for i in range(n):
                str(i).upper().split()

        def unused(): ...

        class Spring:
            def pull(self, x):
                return -sqrt(x) * 0.5 + x * x

            @staticmethod
            def settle(spring):
                x = 0.0
                for i in range(1_000_000):
                    x += spring.pull(i)
                return x

        if __name__ == "__main__":
            print(cold(1), cold(2), words(300_000), heavy(3_000_000), Spring.settle(Spring()))
    """
    folder.write("a.py", program)
    folder.write("helper.py", HEAVY)
    assert folder.compare("a.py")[1] == {
        "cold": "cold",
        "words": "no gain",
        "unused": "not called",
        "Spring.pull": "inlined",
        "Spring.settle": "compiled",
        "heavy": "compiled",
    }
    report = folder.start(STILLFRAME, "run", "--report", "a.py")[2]
    assert "helper.py:2 heavy (1 call, 1 region)" in report
    assert "nothing to gain:\n  a.py:9 words\n      line 11: it calls what is not" in report


def test_script_with_nothing_to_gain_does_not_import_numpy(folder):
    folder.write("a.py", "import sys\nfor i in range(99): x = i * i\nprint('numpy' in sys.modules)")
    assert folder.compare("a.py") == ((0, "False\n", ""), {})


def test_own_module_hides_one_that_the_command_has_imported(folder):
    folder.write("argparse.py", HEAVY)
    folder.write("a.py", "import argparse; print(argparse.heavy(3_000_000))")
    assert folder.compare("a.py")[1] == {"heavy": "compiled"}


def test_include_and_exclude(folder):
    folder.write("site-packages/theirs/__init__.py", HEAVY.replace("heavy", "installed"))
    folder.write("mine.py", HEAVY)
    program = """
        import sys; sys.path.append("site-packages")
        import mine, theirs
        print(mine.heavy(3_000_000), theirs.installed(3_000_000))
    """
    folder.write("a.py", program)
    assert folder.compare("a.py")[1] == {"heavy": "compiled"}
    swapped = ["--include", "theirs", "--exclude", "mine,other"]
    assert folder.compare("a.py", options=swapped)[1] == {"installed": "compiled"}
    folder.write("pyproject.toml", "[tool.stillframe]\ninclude = ['theirs']")
    assert folder.compare("a.py")[1] == {"heavy": "compiled", "installed": "compiled"}


def test_numpy_itself_can_be_included(folder):
    program = """
        import numpy as np
        print(np.polyval([1.0, 2, 3], np.arange(5.0)))
    """
    folder.write("a.py", program)
    assert (
        folder.compare("a.py", options=["--eager", "--include", "numpy"])[1]["polyval"]
        == "compiled"
    )


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.sampled(2)
def test_children_are_accelerated(folder, method):
    program = f"""
        import multiprocessing

        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.map(heavy, [3_000_000]))
    """
    folder.write("a.py", HEAVY, program)
    status, output, log = folder.start(STILLFRAME, "run", "--log", "info", "a.py")
    assert (status, output) == (0, "[4499997.0]\n")
    assert "compiled heavy from line 4" in log


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a script"),
        (["missing.py"], "cannot open missing.py: there is no such file"),
        (["--num-threads", "many", "a.py"], "--num-threads cannot be 'many'"),
        (["--include", "a/b", "a.py"], "--include cannot be"),
        (["--json", "no/folder.json", "a.py"], "cannot write no/folder.json"),
    ],
)
def test_bad_input(folder, arguments, message):
    folder.write("a.py", "print('ran')")
    status, output, errors = folder.start(STILLFRAME, "run", *arguments)
    assert (status, output, message in errors, "Traceback" in errors) == (2, "", True, False)


@pytest.mark.parametrize("ending", ["import numpy", "pass"])
def test_import_hook_runs_while_numpy_is_imported(folder, ending):
    program = """
        import sys

        class Finder:
            def find_spec(self, name, *_):
                len(name) * 2

        sys.meta_path.insert(0, Finder())
    """
    folder.write("a.py", program, ending, LOOP, "print(total)")
    assert folder.compare("a.py", options=["--eager"])[1]["<module>"] == "compiled"


def test_programs_own_logging_shows_nothing_of_ours(folder):
    folder.write("a.py", "import logging; logging.basicConfig(level=logging.DEBUG)", LOOP)
    assert folder.compare("a.py") == ((0, "", ""), {"<module>": "compiled"})


def test_source_that_is_too_deep_as_a_tree(folder):
    folder.write("a.py", HEAVY, "x = 1\nprint(heavy(9), " + "x + " * 1500 + "x)")
    assert folder.compare("--", "a.py")[0] == (0, "11.0 1501\n", "")


def test_numeric_loop_after_one_with_nothing_to_gain(folder):
    source = """
        def main():
            counts = {}
            for i in range(50_000):
                counts[str(i % 10)] = counts.get(str(i % 10), 0) + 1
            total = 0.0
            for i in range(3_000_000):
                total += (i - 7) * 0.5
            print(counts, total)
        main()
    """
    folder.write("a.py", source)
    assert folder.compare("a.py")[1] == {"main": "compiled"}


def test_warning_of_the_parser_is_given_once(folder):
    folder.write("a.py", LOOP, "print(total is 1)")
    (_, _, errors), outcomes = folder.compare("a.py")
    assert (errors.count("SyntaxWarning"), outcomes) == (1, {"<module>": "compiled"})
