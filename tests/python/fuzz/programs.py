"""Writes random programs.

Each candidate is tried on NumPy as it is written, and kept only if it works, so programs are
nearly always valid without the generator knowing any rule of promotion or broadcasting. Only exact
operations are used, which lets results be compared bit for bit and decide branches.
"""

import math
import random
import textwrap
import warnings
from types import SimpleNamespace

import numpy as np

from fuzz.inputs import DTYPES, FLOATS

_OPERATORS = ["+", "-", "*"] * 3 + ["/", "//", "%", "&", "|", "^", "<<", ">>"]
_COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
_UNARY = ["negative", "abs", "sign", "square", "sqrt", "floor", "ceil", "rint", "isnan", "isfinite"]
_BINARY = ["minimum", "maximum", "logical_and", "logical_xor", "fmod", "subtract"]
_HELPERS = """
def blend(p, q, weight=2):
    if weight > 1:
        return p * weight - q
    return q

def bump(p, index):
    p[index] += True
    return p[index]
"""


class Invalid(Exception):
    """A candidate is outside what is compared."""


def _is_supported(value):
    if isinstance(value, SimpleNamespace):
        return all(map(_is_supported, vars(value).values()))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.name in DTYPES and value.dtype.char not in "qQ" and value.size < 20000
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**50)


