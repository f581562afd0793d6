"""Random loops over elements, and random sweeps over arrays, large enough to be reordered."""

import random

import numpy as np

import stillframe as sf
from fuzz.runner import Outcome
from stillframe import _native
from support.modes import is_vectorised
from support.oracle import assert_same_behaviour, observe


def _laid_out(array, layout):
    if layout == "fortran":
        return np.asfortranarray(array)
    if layout == "reversed":
        return array[::-1].copy()[::-1]
    if layout == "strided":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    return array


class Writer:
    """`a`, `b` and `c` have one shape, and `v` and `w` are as long as their first axis."""

    def __init__(self, seed):
        self.seed = seed
        self.rng = random.Random(seed)
        self.lines = ["def f(a, b, c, v, w, n, x):"]
        self.dtype = self.choose("float64", "float64", "float64", "float32", "int64", "int32")
        self.layouts = [self.rarely("c", "fortran", "reversed", "strided") for _ in range(5)]
        self.alias = self.rarely(None, "same", "shifted", "transposed")
        self.special = self.rarely(None, 0, 0, np.inf if "float" in self.dtype else 2**31 - 1)
        self.errors = self.rarely("warn", "raise")

    def choose(self, *choices):
        return self.rng.choice(choices)

    def rarely(self, usual, *others, chance=0.15):
        return self.choose(*others) if self.rng.random() < chance else usual

    def add(self, depth, line):
        self.lines.append("    " * depth + line)

    def arguments(self):
        rng = np.random.default_rng(self.seed)
        shapes = [self.shape] * 3 + [self.shape[:1]] * 2
        arrays = [rng.integers(1, 9, shape).astype(self.dtype) for shape in shapes]
        if self.special is not None:
            arrays[2].flat[rng.integers(arrays[2].size)] = self.special
        a, b, c, v, w = map(_laid_out, arrays, self.layouts)
        if self.alias == "shifted":
            whole = np.concatenate([a, a[:1]])
            a, b = whole[:-1], whole[1:]
        elif self.alias is not None:
            b = a.T if self.alias == "transposed" and a.T.shape == a.shape else a
        return a, b, c, v, w, self.shape[0], 0.5 if "float" in self.dtype else 2


