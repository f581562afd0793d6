"""`sf.explain`, `sf.preview`, `stillframe explain`, and names for `perf`."""

import html.parser
import os
import re
import sys
import threading
import time
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

import stillframe as sf
from support.processes import HEAVY, LOOP, STILLFRAME


def relu(x):
    return np.maximum(x, 0)


@sf.try_ast
def layer(x, weights, verbose):
    hidden = x @ weights
    for _ in range(2):
        x += relu(hidden * 2)
    if verbose:
        print(x)


def notes_after(report, source):
    lines = report.splitlines()
    start = next(i for i, line in enumerate(lines) if line.endswith(source))
    return lines[start + 1].strip()


@pytest.mark.parametrize("explain", [sf.explain, sf.preview])
def test_each_line_is_marked_and_the_arguments_stay(explain, capsys):
    x = np.ones((2, 2))
    report = explain(layer, x, np.ones((2, 2)), verbose=True)
    assert notes_after(report, "hidden = x @ weights") == "-> library call: matmul"
    assert notes_after(report, "for _ in range(2):") == "-> native loop"
    assert notes_after(report, "relu(hidden * 2)") == "-> fused kernel 1: multiply, add, assign"
    assert notes_after(report, "np.maximum(x, 0)") == "-> fused kernel 1: maximum"
    assert "a call of `print`" in notes_after(report, "print(x)")
    assert "fused maximum" in report.graph
    assert (x == 1).all()
    assert "Make the call outside" in report
    assert sf.stats(layer) == sf.Stats()
    assert bool(capsys.readouterr().out) == (explain is sf.explain)


def test_methods_and_functions_without_source():
    class Model:
        def scale(self, x):
            return x * 2

    assert "fused kernel 1: multiply" in sf.explain(Model().scale, np.ones(3))
    assert "scalar code" in sf.explain(eval("lambda x: x + 1"), 1)


def test_bad_input():
    with pytest.raises(TypeError, match="missing 2 required positional"):
        sf.explain(layer, 1)
    with pytest.raises(TypeError, match="with Python code"):
        sf.explain(len, [])


def test_function_past_the_budget_runs_plainly():
    namespace = {}
    exec("def huge(a):\n" + "    a = a * 0.5 + 1\n" * 9000 + "    return a", namespace)
    huge = namespace["huge"]
    decorated, caller = sf.try_ast(huge), sf.try_ast(lambda a: huge(a * 2) + 1)
    assert (decorated(1.0), sf.stats(decorated).compilations) == (2, 0)
    assert (list(caller(np.ones(2))), sf.stats(caller).graph_breaks) == ([3, 3], 1)
    for function in decorated, caller:
        assert "more than 50000 instructions" in sf.explain(function, np.ones(2))
    with pytest.raises(sf.CaptureError, match="Split it"):
        sf.to_static(huge)(1.0)


def test_lines_after_a_break_and_their_times():
    def f(a):
        b = a * 2
        time.sleep(0.2)
        return np.sqrt(b + np.random.rand())

    state = np.random.get_state()
    report = sf.explain(f, np.ones(1000))
    assert re.search(r"\d us +\d+% +\d+ +b = a \* 2\n +-> fused kernel 1: multiply", report)
    assert re.search(
        r"(\d{3} ms|\d s) +\d+% +\d+ +time.sleep\(0.2\)\n +-> break: a call of", report
    )
    assert "fused kernel 2: add, sqrt" in report
    np.testing.assert_equal(np.random.get_state(), state)


@pytest.mark.parametrize(
    ("body", "vectors", "threads"),
    [
        ("a[i] = a[i] * 2 + 1", "vectorised", "threaded if it is long"),
        (
            "a[i] = a[i - 1] * 2",
            "no vectors: one iteration may touch",
            "no threads: one iteration may touch",
        ),
        ("s = s * a[i] + 1", "no vectors: each iteration needs", "no threads: a variable passes"),
        ("out.append(a[i])", "no vectors: it works on Python", "no threads: it works on Python"),
    ],
)
def test_loops_say_why_not(body, vectors, threads, cpu):
    namespace = {}
    exec(f"def f(a, s, out):\n for i in range(1, len(a)):\n  {body}\n return s", namespace)
    if vectors == "vectorised" and sf._native.target_info()["vector bits"] == "128":
        vectors = "no vectors: the processor lacks AVX2"
    report = sf.explain(namespace["f"], np.ones(99), 0.0, [])
    assert (f"-> {vectors}" in report, f"-> {threads}" in report) == (True, True)


