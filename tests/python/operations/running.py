"""Runs one case on many arguments."""

import itertools
import os
import re
from collections import Counter
from contextlib import nullcontext

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings

import stillframe as sf
from operations.arguments import NAMES, variables
from support.modes import CPUS, for_cpu, forced_heat
from support.oracle import Tolerance, assert_same_behaviour, observe

MARKS = re.compile(r"(?P<rank>\d?)(?:(?P<kinds>[biufc]+):)? ?(?P<source>.*)")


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
    """Compare with NumPy, and count the examples by how they ran.

    They are compiled for each processor in turn, and every fourth as a hot region.
    """
    marks = MARKS.fullmatch(case)
    source = marks["source"]
    names = names_in(source)
    tolerance = Tolerance(owners=False)
    ways = Counter()
    modes = zip(itertools.cycle(CPUS), itertools.cycle([False, False, False, True]))

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(variables(names, marks["kinds"] or "biufc", int(marks["rank"] or 0)))
    def compare_in_turn(make):
        cpu, is_hot = next(modes)
        with (
            for_cpu(os.environ.get("STILLFRAME_CPU", cpu)),
            forced_heat() if is_hot else nullcontext(),
        ):
            compare(make)

    def compare(make):
        function = function_of(source, names)
        decorated = sf.try_ast(function)
        want = observe(function, make())
        got = observe(decorated, make())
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
            is_native = "role=library_call" not in sf.preview(decorated, *make()).graph
            ways["native" if is_native else "library"] += 1

    compare_in_turn()
    return ways
