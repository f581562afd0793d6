"""Random integer programs for the NPU, on odd sizes and strides, with numbers of every size."""

import linecache
import random
import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import stillframe as sf
from fuzz.inputs import INTEGERS
from fuzz.runner import Outcome
from support.oracle import Tolerance, assert_same_behaviour, observe

_DTYPES = ["int8", "uint8"] * 4 + ["int16", "uint16", "int32"] * 2 + INTEGERS + ["bool"]
_WIDE = ["int16", "int32", "int32", "int32", "uint16", "uint32", "int64", "int64", "uint64"]
_LENGTHS = [1, 2, 3, 5, 15, 17, 31, 32, 33, 63, 65, 100, 127, 128, 129, 131, 255, 257, 300, 515]
_SHORT = [1, 2, 3, 4, 5, 7, 9]
_OPERATORS = ["+", "+", "-", "-", "*", "*", "&", "|", "^"]
_COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
_MOST_ELEMENTS = 60_000


def _array(rng, shape, dtype):
    numbers = np.random.default_rng(rng.getrandbits(32))
    is_plain = rng.random() < 0.5
    steps = [1 if is_plain else rng.choice([1, 1, 1, 2, 3, -1, -2, 5]) for _ in shape]
    starts = [0 if is_plain else rng.randint(0, 3) for _ in shape]
    order = list(range(len(shape)))
    if not is_plain and rng.random() < 0.3:
        rng.shuffle(order)
    stored = [starts[axis] + shape[axis] * abs(steps[axis]) for axis in order]
    if dtype == "bool":
        block = numbers.random(stored) < rng.choice([0.02, 0.5, 0.98])
    else:
        limits = np.iinfo(dtype)
        block = numbers.integers(limits.min, limits.max, stored, dtype, endpoint=True)
        block >>= numbers.choice([0, 0, 0, 3, limits.bits - 4], stored).astype(dtype)
        block[numbers.random(stored) < 0.05] = limits.min
        block[numbers.random(stored) < 0.05] = limits.max
    trimmed = block.transpose(np.argsort(order))[tuple(slice(start, None) for start in starts)]
    return trimmed[tuple(slice(None, None, step) for step in steps)]


def _arguments(seed):
    rng = random.Random(seed)
    length = rng.choice(_LENGTHS)
    shape = (*(rng.choice(_SHORT) for _ in range(rng.choice([0, 1, 1, 1, 2]))), length)
    if rng.random() < 0.15:
        shape = shape[::-1]
    first = rng.choice(_DTYPES)
    return {
        "a": _array(rng, shape, first),
        "b": _array(rng, shape, rng.choice([first, rng.choice(_DTYPES)])),
        "v": _array(rng, shape[-1:], rng.choice(_DTYPES)),
        "w": _array(rng, (shape[-1], rng.choice([1, 3, 10, 33, 70, 131])), rng.choice(_DTYPES[:9])),
        "f": _array(rng, (rng.choice(_SHORT), 3), rng.choice(_DTYPES[:9])),
        "t": _array(random.Random(seed), (256,), rng.choice(_DTYPES)).copy(),
        "k": rng.choice([0, 1, 3, 7, 8, 15, 31, 33, 100]),
    }


