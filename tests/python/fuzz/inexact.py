"""Expressions whose last bits depend on the method: maths functions, powers, sums and products."""

import numpy as np

from fuzz.sandbox import Invalid, is_real

_FUNCTIONS = ["exp", "log", "sin", "cos", "tanh"] * 2 + ["tan", "log1p", "expm1", "log2", "log10"]
_FUNCTIONS += ["arctan", "arcsinh", "cbrt", "sinh"]
_STATISTICS = ["var", "std", "cumsum", "linalg.norm", "nansum"]
_MATH = ["exp", "log", "sin", "cos", "tan", "tanh", "atan", "erf", "log1p", "log10", "cbrt"]
_MATH += ["gamma", "lgamma"]
_EXPONENTS = ["3", "4", "0.5", "1.5", "-1", "-1.5", "1.7", "-2", "2.0"]
_SUBSCRIPTS = [
    "...i,...i->...",
    "...i,...i->...",
    "i...,i...->...",
    "ij,ij->",
    "ij,kj->ik",
    "ij,ik->jk",
    "ij,j->i",
    "ijk,ijk->ik",
    "i...,i...,i...->...",
    "...i->...",
]
_MOST_TERMS = 30_000_000


class Inexact:
    def __init__(self, writer):
        self.writer = writer
        self.rng = writer.rng

    def array(self, inner, operand):
        rng = self.rng

        def axis():
            return rng.choice([None, 0, -1, -1])

        makers = [
            *[lambda: f"np.{rng.choice(_FUNCTIONS)}({inner()})"] * 4,
            lambda: (
                f"np.{rng.choice(['hypot', 'arctan2', 'power', 'fmax'])}({inner()}, {operand()})"
            ),
            lambda: f"(abs({inner()}) ** {rng.choice([*_EXPONENTS, operand()])})",
            lambda: f"({inner()} * ({inner()} + {rng.choice(['0.3j', '0.3'])}))",
            *[lambda: self.product(inner)] * 4,
            lambda: self.einsum(inner),
            lambda: f"np.{rng.choice(_STATISTICS)}({inner()}, axis={axis()})",
            lambda: self.masked_sum(inner()),
        ]
        return rng.choice(makers)()

    def product(self, inner):
        rng = self.rng
        left = inner()
        right = rng.choice([inner(), inner(), left, f"({left} * 0.7)"])
        left, right = rng.choice(
            [
                (left, right),
                (left, f"{right}.T"),
                (f"{left}.T", right),
                (left, f"{right}.mT"),
                (left, f"{right}[0]"),
                (f"{left}[:, 0]", right),
                (f"{left}.ravel()", f"{right}.ravel()"),
            ]
        )
        first, second = map(np.asarray, map(self.writer.value, (left, right)))
        if first.size * second.size > _MOST_TERMS * first.shape[-1]:
            raise Invalid
        return rng.choice(
            [f"({left} @ {right})"] * 3
            + [f"np.dot({left}, {right})"] * 2
            + [f"np.inner({left}, {right}.T)", f"np.tensordot({left}, {right}, 1)"]
            + [f"np.convolve({left}, {right}[:20], 'same')"]
        )

    def einsum(self, inner):
        subscripts, first = self.rng.choice(_SUBSCRIPTS), inner()
        if np.size(self.writer.value(first)) ** 2 > _MOST_TERMS and subscripts in (
            "ij,kj->ik",
            "ij,ik->jk",
        ):
            raise Invalid
        others = [self.rng.choice([first, inner()]) for _ in range(subscripts.count(","))]
        return f"np.einsum('{subscripts}', {', '.join([first, *others])})"

    def masked_sum(self, source):
        return f"{source}[{source} > 0.3].{self.rng.choice(['sum', 'sum', 'max'])}()"

    def scalar(self, inner, array):
        rng = self.rng

        def dot():
            vector = f"{array()}.ravel(){rng.choice(['', '', '[:3]', '[::-1]', '[::2]'])}"
            return rng.choice([f"({vector} @ {vector})", f"np.dot({vector}, np.sin({vector}))"])

        makers = [
            *[lambda: f"math.{rng.choice(_MATH)}({inner()} + 0.3)"] * 2,
            lambda: f"np.{rng.choice(_FUNCTIONS)}({inner()} + 0.3)",
            lambda: f"math.{rng.choice(['hypot', 'atan2', 'pow'])}({inner()} + 0.3, {inner()})",
            lambda: f"((abs({inner()}) + 0.3) ** {rng.choice([*_EXPONENTS, '2', '2'])})",
            lambda: f"{array()}.{rng.choice(['sum', 'mean', 'std', 'max'])}()",
            lambda: f"np.linalg.norm({array()})",
            dot,
            lambda: f"({self.integer()} > 0)",
        ]
        return rng.choice(makers)()

    def integer(self):
        """A small int that follows from the last bits of a result."""
        writer = self.writer
        name = self.rng.choice(writer.names(is_real))
        number = self.rng.choice(
            [
                f"math.sin({name} + 0.3)",
                f"(abs({name}) + 0.3) ** 1.7",
                f"np.cos({writer.array_name()}).sum()",
            ]
        )
        return f"int(float({number}) * 2.0**54 % 3)"
