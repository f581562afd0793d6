"""Writes random programs.

Each candidate is tried on NumPy as it is written, and kept only if it works, so programs are
nearly always valid without the generator knowing any rule of promotion or broadcasting. Results are
compared bit for bit, and the last bits of inexact operations decide branches and indices.

This module writes arithmetic, indexing, loops and branches. `families` adds the rest of Python.
"""

import contextlib
import random
import re
import textwrap
import warnings

import numpy as np

from fuzz.families import FAMILIES
from fuzz.inexact import Inexact
from fuzz.inputs import DTYPES, FLOATS
from fuzz.sandbox import Invalid, Sandbox, bounded_memory, is_array, is_real

_OPERATORS = ["+", "-", "*"] * 3 + ["/", "//", "%", "&", "|", "^", "<<", ">>"]
_COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
_UNARY = ["negative", "abs", "sign", "square", "sqrt", "floor", "ceil", "rint", "isnan", "isfinite"]
_BINARY = ["minimum", "maximum", "logical_and", "logical_xor", "fmod", "subtract"]
_LOOP = re.compile(r"^ *(for|while) ", re.MULTILINE)
_EARLY_RETURN = re.compile(r"return (?=.*, a \+ a$)", re.MULTILINE)


class Writer:
    def __init__(self, rng: random.Random, make_arguments, families, is_exact=False):
        """With `is_exact`, results do not depend on the method or on the order of a sum."""
        self.is_exact = is_exact
        self.rng = rng
        self.globals = ["LEVEL", "WEIGHTS"] if "scopes" in families else []
        self.sandbox = Sandbox(make_arguments, self.globals)
        self.scope = self.sandbox.scope
        self.names = self.sandbox.names
        self.value = self.sandbox.value
        self.families = [FAMILIES[name](self) for name in families]
        self.inexact = Inexact(self)
        self.lines = []
        self.counter = 0
        self.nesting = 0

    def program(self, statements=None, has_loop=False):
        """The source of a function `f`, to be run among the names of `library`."""
        rng = self.rng
        with warnings.catch_warnings(), bounded_memory():
            warnings.simplefilter("ignore")
            self.replay()
            count = statements or rng.randint(2, 5 if self.families else 7)
            loop_at = rng.randrange(count) if has_loop else None
            for number in range(count):
                self.try_statement(is_loop=number == loop_at)
            names = self.names(lambda value: not callable(value))
            results = {*names[-2:], *rng.sample(names, 2)}
            lines = [*self.lines, f"return {', '.join(sorted(results))}, a + a"]
        failures = ["bump(a, len(a) + n)"]
        failures += [line for family in self.families for line in family.uncaught]
        if rng.random() < (0.1 if self.families else 0.05):
            lines.insert(rng.randrange(len(lines)), rng.choice(failures))
        if self.globals:
            lines.insert(0, f"global {', '.join(self.globals)}")
        return f"def f({', '.join(self.sandbox.parameters)}):\n{self.indent(*lines)}\n"

    def replay(self, *further):
        self.sandbox.reset()
        self.run([*self.lines, *further])

    def run(self, lines):
        # An early return is left out, so that what follows it is tried too.
        source = _EARLY_RETURN.sub("_ = ", "\n".join(lines))
        self.sandbox.run(source.replace("nonlocal ", "global "))

    def try_statement(self, is_loop=False):
        for _ in range(200 if is_loop else 20):
            try:
                statement = self.statement(depth=0, in_loop=False)
                if is_loop and not _LOOP.search(statement):
                    raise Invalid
                self.replay(statement)
            except Exception:
                self.replay()
            else:
                self.lines.append(statement)
                return

    @contextlib.contextmanager
    def bound(self, prefix, value):
        """A new variable, known only to what is written inside the block."""
        name = self.new_name(prefix)
        self.scope[name] = value
        try:
            yield name
        finally:
            self.scope.pop(name, None)

    @staticmethod
    def indent(*lines):
        return textwrap.indent("\n".join(lines), "    ")

    def untidy(self, kind, share, *arguments):
        """With a probability of `share`, something of that kind from one of the families."""
        makers = [getattr(family, kind) for family in self.families if hasattr(family, kind)]
        if not makers or self.rng.random() >= share:
            return None
        return self.rng.choice(makers)(*arguments)

    def untidy_expression(self, kind, share, depth, wanted):
        """Whatever a family nests inside counts as deeper, which keeps expressions finite."""
        if self.rng.random() >= share:
            return None
        self.nesting += 1
        try:
            return self.attempt(lambda: self.untidy(kind, 1, depth + 1), None, wanted)
        finally:
            self.nesting -= 1

    def new_name(self, prefix):
        self.counter += 1
        return f"{prefix}{self.counter}"

    def attempt(self, make, fallback, wanted=lambda _: True):
        for _ in range(6):
            try:
                text = make()
                if text and wanted(self.value(text)):
                    return text
            except Exception:
                continue
        return fallback

    # Expressions

    def integer(self):
        if self.rng.random() < 0.04 and not self.is_exact:
            return self.attempt(self.inexact.integer, "0")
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
        return self.rng.choice(self.names(is_array))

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
        kind = self.rng.choice(["sum", "sum", "prod", "min", "max", "any", "all", "mean"])
        if kind == "mean" and value.size == 0:
            raise Invalid
        return f"np.{kind}({self.summable(source)}, {options})"

    def summable(self, source):
        return f"({source} > 0)" if self.is_exact else source

    def conversion(self, source):
        dtype = self.rng.choice(DTYPES)
        if np.asarray(self.value(source)).dtype.kind in "fc" and dtype not in [*FLOATS, "bool"]:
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
        depth += self.nesting
        if depth > 2 or rng.random() < 0.15 * depth:
            return self.array_name()
        if text := self.untidy_expression("array", 0.15, depth, is_array):
            return text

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
            lambda: f"np.clip({inner()}, {operand()}, {operand()})",
            lambda: (
                f"(({inner()} > 0).astype(np.{rng.choice(DTYPES)}) @ {self.summable(inner())}.T)"
            ),
            lambda: f"blend({inner()}, {operand()}, weight={self.integer()})",
            lambda: self.reduction(inner()),
            lambda: self.conversion(inner()),
            *[lambda: self.inexact.array(inner, operand)] * (0 if self.is_exact else 9),
        ]
        return self.attempt(lambda: rng.choice(makers)(), self.array_name())

    def scalar(self, depth=0):
        rng = self.rng
        literal = rng.choice(["0", "1", "2", "3", "7", "0.5", "2.5", "(-1)", "(-0.25)", "True"])
        depth += self.nesting
        if depth > 2 or rng.random() < 0.25 * depth:
            return rng.choice([literal, *self.names(is_real)])
        if text := self.untidy_expression("scalar", 0.3, depth, is_real):
            return text

        def inner():
            return self.scalar(depth + 1)

        makers = [
            *[lambda: f"({inner()} {rng.choice(_OPERATORS)} {inner()})"] * 4,
            *[self.element] * 3,
            lambda: self.attribute("value"),
            *[lambda: self.inexact.scalar(inner, lambda: self.array(depth + 1))]
            * (0 if self.is_exact else 6),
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

    def assignment(self, depth, prefix, wanted, source):
        """Inside a block only an old variable is assigned, as the block may never run."""
        return (
            f"{self.rng.choice(self.names(wanted)) if depth else self.new_name(prefix)} = {source}"
        )

    def simple_statement(self, depth):
        rng = self.rng
        target = self.array_name()
        view = f"{target}[{self.index(self.scope[target].ndim)}]"
        update = rng.choice(["=", "=", "+=", "-=", "*=", "//=", "|="])
        scalar = rng.choice(self.names(is_real))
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
            and np.asarray(self.value(source)).dtype.kind in "fc"
        ):
            source = f"({source} > 0)"
        return f"{destination} {update} {source}"

    def block(self, depth, in_loop):
        statements = []
        for _ in range(self.rng.randint(1, 2 if self.families else 3)):
            for _ in range(5):
                try:
                    statements.append(self.statement(depth + 1, in_loop))
                except Exception:
                    continue
                break
        return self.indent(*statements or ["pass"])

    def loop(self, depth):
        rng = self.rng
        name = self.new_name("i")
        kind = rng.random()
        if kind < 0.25:
            self.scope[name] = 0
            head = f"{name} = 0\nwhile {name} < {rng.randint(1, 4)}:\n    {name} += 1"
            del self.scope[name]
            return f"{head}\n{self.block(depth, True)}"
        iterations = self.attempt(self.integer, "n", lambda count: count < 40)
        iterable = rng.choice(
            [
                f"range({iterations})",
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
        return self.for_loop(depth, [name], target, iterable)

    def for_loop(self, depth, names, target, iterable):
        self.scope.update(dict.fromkeys(names, 0))
        try:
            self.run([f"for {target} in {iterable}: break"])
            return f"for {target} in {iterable}:\n{self.block(depth, True)}"
        finally:
            for name in names:
                del self.scope[name]

    def statement(self, depth, in_loop):
        rng = self.rng
        if depth < 2 and (text := self.untidy("compound", 0.25, depth, in_loop)):
            return text
        kind = rng.random() + 0.15 * depth
        if kind < 0.2:
            return self.loop(depth)
        if kind < 0.35:
            text = f"if {self.scalar()}:\n{self.block(depth, in_loop)}"
            return text if rng.random() < 0.5 else f"{text}\nelse:\n{self.block(depth, in_loop)}"
        if in_loop and kind < 0.45:
            leave = rng.choice(["break", "continue", f"return {self.array()}, a + a"])
            return f"if {self.scalar()}:\n    {leave}"
        text = self.untidy("statement", 0.55, depth) or self.simple_statement(depth)
        self.run([text])
        return text
