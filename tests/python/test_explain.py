"""`sf.explain`."""

import numpy as np
import pytest

import stillframe as sf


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


def test_each_line_is_marked_and_nothing_runs():
    x = np.ones((2, 2))
    report = sf.explain(layer, x, np.ones((2, 2)), verbose=True)
    assert notes_after(report, "hidden = x @ weights") == "-> library call: matmul"
    assert notes_after(report, "for _ in range(2):") == "-> native loop"
    assert notes_after(report, "relu(hidden * 2)") == "-> fused kernel 1: multiply, add, assign"
    assert notes_after(report, "np.maximum(x, 0)") == "-> fused kernel 1: maximum"
    assert "a call of `print`" in notes_after(report, "print(x)")
    assert "fused maximum" in report.graph
    assert (x == 1).all()
    assert sf.stats(layer).calls == 0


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