class NestWriter(Writer):
    def write(self):
        self.shape = (self.choose(5, 9, 33, 70, 130, 200),) * 2
        self.add(1, f"s = {self.choose('0', '0.0', 'a[0, 0]')}; count = 0; t = u = a[1, 1]")
        for _ in range(self.choose(1, 1, 2)):
            self.written = self.choose("a", "b", "ab")
            self.loop(1, [])
        self.add(1, f"return {self.choose('s, count', 's, count', 's, count, t', 's, i')}")

    def loop(self, depth, counters):
        name = "ijk"[len(counters)]
        bounds = self.choose("1, n - 1", "1, n - 1", "1, n - 1", "n - 2, 0, -1", "1, n - 1, 2")
        if counters:
            bounds = self.rarely(bounds, f"1, {counters[-1]}", f"{counters[0]}, n - 1", "3")
        if len(counters) == 2 and self.shape[0] > 40:
            bounds = self.choose("1, 4", "1, min(n, 7) - 1", "1, int(c[i, j]) % 4")
        bounds = self.rarely(bounds, "n", "-2, n - 3", chance=0.1)
        self.add(depth, f"for {name} in range({bounds}):")
        counters = [*counters, name]
        if self.rng.random() < 0.4:
            self.add(depth + 1, f"t = {self.element(counters)}")
        self.block(depth + 1, counters)

    def block(self, depth, counters):
        for _ in range(self.choose(1, 1, 1, 2, 2, 3) if depth < 4 else 1):
            self.statement(depth, counters)

    def statement(self, depth, counters):
        roll = self.rng.random()
        if roll < (0.6, 0.2, 0)[len(counters) - 1]:
            self.loop(depth, counters)
        elif (roll := self.rng.random()) < 0.2 and depth < 5:
            self.add(depth, f"if {self.condition(counters)}:")
            if self.rng.random() < 0.25:
                self.add(depth + 1, self.choose("continue", "continue", "break"))
                return
            self.block(depth + 1, counters)
            if self.rng.random() < 0.5:
                self.add(depth, "else:")
                self.block(depth + 1, counters)
        elif roll < 0.27 and len(counters) < 3:
            self.add(depth, f"u = {self.element(counters, 'c')}; turns = 0")
            self.add(depth, "while u < 12 and turns < 5:")
            self.add(depth + 1, "u = u + u; turns += 1")
            self.add(depth, f"{self.target(counters)} = {self.choose('u', 'turns')}")
        elif roll < 0.35:
            self.add(depth, self.choose(f"s += {self.value(counters, 1)}", "count += 1"))
        elif roll < 0.43:
            self.add(depth, f"t = {self.value(counters, 1)}")
            self.add(depth, f"{self.target(counters)} = t")
        elif roll < 0.5 and len(counters) == 1:
            other = self.choose("i", "i", "i - 1", "0")
            self.add(
                depth, f"{self.written[0]}[i, 1:] += c[i, :-1] * {self.choose(*'abc')}[{other}, 1:]"
            )
        else:
            operator = self.choose("=", "=", "+=", "-=")
            self.add(depth, f"{self.target(counters)} {operator} {self.value(counters, 2)}")

    def index(self, counters, usual, chance):
        other = self.choose(*counters)
        return self.rarely(
            usual,
            f"{usual} - 1",
            f"{usual} + 1",
            other,
            "0",
            "n // 2",
            f"n - 1 - {usual}",
            f"({usual} + 1) % n",
            f"int(w[{usual}]) % n",
            chance=chance,
        )

    def element(self, counters, name=None, chance=0.3):
        name = name or self.choose(*"abcccw")
        if name in "vw":
            return f"{name}[{self.index(counters, self.choose(*counters), chance)}]"
        usual = [*counters, "2"][:2]
        if name not in self.written:
            usual = self.rarely(
                usual, counters[-2:][::-1] * 2, [counters[0], counters[-1]], chance=0.4
            )[:2]
        else:
            chance /= 3
        first, second = (
            self.index(counters, index, chance)
            for index in usual[:: -1 if self.seed % 3 == 0 else 1]
        )
        return self.rarely(f"{name}[{first}, {second}]", f"{name}[{first}][{second}]")

    def target(self, counters):
        return self.element(counters, self.rarely(self.choose(*self.written), "v"), 0.2)

    def condition(self, counters):
        if self.rng.random() < 0.3:
            test = self.choose(">", "!=", "% 3 ==")
            return f"{counters[-1]} {test} {self.choose(1, 2, counters[0])}"
        return f"{self.element(counters)} {self.choose('>', '<', '==')} {self.choose(2, 5, 8)}"

    def value(self, counters, depth):
        if depth == 0 or self.rng.random() < 0.2:
            return self.rarely(self.element(counters), "x", "3", "t", counters[-1], chance=0.2)
        left, right = self.value(counters, depth - 1), self.value(counters, depth - 1)
        forms = ["({} + {})", "({} - {})", "({} * {})", "max({}, {})", "({} if {} > 4 else x)"]
        forms += (
            ["({} / {})", "(np.sqrt(abs({})) + {})", "(np.sin({}) * {})", "(abs({}) ** 1.5 - {})"]
            if "float" in self.dtype
            else ["({} // {})"]
        )
        return self.choose(*forms).format(left, right)