class Writer:
    def __init__(self, rng: random.Random, make_arguments):
        self.rng = rng
        self.make_arguments = make_arguments
        self.lines = []
        self.scope = {}
        self.counter = 0

    def program(self):
        """The source of a function `f`."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.replay()
            for _ in range(self.rng.randint(2, 7)):
                self.try_statement()
            names = self.names(lambda _: True)
            results = {*names[-2:], *self.rng.sample(names, 2)}
            lines = [*self.lines, f"return {', '.join(sorted(results))}, a + a"]
            if self.rng.random() < 0.05:
                lines.insert(self.rng.randrange(len(lines)), "bump(a, len(a) + n)")
        body = textwrap.indent("\n".join(lines), "    ")
        return f"{_HELPERS}\ndef f({', '.join(self.make_arguments())}):\n{body}\n"

    def replay(self):
        self.globals = {"np": np, "math": math}
        exec(_HELPERS, self.globals)
        self.scope = self.make_arguments()
        self.run(self.lines)

    def run(self, lines):
        # An early return is left out, so that what follows it is tried too.
        exec("\n".join(lines).replace("return ", "_ = "), self.globals, self.scope)
        self.scope.pop("_", None)
        if not all(map(_is_supported, self.scope.values())):
            raise Invalid

    def try_statement(self):
        for _ in range(20):
            try:
                statement = self.statement(depth=0, in_loop=False)
                self.replay()
                self.run([statement])
            except Exception:
                self.replay()
            else:
                self.lines.append(statement)
                return

    def value(self, text):
        value = eval(text, self.globals, self.scope)
        if not _is_supported(value):
            raise Invalid
        return value

    def names(self, wanted):
        return [name for name, value in self.scope.items() if wanted(value)]

    def new_name(self, prefix):
        self.counter += 1
        return f"{prefix}{self.counter}"

    def attempt(self, make, fallback):
        for _ in range(6):
            try:
                text = make()
                self.value(text)
            except Exception:
                continue
            return text
        return fallback

    # Expressions

    def integer(self):
        name = self.rng.choice(self.names(lambda value: type(value) is int) or ["1"])
        return self.rng.choice([str(self.rng.randint(-3, 4)), name, f"{name} - 1", f"-{name}"])

    def index(self, rank):
        rng = self.rng

        def part():
            bounds = [self.integer() if rng.random() < 0.4 else "" for _ in range(2)]
            step = rng.choice(["2", "-1", "-2", self.integer()]) if rng.random() < 0.25 else ""
            return rng.choice([f"{bounds[0]}:{bounds[1]}:{step}"] * 4 + [self.integer(), "None"])

        parts = [part() for _ in range(rng.randint(1, max(rank, 1)))]
        if rng.random() < 0.15:
            parts.insert(rng.randint(0, len(parts)), "...")
        return ", ".join(parts)

    def attribute(self, name):
        return f"{self.rng.choice(['first', 'second'])}.{name}"

    def array_name(self):
        return self.rng.choice(self.names(lambda value: isinstance(value, np.ndarray)))

    def element(self):
        name = self.array_name()
        return f"{name}[{', '.join(self.integer() for _ in range(self.scope[name].ndim)) or '()'}]"

    def view(self, source):
        rank = np.ndim(self.value(source))
        axes = tuple(self.rng.sample(range(rank), rank))
        return self.rng.choice(
            [f"{source}[{self.index(rank)}]"] * 5
            + [f"{source}.T", f"{source}.transpose({axes})", f"{source}.reshape(-1)"]
            + [f"{source}.reshape({source}.shape[::-1])"]
        )

    def reduction(self, source):
        value = np.asarray(self.value(source))
        axes = tuple(self.rng.sample(range(value.ndim), self.rng.randint(0, value.ndim)))
        axis = self.rng.choice([None, axes, -1, 0])
        options = f"axis={axis}, keepdims={self.rng.random() < 0.4}"
        kind = self.rng.choice(["sum", "prod", "min", "max", "any", "all", "mean"])
        if kind == "mean":
            if value.size == 0:
                raise Invalid
            return f"np.mean({source} > 0, {options})"
        if value.dtype.kind == "f" and kind in ("sum", "prod"):
            source = f"({source} > 0).astype(np.{value.dtype.name})"
        # Which zero is the larger is left open, and adding one settles it.
        return f"(np.{kind}({source}, {options}) + {value.dtype.kind != 'b' and 0})"

    def conversion(self, source):
        dtype = self.rng.choice(DTYPES)
        if np.asarray(self.value(source)).dtype.kind == "f" and dtype not in [*FLOATS, "bool"]:
            source = f"np.where(abs({source}) < 100, abs({source}), 0)"
        return self.rng.choice(
            [
                f"{source}.astype(np.{dtype})",
                f"{source}.copy()",
                f"np.zeros_like({source})",
                f"np.ones({source}.shape, np.{dtype})",
            ]
        )

    def where(self, condition, first, second):
        self.value(f"{first} * {second}")  # What a Python int does that is out of range is open.
        return f"np.where({condition}, {first}, {second})"

    def array(self, depth=0):
        rng = self.rng
        if depth > 2 or rng.random() < 0.15 * depth:
            return self.array_name()

        def inner():
            return self.array(depth + 1)

        def operand():
            return inner() if rng.random() < 0.6 else self.scalar(depth + 1)

        def binary(operators):
            operands = [inner(), operand()]
            rng.shuffle(operands)
            return f"({operands[0]} {rng.choice(operators)} {operands[1]})"

        makers = [
            *[lambda: binary(_OPERATORS)] * 5,
            *[lambda: self.view(inner())] * 4,
            lambda: binary(_COMPARISONS),
            lambda: self.attribute("array"),
            lambda: f"({rng.choice('-~+')}{inner()})",
            lambda: f"({inner()} ** 2)",
            lambda: f"np.{rng.choice(_UNARY)}({inner()})",
            lambda: f"np.{rng.choice(_BINARY)}({inner()}, {operand()})",
            lambda: self.where(inner(), operand(), inner()),
            lambda: f"(np.clip({inner()}, {operand()}, {operand()}) + False)",
            lambda: f"(({inner()} > 0).astype(np.{rng.choice(DTYPES)}) @ ({inner()} > 0).T)",
            lambda: f"blend({inner()}, {operand()}, weight={self.integer()})",
            lambda: self.reduction(inner()),
            lambda: self.conversion(inner()),
        ]
        return self.attempt(lambda: rng.choice(makers)(), self.array_name())

    def scalar(self, depth=0):
        rng = self.rng
        literal = rng.choice(["0", "1", "2", "3", "7", "0.5", "2.5", "(-1)", "(-0.25)", "True"])
        if depth > 2 or rng.random() < 0.25 * depth:
            return rng.choice([literal, *self.names(np.isscalar)])

        def inner():
            return self.scalar(depth + 1)

        makers = [
            *[lambda: f"({inner()} {rng.choice(_OPERATORS)} {inner()})"] * 4,
            *[self.element] * 3,
            lambda: self.attribute("value"),
            lambda: f"({inner()} {rng.choice(_COMPARISONS)} {inner()})",
            lambda: f"({rng.choice(['-', '~', 'not '])}{inner()})",
            lambda: f"({inner()} {rng.choice(['and', 'or'])} {inner()})",
            lambda: f"({inner()} if {inner()} else {inner()})",
            lambda: f"{rng.choice(['min', 'max'])}({inner()}, {inner()})",
            lambda: f"{rng.choice(['abs', 'float', 'math.sqrt'])}({inner()})",
            lambda: f"{rng.choice(['int', 'math.floor'])}(float({inner()}) % 99.5)",
            lambda: f"{self.array_name()}.{rng.choice(['size', 'ndim', 'shape[-1]'])}",
        ]
        return self.attempt(lambda: rng.choice(makers)(), literal)

    # Statements. Each is run as it is written, so that those after it see its variables.

    def simple_statement(self, depth):
        rng = self.rng
        target = self.array_name()
        view = f"{target}[{self.index(self.scope[target].ndim)}]"
        update = rng.choice(["=", "=", "+=", "-=", "*=", "//=", "|="])
        scalar = rng.choice(self.names(np.isscalar))
        kind = rng.random()
        if kind < 0.3:
            return f"{target if depth else self.new_name('v')} = {self.array()}"
        if kind < 0.5:
            start = f"{scalar} {update}" if depth else f"{self.new_name('t')} ="
            return f"{start} {self.scalar()}"
        if kind < 0.55:
            other = self.array_name()
            return f"{target}, {other} = {other}, {target}"
        if kind < 0.6:
            return f"{self.attribute('value')} {update} {self.scalar()}"
        if kind < 0.65:
            return f"{self.attribute('array')} = {self.array()}"
        destination = rng.choice([view, view, view, f"{target}[...]", self.element()])
        source = rng.choice([self.array, self.array, self.scalar])()
        if (
            self.scope[target].dtype.kind in "iu"
            and np.asarray(self.value(source)).dtype.kind == "f"
        ):
            source = f"({source} > 0)"
        return f"{destination} {update} {source}"

    def block(self, depth, in_loop):
        statements = []
        for _ in range(self.rng.randint(1, 3)):
            for _ in range(5):
                try:
                    statements.append(self.statement(depth + 1, in_loop))
                except Exception:
                    continue
                break
        return textwrap.indent("\n".join(statements or ["pass"]), "    ")

    def loop(self, depth):
        rng = self.rng
        name = self.new_name("i")
        kind = rng.random()
        if kind < 0.25:
            self.scope[name] = 0
            head = f"{name} = 0\nwhile {name} < {rng.randint(1, 4)}:\n    {name} += 1"
            del self.scope[name]
            return f"{head}\n{self.block(depth, True)}"
        iterable = rng.choice(
            [
                f"range({self.integer()})",
                "range(1, 4)",
                "range(5, n, -2)",
                f"{self.array_name()}[:3]",
            ]
        )
        target, iterable = rng.choice(
            [(name, iterable)] * 4
            + [(name, f"reversed({iterable})"), (f"{name}, _", f"zip({iterable}, (1, 2, 3))")]
            + [(f"{name}, _", f"enumerate({iterable})")]
        )
        self.scope[name] = 0
        self.run([f"for {target} in {iterable}: break"])
        body = self.block(depth, True)
        del self.scope[name]
        return f"for {target} in {iterable}:\n{body}"

    def statement(self, depth, in_loop):
        rng = self.rng
        kind = rng.random() + 0.15 * depth
        if kind < 0.2:
            return self.loop(depth)
        if kind < 0.35:
            text = f"if {self.scalar()}:\n{self.block(depth, in_loop)}"
            return text if rng.random() < 0.5 else f"{text}\nelse:\n{self.block(depth, in_loop)}"
        if in_loop and kind < 0.45:
            leave = rng.choice(["break", "continue", f"return {self.array()}, a + a"])
            return f"if {self.scalar()}:\n    {leave}"
        text = self.simple_statement(depth)
        self.run([text])
        return text
