"""Runs one case on many arguments."""

import re
from collections import Counter

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings

import stillframe as sf
from operations.arguments import NAMES, variables
from oracle import Tolerance, assert_same_behaviour, observe

MARKS = re.compile(
    r"(?P<inexact>~?)(?P<finite>!?)(?P<rank>\d?)(?:(?P<kinds>[biufc]+):)? ?(?P<source>.*)"
)


# A sum that meets a NaN before two opposite infinities is not invalid, so its order shows.
SUMS = re.compile(r"(?<!cum)sum\(|mean|average|var|std|cov|norm|dot|inner|trace|@|add.reduce")
INVALID = "invalid value"


def has_nan(arguments):
    return any(isinstance(value, np.ndarray) and np.isnan(value).any() for value in arguments)


def names_in(source):
    bare = re.sub(r'"[^"]*"|for p, q|\(p, q\)', "", source)
    return [name for name in NAMES if re.search(rf"(?<![\w.]){name}(?![\w=])", bare)]


def function_of(source, names):
    *statements, last = source.split("; ")
    assigns = re.match(r"[^(=]*(\(.*\))?[^(=]* [-+*]?= ", last)
    body = "; ".join([*statements, last if assigns else f"return {last}"])
    namespace = {"np": np}
    exec(f"def case({', '.join(names)}): {body}", namespace)
    return namespace["case"]


def run_case(case, examples):
    """Compare with NumPy, and count the examples by how they ran."""
    marks = MARKS.fullmatch(case)
    source = marks["source"]
    names = names_in(source)
    tolerance = Tolerance(ulps=64 if marks["inexact"] else 0, of_largest=True, owners=False)
    ways = Counter()

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(
        variables(names, marks["kinds"] or "biufc", int(marks["rank"] or 0), bool(marks["finite"]))
    )
    def compare(make):
        function = function_of(source, names)
        decorated = sf.try_ast(function)
        want = observe(function, make())
        got = observe(decorated, make())
        if SUMS.search(source) and has_nan(make()):
            for seen in want, got:
                seen.warnings = {text for text in seen.warnings if not text.startswith(INVALID)}
                seen.places = {place for place in seen.places if place[0] in seen.warnings}
        try:
            assert_same_behaviour(want, got, tolerance)
        except AssertionError as difference:
            shown = [getattr(value, "strides", value) for value in make()]
            raise AssertionError(f"{difference}\nof {make()!r}\nwith strides {shown}") from None
        stats = sf.stats(decorated)
        if want.error is not None:
            ways["raises"] += 1
        elif stats.hand_backs or stats.graph_breaks or not stats.compiled_calls:
            ways["break" if stats.graph_breaks else "hand-back"] += 1
        else:
            is_native = "library call" not in sf.preview(decorated, *make()).graph
            ways["native" if is_native else "library"] += 1

    compare()
    return ways
