"""Writes programs that pass arrays, views, tuples and NaNs between variables in nested loops."""

import math
import random

import numpy as np

import stillframe as sf
from fuzz.runner import Outcome
from support.modes import retiring_off
from support.oracle import assert_same_behaviour, observe

_KINDS = {
    "arrays": (
        ("a", "b", "u", "v"),
        ("{0}[:]", "{0}[::-1]", "{0} + 1", "{0}.reshape({0}.shape)", "grid[{i} % 2]", "{0}.T"),
    ),
    "tuples": (("pair", "p", "q"), ("({i}, {0}[0])", "{0}[::-1]", "(n, 1)", "origin", "{0}[:]")),
    "floats": (("nan", "x", "y"), ("np.nan", "math.inf", "float({i})", "0.5 * {i}")),
}


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.kinds = self.rng.sample(sorted(_KINDS), self.rng.randint(1, 3))
        self.lines = []

    def condition(self, index):
        kind = self.rng.choice(self.kinds)
        if kind != "floats" and self.rng.random() < 0.4:
            return "{} is {}".format(*self.rng.sample(_KINDS[kind][0], 2))
        return f"({index} + n) % {self.rng.randint(2, 3)} == {self.rng.randint(0, 1)}"

    def assignment(self, index):
        rng = self.rng
        kind = rng.choice(self.kinds)
        names, makers = _KINDS[kind]
        target, other = rng.sample(names, 2)
        forms = [
            f"{target} = {other}",
            f"{target} = {other}",
            f"{target}, {other} = {other}, {target}",
            f"{target} = {rng.choice(makers).format(rng.choice(names), i=index)}",
            f"{target} = {rng.choice(makers).format(rng.choice(names), i=index)}",
            f"{target} = {other} if {self.condition(index)} else {rng.choice(names)}",
        ]
        if kind == "arrays":
            forms.append(f"{target}[0] += 1")
        if kind != "floats":
            forms.append(f"count = count * 3 % 1009 + ({target} is {other})")
        return rng.choice(forms)

    def block(self, depth, index, is_in_loop=False):
        indent = "    " * depth
        for _ in range(self.rng.randint(1, 3)):
            choice = self.rng.random()
            if choice < 0.35 and depth < 4:
                self.lines.append(f"{indent}for i{depth} in range(n - {self.rng.randint(0, 3)}):")
                self.block(depth + 1, f"i{depth}", True)
            elif choice < 0.5 and depth < 4:
                self.lines.append(f"{indent}if {self.condition(index)}:")
                self.block(depth + 1, index, is_in_loop)
                if is_in_loop and self.rng.random() < 0.3:
                    self.lines.append(f"{indent}    {self.rng.choice(['break', 'continue'])}")
            else:
                self.lines.append(indent + self.assignment(index))


def write_alias_program(seed):
    writer = _Writer(seed)
    writer.block(1, "n")
    names = [name for kind in writer.kinds for name in _KINDS[kind][0]]
    results = writer.rng.sample(names, writer.rng.randint(1, len(names)))
    return "\n".join(
        [
            "def f(a, b, grid, pair, nan, n):",
            "    u, v, p, q, x, y, count = a, b * 2, pair, (n, 1), nan, 0.0, 0",
            "    origin = (0, 1)",
            *writer.lines,
            f"    return count, {', '.join(results)}\n",
        ]
    )


def run_alias_program(seed):
    """Raise `AssertionError` on any difference."""
    source = write_alias_program(seed)
    names = {"np": np, "math": math, "__name__": __name__}
    exec(compile(source, f"<aliases {seed}>", "exec"), names)
    nan = float("nan")

    def run(function, n):
        grid = np.arange(20.0).reshape(2, 10)
        return observe(function, (np.arange(10.0), np.ones(10), grid, (n, 7), nan, n))

    def sentinels(observation):
        return [(value is nan, value is np.nan, value is math.inf) for value in observation.result]

    decorated = sf.try_ast(names["f"])
    with retiring_off():
        for n in (5, 2, 4, 0):
            want, got = run(names["f"], n), run(decorated, n)
            try:
                assert_same_behaviour(want, got)
                assert sentinels(got) == sentinels(want), "a float has changed its identity"
            except AssertionError as difference:
                raise AssertionError(f"seed {seed}, n = {n}: {difference}\n{source}") from None
    return Outcome("compiled" if sf.stats(decorated).compiled_calls else "handed back", [])