def test_call_that_raises_or_cannot_be_copied():
    assert "The call raised IndexError" in sf.explain(lambda a: (a * 2)[9], np.ones(2))
    report = sf.explain(lambda a, lock: a * 2, np.ones(2), threading.Lock())
    assert ("fused kernel 1" in report, "cannot be copied" in report) == (True, True)


def test_listings_and_colour(monkeypatch):
    report = sf.explain(relu, np.ones(3))
    assert "define " in report.ir
    assert re.search(r"relu:kernel:.*test_explain.py:\d+", report.assembly)
    assert "sf.mark" not in report.ir
    for name in "NO_COLOR", "FORCE_COLOR", "TERM":
        monkeypatch.delenv(name, raising=False)
    assert "\033" not in str(report)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert re.search("\033\\[32m +-> fused", str(report))
    assert "\033" not in report


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_page_stands_alone_and_keeps_text_as_text(folder):
    hostile = "<script>alert(1)</script>&amp;"
    program = f"""
        import numpy as np, stillframe as sf

        @sf.try_ast
        def f(a):
            for _ in range(9):
                b = np.exp(a @ a)  # {hostile} \033[2J
                a = b / b.sum()
            return a

        f(np.ones((9, 9)))
    """
    folder.write("<img src=x>.py", program)
    command = STILLFRAME, "explain", "--ir", "--assembly"
    assert folder.start(*command, "--html", "page.html", "<img src=x>.py") == (0, "", "")
    text = (folder.path / "page.html").read_text()
    page = Page(text)
    assert (page.tags & {"script", "img", "link"}, page.attributes & {"src", "href"}) == (
        set(),
        set(),
    )
    assert all(part in page.text for part in (hostile, "<img src=x>.py", "LLVM IR", "Assembly"))
    picture = ElementTree.fromstring(re.search("<svg.*?</svg>", text)[0])
    labels = [title.text for title in picture.iter("title")]
    assert labels[:3] == ["native loop", "library call: matmul", "kernel 1: exp"]
    assert len(picture.findall("path")) >= 3
    printed = folder.start(*command, "<img src=x>.py")[1]
    assert ("\033" in printed, "\\x1b[2J" in printed, ".text" in printed) == (False, True, True)


def test_command_explains_a_script_or_one_function(folder):
    folder.write("a.py", HEAVY, LOOP, "print(heavy(9))\nraise SystemExit(4)")
    status, whole, _ = folder.start(STILLFRAME, "explain", "a.py")
    assert (status, whole[:5]) == (4, "11.0\n")
    assert notes_after(whole, "in range(3_000_000):") == "-> native loop"
    one = folder.start(STILLFRAME, "explain", "a.py:heavy")[1]
    assert (notes_after(one, "in range(n):"), "3_000_000" in one) == ("-> native loop", False)
    folder.write("a.py", HEAVY)
    assert "never called" in folder.start(STILLFRAME, "explain", "a.py:light")[2]


def test_perf_map_names_executable_code_by_function_and_line(folder):
    program = """
        import os, numpy as np, stillframe as sf
        def wave(a):
            b = np.sin(a).sum()
            return np.cos(a) * b
        sf.try_ast(wave)(np.ones(9))
        print(os.getpid(), *(line.split()[0] for line in open("/proc/self/maps") if " r-x" in line))
    """
    folder.write("a.py", program)
    process, *ranges = folder.start(sys.executable, "a.py", PERF=1)[1].split()
    with open(f"/tmp/perf-{process}.map") as file:
        entries = [line.rstrip().split(" ", 2) for line in file]
    os.unlink(file.name)
    places = ("kernel", 4), ("kernel", 5), ("region", 4)
    assert sorted(name for *_, name in entries) == [
        f"sf::wave:{what}:{folder.path}/a.py:{line}" for what, line in places
    ]
    bounds = [[int(end, 16) for end in text.split("-")] for text in ranges]
    for start, size, _ in entries:
        assert any(low <= int(start, 16) <= high - int(size, 16) for low, high in bounds)


def test_command_finds_a_function_that_is_imported_late(folder):
    folder.write("work.py", "def double(x):\n    return x * 2.5\n")
    folder.write("a.py", "def main():\n    import work\n    work.double(2)\nmain()")
    status, output, errors = folder.start(STILLFRAME, "explain", "--report", "a.py:double")
    assert (status, "scalar code" in output, "double: compiled" in errors) == (0, True, True)