class SweepWriter(Writer):
    def write(self):
        rank = self.choose(1, 2, 2, 2, 3)
        sizes = {1: (20_000, 90_001), 2: (130, 257, 400), 3: (33, 64)}[rank]
        self.shape = (self.choose(*sizes),) * rank
        self.add(1, "t = c + 0")
        self.add(1, f"for step in range({self.choose(1, 3, 9)}):")
        for _ in range(self.choose(2, 3, 5)):
            self.statement()
        self.add(1, "return t, x")

    def window(self, name, centred=False):
        parts = ("2:-2",) if centred else ("2:-2", "2:-2", "1:-3", "3:-1", ":-4", "4:")
        window = f"{name}[{', '.join(self.choose(*parts) for _ in self.shape)}]"
        return self.rarely(window, window + "[::-1]", window + ".T", chance=0.04)

    def edge(self, name, axis):
        index = self.choose(0, 1, -1, -2, "n // 2", "step")
        return f"{name}[{':, ' * axis}{index}]"

    def statement(self):
        target, first, second = (self.choose(*"abt"), self.choose(*"abct"), self.choose(*"abct"))
        rank = len(self.shape)
        axis = self.rng.randrange(rank)
        stencil = f"{self.window(first)} - {self.window(second)} * x"
        forms = [
            f"{self.window(target, self.rng.random() < 0.8)} {self.choose('=', '+=')} {stencil}",
            f"{self.window(target, True)} = {stencil}",
            f"{self.window(target, True)} = {stencil}",
            f"{self.edge(target, axis)} = {self.edge(first, axis)}",
            f"{self.edge(target, axis)} = w[step]",
            f"t = {first}.copy()",
            f"t = {first} + {second} * c",
            f"t = np.zeros_like(a); t[1:] += {first}[:-1]",
            f"{target} -= {first}.max(axis=-1, keepdims=True)",
            f"{target} += {self.edge(first, 0)}",
            f"x = min(max({first}[{', '.join(['step'] * rank)}], 1), 2)",
            f"{target}[{', '.join(['-step'] * rank)}] = 3",
            "a, b = b, a",
        ]
        if "float" in self.dtype:
            forms += [
                f"t = np.tanh({first}) + np.cos({second})",
                f"t = {first} / np.exp(c).sum(axis={axis}, keepdims=True)",
            ]
        if rank > 1:
            forms.append(
                f"for j in range(1, n): {target}[..., j] = {first}[..., j - 1] - c[..., j]"
            )
        if rank == 2:
            forms.append("v = c @ (w % 3); w = ((v % 3) @ c) % 5")
        self.add(2, self.choose(*forms))


def write_nest(seed):
    writer = (SweepWriter if seed % 4 == 0 else NestWriter)(seed)
    writer.write()
    return writer


def run_nest(seed):
    """Raise `AssertionError` on any difference. The outcome's families say what was reordered."""
    writer = write_nest(seed)
    source = "\n".join(writer.lines)
    namespace = {"np": np}
    exec(compile(source, f"<nest {seed}>", "exec"), namespace)
    strategy = sf.ExecutionStrategy(num_threads=writer.choose(1, 2, 2, 3, 5))
    decorated = sf.try_ast(namespace["f"], execution_strategy=strategy)
    before = _native.tally()
    with np.errstate(all=writer.errors, under="ignore"):
        want = observe(namespace["f"], writer.arguments())
        try:
            assert_same_behaviour(want, observe(decorated, writer.arguments()))
        except AssertionError as difference:
            facts = {
                key: vars(writer)[key] for key in ("shape", "dtype", "layouts", "alias", "errors")
            }
            raise AssertionError(f"seed {seed}: {difference}\n{source}\n{facts}") from None
    fired = [
        key
        for key in ("tiled_kernels", "parallel_iterations")
        if _native.tally()[key] > before[key]
    ]
    if is_vectorised(decorated, *writer.arguments()):
        fired.append("vectorised")
    if want.error:
        return Outcome("raised", fired)
    return Outcome("compiled" if sf.stats(decorated).compiled_calls else "handed back", fired)
