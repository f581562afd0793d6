"""`stillframe run`, against `python`."""

import py_compile
import signal
import sys
import zipfile

import pytest

from support.processes import HEAVY, LOOP, STILLFRAME, STILLFRAME_AT_ONCE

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
    assert (status, outcomes["<module>"]) == (0, "compiled")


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
        ("import sys\nsys.excepthook = lambda *_: 1 / 0\n[][0]", 1),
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


def compiled(outcomes):
    return {name for name, outcome in outcomes.items() if outcome == "compiled"}


def test_only_hot_code_is_compiled(folder):
    program = """
        from __future__ import annotations
        from math import *
        from helper import heavy

        def cold(x: Undefined):
            return x * 2 + 1

        class Spring:
            def pull(self, x):
                return -sqrt(x) * 0.5 + x * x

            @staticmethod
            def settle(spring):
                x = 0.0
                for i in range(2_000_000):
                    x += spring.pull(i) * 0.5 + (i % 3) * 0.25 - (i % 5) * 0.125
                return x

        if __name__ == "__main__":
            print(cold(1), cold(2), heavy(3_000_000), Spring.settle(Spring()))
    """
    folder.write("a.py", program)
    folder.write("helper.py", HEAVY)
    outcomes = folder.compare("a.py")[1]
    assert compiled(outcomes) - {"Spring.pull"} == {"Spring.settle", "heavy"}


@pytest.mark.parametrize("options", [[], ["--eager"]])
def test_numpy_is_not_imported_for_a_program_that_has_no_use_for_it(folder, options):
    program = """
        import math, random, sys

        def pick(items):
            return random.choices(items)[0]

        def main():
            random.seed(1)
            counts, total = {}, 0.0
            for i in range(200_000):
                counts[i % 9] = counts.get(i % 9, 0) + pick([1, 2, 3])
                total += math.sin(i) ** 3 + math.exp(-i) + random.random() + abs(1j * i)
            print(counts, total, "numpy" in sys.modules)

        main()
    """
    folder.write("a.py", program)
    (_, output, _), outcomes = folder.compare("a.py", options=options)
    assert (output.split()[-1], outcomes["main"]) == ("False", "compiled")


def test_numpy_can_be_imported_after_something_was_compiled(folder):
    program = """
        def total_of(items):
            return sum([2 * item for item in items])

        print(total_of([1.5, 2]))
        import numpy as np
        print(repr(total_of([np.float32(1.5), 2])), total_of([np.ones(2), 1]))
    """
    folder.write("a.py", program)
    assert folder.compare("a.py", options=["--eager"])[1]["total_of"] == "compiled"


@pytest.mark.parametrize("file", ["argparse.py", "argparse/__init__.py"])
@pytest.mark.sampled(1)
def test_own_module_hides_one_that_the_command_has_imported(folder, file):
    folder.write(file, HEAVY)
    folder.write("a.py", "import argparse; print(argparse.heavy(3_000_000))")
    assert compiled(folder.compare("a.py")[1]) == {"heavy"}


@pytest.mark.parametrize("options", [[], ["--eager"]])
def test_own_module_is_not_taken_for_the_standard_one_of_its_name(folder, options):
    folder.write("math.py", "def sqrt(x): return x + 1")
    folder.write("bisect.py", "def bisect_left(items, x): return 7")
    program = """
        import bisect, math

        def main():
            total, items = 0, [1, 2, 3]
            for i in range(1_000_000):
                total += math.sqrt(i) + bisect.bisect_left(items, i) + sum(k for k in items)
            return total

        print(main())
    """
    folder.write("a.py", program)
    assert "main" in compiled(folder.compare("a.py", options=options)[1])


