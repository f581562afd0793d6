"""Random programs with loops, branches, views and writes, whose numbers stay small."""

import linecache
import random

import numpy as np

import stillframe as sf
from fuzz.runner import Outcome
from support.differences import central, check_gradient

_VECTORS = ["a", "b", "c"]
_SCALARS = ["x", "y"]


class _Writer:
    """Vectors have five elements, and `m` is 5 by 5. Any two names may come to be one array."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.counters = []

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def index(self):
        return self.rng.choice(["0", "2", "-1", "n", *(f"{i} % 5" for i in self.counters * 3)])

    def place(self):
        name = self.rng.choice(_VECTORS)
        return self.rng.choice(
            [name] * 4 + [f"{name}[::-1]", f"m[{self.index()}]", f"m[:, {self.index()}]"]
        )

    def scalar(self, depth=2):
        if depth == 0:
            return self.rng.choice([*_SCALARS, *_SCALARS, "0.3", f"{self.place()}[{self.index()}]"])
        s, v = (lambda: self.scalar(depth - 1)), (lambda: self.vector(depth - 1))
        return self.pick(
            lambda: self.scalar(0),
            lambda: f"({s()} {self.rng.choice('+-*')} {s()})",
            lambda: f"math.sin({s()})",
            lambda: f"{v()}.{self.rng.choice(['mean', 'max', 'prod'])}()",
            lambda: f"({v()} @ {v()} / 4)",
            lambda: f"({s()} if {self.condition()} else {s()})",
        )

    def vector(self, depth=2):
        if depth == 0:
            return self.place()
        s, v = (lambda: self.scalar(depth - 1)), (lambda: self.vector(depth - 1))
        return self.pick(
            self.place,
            lambda: f"({v()} {self.rng.choice('+-*')} {v()})",
            lambda: f"({v()} * {s()})",
            lambda: f"np.{self.rng.choice(['tanh', 'cos', 'cumsum'])}({v()})",
            lambda: f"({self.rng.choice(['m', 'm.T'])} @ {v()} / 4)",
            lambda: f"np.where({v()} > 0.11, {v()}, {s()})",
            lambda: f"{v()}[order]",
            lambda: f"np.roll({v()}, n)",
            lambda: f"(m * {v()}).mean({self.rng.choice('01')})",
            lambda: f"np.full(5, {s()})",
        )

    def condition(self):
        return self.rng.choice([f"{self.scalar(0)} > 0.137", f"{self.index()} == 2"])

    def simple(self):
        rng = self.rng
        vector, other = rng.sample(_VECTORS, 2)
        return self.pick(
            lambda: f"{rng.choice(_SCALARS)} = math.sin({self.scalar()})",
            lambda: f"{rng.choice(_SCALARS)} += 0.1 * math.cos({self.scalar()})",
            lambda: "x, y = y, x",
            lambda: f"{vector} = np.sin({self.vector()})",
            lambda: f"{vector} = {self.place()}",
            lambda: f"{vector}, {other} = {other}, {vector}",
            lambda: (
                f"{self.place()}[:] {rng.choice(['=', '+=', '-=', '*='])} "
                f"0.4 * np.cos({self.vector()})"
            ),
            lambda: (
                f"{self.place()}[{self.index()}] {rng.choice(['=', '+=', '*='])} "
                f"np.tanh({self.scalar()})"
            ),
            lambda: f"{vector}[1:-1] += 0.1 * ({other}[2:] - 2 * {vector}[1:-1] + {other}[:-2])",
            lambda: f"{vector}[1:] = {other}[:-1]",
            lambda: f"{vector}[order] = np.sin({self.vector()})",
            lambda: f"{vector}[{other} > 0.21] *= 0.7",
            lambda: f"m[:] = 0.8 * m.T + 0.1 * np.outer({vector}, np.cos({other}))",
            lambda: f"m = np.sin(m + {self.place()})",
        )

    def block(self, depth):
        return [line for _ in range(self.rng.randint(1, 4)) for line in self.statement(depth)]

    def statement(self, depth):
        rng = self.rng
        kind = rng.choice(["simple"] * 5 + ["if", "for", "for", "while", "leave"] * (depth < 3))
        if kind == "simple":
            return [self.simple()]
        if kind == "leave":
            ways = ["return x + a[1] * b.sum()"] + ["break", "continue"] * 3 * bool(self.counters)
            return [f"if {self.condition()}:", f"    {rng.choice(ways)}"]
        if kind == "if":
            lines = [f"if {self.condition()}:", *_indented(self.block(depth + 1))]
            return lines + (
                ["else:", *_indented(self.block(depth + 1))] if rng.random() < 0.5 else []
            )
        counter = f"i{depth}"
        head = [f"for {counter} in range({rng.choice(['n', '2', '7', *self.counters])}):"]
        if kind == "while":
            head = [
                f"{counter} = 0",
                f"while {counter} < 5 + 3 * math.sin(x):",
                f"    {counter} += 1",
            ]
        self.counters.append(counter)
        body = self.block(depth + 1)
        self.counters.pop()
        return [*head, *_indented(body)]


def _indented(lines):
    return [f"    {line}" for line in lines]


def write_smooth_program(seed):
    writer = _Writer(seed)
    body = [
        *writer.block(0),
        *writer.block(0),
        "return x - y * (a @ np.cos(b + c)) + (m * c).sum()",
    ]
    return "\n".join(["def program(a, b, c, m, x, y, n, order):", *_indented(body), ""])


def run_smooth_program(seed):
    """Raise `AssertionError` if a derivative is wrong, with or without checkpoints."""
    source, file = write_smooth_program(seed), f"<smooth program {seed}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    scope = {"np": np}
    exec(compile(source + "import math", file, "exec"), scope)
    program = scope["program"]
    rng = np.random.default_rng(seed)
    arguments = (
        *(rng.uniform(-1, 1, shape) for shape in (5, 5, 5, (5, 5))),
        *rng.uniform(-1, 1, 2).tolist(),
        3,
        np.array([3, 0, 4, 0, 1]),
    )
    for number in range(6):
        slopes = (central(program, arguments, number, step) for step in (1e-6, 1e-5))
        if not np.allclose(*slopes, 1e-5, 1e-6):
            return Outcome("not smooth", [], 0)
    try:
        want = check_gradient(program, *arguments)
        got = sf.grad(program, range(6), memory_budget=1)(*arguments)
        for pair in zip(got, want, strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-11)
    except (AssertionError, sf.GradientError) as difference:
        raise AssertionError(f"seed {seed}: {difference}\n{source}") from None
    return Outcome("compiled", [], 0)
