"""`STILLFRAME_DISABLED_PASSES` leaves passes out, and results stay as they are."""

import logging
import re
import sys

import numpy as np
import pytest

import stillframe as sf
from support.modes import forced_heat, passes_disabled
from support.oracle import check, noise
from support.paths import ROOT

REQUIRED = {"choose_products", "error_sources", "choose_math", "lower", "plan_buffers"}
# Every pass has text tests. These two are not part of the pipeline.
PASSES = {path.stem for path in ROOT.glob("tests/ir/*.txt")} - {"gradient", "offload"}


def new_program():
    """A function of its own, so that it is compiled anew, with work for most passes."""
    scope = {"np": np}
    source = """
def program(points, weights, counts):
    total = 0.0
    for i in range(len(weights)):
        weights[i] = np.sqrt(weights[i] * 2 + 1)
    for i in range(3):
        total += np.exp(weights).sum() + (points[i] * points[i]).sum()
    lengths = np.sqrt((points * points).sum(axis=1))
    return total, np.log(lengths) / np.log(lengths).max(), weights @ points, counts * 3 + 1
"""
    exec(source, scope)
    return scope["program"]


def arguments():
    return noise((40, 3)) + 3, noise(40) + 3, np.arange(40, dtype=np.uint8)


def passes_that_ran(caplog):
    return {found[1] for text in caplog.messages if (found := re.search(r" after (\w+):", text))}


@pytest.mark.parametrize("name", sorted(PASSES - REQUIRED - {"narrow", "fast_math"}))
def test_a_pass_can_be_left_out(name, caplog):
    with caplog.at_level(logging.DEBUG, "stillframe"), forced_heat(), passes_disabled(name):
        check(new_program(), *arguments())
    assert PASSES - passes_that_ran(caplog) == {name, "narrow", "fast_math"}


@pytest.mark.parametrize(
    ("name", "options"), [("narrow", {"device": "npu"}), ("fast_math", {"fastmath": True})]
)
def test_a_pass_for_an_option_can_be_left_out(name, options, caplog):
    for disabled in ((), (name,)):
        caplog.clear()
        with caplog.at_level(logging.DEBUG, "stillframe"), passes_disabled(*disabled):
            sf.preview(sf.to_static(lambda a: a * 3 + 1, **options), np.arange(9))
        assert (name in passes_that_ran(caplog)) == (not disabled)


@pytest.mark.parametrize("name", [*sorted(REQUIRED), "fuson"])
def test_other_names_are_refused(name):
    with pytest.raises(ValueError, match=r"can be turned off are .*fusion"), passes_disabled(name):
        pass


def test_the_environment_names_them(folder):
    script = "import stillframe as sf, numpy\n"
    script += "print(sf.preview(sf.to_static(lambda a: -a * 2), numpy.ones(9)).graph)"
    assert "fused" in folder.start(sys.executable, "-c", script)[1]
    status, graph, errors = folder.start(sys.executable, "-c", script, DISABLED_PASSES="cse,fusion")
    assert (status, errors) == (0, "")
    assert "negative" in graph
    assert "fused" not in graph
    _, graph, errors = folder.start(sys.executable, "-c", script, DISABLED_PASSES="lower")
    assert "STILLFRAME_DISABLED_PASSES='lower' is ignored" in errors
    assert "fused" in graph