class _Writer:
    """Each candidate is tried on NumPy, and kept only if it works."""

    def __init__(self, seed):
        self.rng = random.Random(f"program {seed}")
        self.scope = {"np": np, "windows": sliding_window_view, **_arguments(seed)}
        self.names = ["a", "b", "a", "b", "v"]
        self.lines = []

    def constant(self):
        return self.rng.choice(
            [1, 2, 3, 5, 7, 9, 16, 100, 127, 128, 255, 1000, 32767, -1, -3, -128]
        )

    def wide(self, depth):
        return f"{self.operand(depth)}.astype(np.{self.rng.choice(_WIDE)})"

    def operand(self, depth):
        return self.rng.choice(self.names) if depth <= 0 else f"({self.expression(depth - 1)})"

    def saturated(self, text):
        dtype = self.rng.choice(["int8", "uint8", "uint8", "int16", "uint16", "int32"])
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        low, high = self.rng.choice([(low, high), (low, high), (0, high), (low + 3, high - 9)])
        return f"np.clip({text}, {low}, {high}).astype(np.{dtype})"

    def expression(self, depth):
        rng = self.rng
        x, y = (self.operand(rng.randint(0, depth)) for _ in "xy")
        wide = rng.choice(_WIDE)
        p, q = f"{x}.astype(np.{wide})", f"{y}.astype(np.{wide})"
        bits = rng.choice([1, 2, 4, 7, 8, 11, 15, 16, 20, 31, 32, 40])
        scalar = rng.choice([self.constant(), self.constant(), "k", "v[0]"])
        operator, comparison = rng.choice(_OPERATORS), rng.choice(_COMPARISONS)
        function, other = rng.choice(["minimum", "maximum"]), rng.choice([y, scalar])
        shift, count = rng.choice(["<<", ">>", ">>"]), rng.choice([bits, "k", y, f"({y} & 7)"])
        return rng.choice(
            [
                f"{x} {operator} {y}",
                f"{p} {operator} {q}",
                f"{p} * {q} + {self.wide(0)}",
                f"{rng.choice([x, p])} {operator} {scalar}",
                f"{rng.choice([x, p])} {shift} {count}",
                f"{rng.choice([x, p])} {rng.choice(['//', '%'])} {self.constant()}",
                f"{x} ** {rng.choice([2, 3, 5])}",
                f"{x}.astype(np.{rng.choice(_DTYPES)})",
                f"np.{rng.choice(['abs', 'sign', 'negative', 'invert', 'logical_not'])}({x})",
                f"np.{function}({rng.choice([x, p])}, {rng.choice([y, scalar])})",
                f"np.where({x} {comparison} {other}, {y}, {rng.choice([x, f'{scalar} & 127'])})",
                f"{x} {comparison} {rng.choice([y, scalar])}",
                f"np.where({x}, {x} {comparison} {other}, {y} != {scalar})",
                self.saturated(f"{p} {operator} {q}"),
                self.saturated(f"({p} * {rng.choice([q, scalar])} + {1 << bits - 1}) >> {bits}"),
                self.saturated(f"{p} >> {rng.choice([bits, 'k'])}"),
                f"({p} + {q}{rng.choice(['', ' + 1'])}) >> 1",
                f"np.abs({p} - {q})",
                f"t[{x}.astype(np.uint8)]",
                f"t[{x} & {rng.choice([15, 63, 127])}]",
                f"{x} {operator} np.arange({x}.shape[-1], dtype=np.{wide})",
                f"{x}[..., ::-1]",
            ]
        )

    def reshaping(self):
        rng = self.rng
        x, y = self.operand(rng.randint(0, 1)), self.operand(0)
        wide = rng.choice(["int32", "int32", "int32", *_WIDE])
        reduction = rng.choice(["sum", "sum", "max", "min", "prod", "any", "all", "argmax"])
        axis = rng.choice(["", "axis=0", "axis=-1", "axis=-1, keepdims=True"])
        mode = rng.choice(["edge", "constant", "reflect", "wrap", "symmetric"])
        sums = rng.choice(
            [
                f"{x}.astype(np.{wide}) @ w.astype(np.{wide})",
                f"w.T.astype(np.{wide}) @ {x}.T.astype(np.{wide})",
                f"{x}.astype(np.{wide}) @ {y}.T.astype(np.{wide})",
                f"{x} @ w",
                f"windows({x}, 3, axis=-1).astype(np.{wide}) @ f.T.astype(np.{wide})",
                f"np.einsum('...nk,fk->...fn', windows({x}, 3, axis=-1), f, dtype=np.{wide})",
                f"({x}.astype(np.{wide}) * {y}).sum({axis})",
                f"{x}.{reduction}({axis})",
                f"{x}.{reduction}({axis})",
                f"({x}.astype(np.{wide}) & {self.constant()}).{reduction}({axis})",
                f"{x}[..., 2:].astype(np.{wide}) + 2 * {x}[..., 1:-1] - {y}[..., :-2]",
                f"np.maximum({x}[..., :-1:2], {y}[..., 1::2])",
                f"np.pad({x}, {rng.randint(1, 2)}, '{mode}')",
                f"np.roll({x}, {rng.choice(['k', 1, -2])}, {rng.choice([0, -1])})",
                f"np.concatenate([{x}, {y}], axis=-1)",
                f"{x}.T.copy()",
            ]
        )
        return rng.choice(
            [sums, sums, self.saturated(f"(({sums}) + 64) >> {rng.choice([7, 'k'])}")]
        )

    def statement(self, name):
        rng = self.rng
        target = rng.choice(self.names)
        value = self.operand(rng.randint(0, 2))
        return rng.choice(
            [
                *[f"{name} = {self.expression(rng.randint(0, 2))}"] * 4,
                *[f"{name} = {self.reshaping()}"] * 4,
                f"{target} {rng.choice(_OPERATORS)}= {value}.astype({target}.dtype)",
                f"{target}[..., 1:] = {value}[..., :-1]",
                f"{target}[..., ::2] = {value}[..., ::-2]",
                f"{name} = {target}\nfor i in range(k % 4):\n    {name} = ({name} + i) ^ {value}",
            ]
        )

    def try_statement(self, name):
        text = self.statement(name)
        trial = {
            key: value.copy() if isinstance(value, np.ndarray) else value
            for key, value in self.scope.items()
        }
        try:
            exec(text, trial)
        except (ValueError, TypeError, IndexError, OverflowError, AttributeError, Warning):
            return False
        made = trial.get(name, trial["a"])
        if np.asarray(made).dtype.kind not in "iub" or not 0 < np.size(made) <= _MOST_ELEMENTS:
            return False
        self.scope = trial
        self.lines += text.splitlines()
        if name in trial and np.ndim(made):
            self.names += [name, name]
        return True

    def source(self):
        names = [f"r{number}" for number in range(self.rng.randint(1, 5))]
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            for name in names:
                while not self.try_statement(name):
                    pass
        results = [name for name in names if name in self.scope]
        lines = [*self.lines, f"return {', '.join([*results, 'a ^ a[..., :1]'])}"]
        return "def program(a, b, v, w, f, t, k):\n" + "".join(f"    {line}\n" for line in lines)


def write_integer_program(seed):
    return _Writer(seed).source()


def run_integer_program(seed):
    """Raise `AssertionError` on any difference, or if HVX had no part in it."""
    source, file = write_integer_program(seed), f"<integer program {seed}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    scope = {"np": np, "windows": sliding_window_view}
    exec(compile(source, file, "exec"), scope)
    on_npu = sf.try_ast(device="npu")(scope["program"])
    want, got = (observe(f, tuple(_arguments(seed).values())) for f in (scope["program"], on_npu))
    stats = sf.stats(on_npu)
    kind = "handed back" if stats.hand_backs else "compiled"
    try:
        assert_same_behaviour(want, got, Tolerance(owners=False))
        assert stats.hand_backs or stats.device_vector_instructions > 0, stats
    except AssertionError as difference:
        arguments = {
            name: (value.dtype.name, value.shape, value.strides) if name != "k" else value
            for name, value in _arguments(seed).items()
        }
        raise AssertionError(f"seed {seed}: {difference}\n{source}{arguments}") from None
    return Outcome(kind, [], stats.graph_breaks)