def test_compiler_runs_no_module_or_import_hook_of_the_programs(folder):
    for name in "math", "cmath", "array", "operator":
        folder.write(f"{name}.py", "print('imported', __name__)")
    program = """
        import builtins

        def main():
            total = 0j
            for i in range(1_000_000):
                total += sum(k * 1j for k in (i, 1)) / (i + 1j) + len(bytes(2))
            return total

        real, builtins.__import__ = builtins.__import__, lambda name, *_: print("hook", name)
        result = main()
        builtins.__import__ = real
        print(result)
        import array
    """
    folder.write("a.py", program)
    want = folder.start(sys.executable, "a.py")
    status, output, log = folder.start(*STILLFRAME_AT_ONCE, "--eager", "a.py")
    assert (status, output, log) == want
    assert "main" in compiled(folder.compare("a.py")[1])


def test_freed_memory_is_reused_without_page_faults(folder):
    program = """
        import resource

        def faults():
            return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt

        before = faults()
        for _ in range(20):
            blocks = [b"x" * 400_000 for _ in range(10)]
            del blocks
        print(faults() - before)
    """
    folder.write("a.py", program)
    plain = int(folder.start(sys.executable, "a.py")[1])
    assert int(folder.start(STILLFRAME, "run", "a.py")[1]) < plain / 4


def test_compiled_script(folder):
    folder.write("a.py", LOOP, "print(total, __file__, type(__loader__))")
    py_compile.compile(folder.path / "a.py", folder.path / "b.pyc")
    assert compiled(folder.compare("b.pyc")[1]) == {"<module>"}


def test_include_and_exclude(folder, monkeypatch):
    folder.write("site-packages/theirs/__init__.py", HEAVY.replace("heavy", "installed"))
    folder.write("site-packages/theirs/part.py", HEAVY.replace("heavy", "of_part"))
    folder.write("mine.py", HEAVY)
    program = """
        import mine, theirs.part
        print(mine.heavy(2_000_000), theirs.installed(3_000_000), theirs.part.of_part(3_000_000))
    """
    folder.write("a.py", program)
    monkeypatch.setenv("PYTHONPATH", str(folder.path / "site-packages"))

    def compiled_with(*options):
        return compiled(folder.compare("a.py", options=options)[1])

    assert compiled_with() == {"heavy", "installed", "of_part"}
    assert compiled_with("--exclude", "mine,theirs", "--include", "theirs.part") == {"of_part"}
    assert compiled_with("--eager") == {"heavy"}
    folder.write("pyproject.toml", "[tool.stillframe]\ninclude = ['theirs']")
    assert compiled_with("--eager") == {"heavy", "installed", "of_part"}


def test_standard_library_is_accelerated_only_if_it_is_included(folder):
    folder.write("a.py", "import random; random.seed(1); random.shuffle(list(range(1_000_000)))")
    assert not compiled(folder.compare("a.py")[1])
    assert "Random.shuffle" in compiled(folder.compare("a.py", options=["--include", "random"])[1])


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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a script"),
        (["missing.py"], "cannot open missing.py: there is no such file"),
        (["--num-threads", "many", "a.py"], "--num-threads cannot be 'many'"),
        (["--include", "a/b", "a.py"], "--include cannot be"),
        (["--include", "nowhere", "a.py"], "--include nowhere: there is no such module"),
        (["--include", "a,json.nowhere", "a.py"], "--include json.nowhere: there is no such"),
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
    want, outcomes = folder.compare("a.py")
    assert (want, outcomes["<module>"]) == ((0, "", ""), "compiled")


@pytest.mark.parametrize("options", [[], ["--eager"]])
def test_source_that_is_too_deep_as_a_tree(folder, options):
    folder.write("a.py", HEAVY, "x = 1\nprint(heavy(9), " + "x + " * 1500 + "x)")
    assert folder.compare("--", "a.py", options=options)[0] == (0, "11.0 1501\n", "")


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
    assert compiled(folder.compare("a.py")[1]) == {"main"}


def test_warning_of_the_parser_is_given_once(folder):
    folder.write("a.py", LOOP, "print(total is 1)")
    (_, _, errors), outcomes = folder.compare("a.py")
    assert (errors.count("SyntaxWarning"), outcomes["<module>"]) == (1, "compiled")
