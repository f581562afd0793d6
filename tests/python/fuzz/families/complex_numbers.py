"""Complex scalars."""

from fuzz.families.family import Family


def _is_complex(value):
    return type(value) is complex


class ComplexNumbers(Family):
    def whole(self):
        return f"complex({self.count()}, {self.count()} - 2)"

    def complex(self, depth):
        if depth > 2:
            return self.one_of("1j", "(0.5 - 2j)", *self.writer.names(_is_complex) * 2)

        def inner():
            return self.complex(depth + 1)

        return self.choose(
            lambda: f"complex(float({self.number(depth)}), float({self.number(depth)}))",
            lambda: f"({inner()} {self.rng.choice('+-')} {inner()})",
            lambda: f"(float({self.number(depth)}) {self.rng.choice('+-')} {inner()})",
            lambda: f"({self.one_of(self.whole(), inner())} * {inner()})",
            lambda: f"(-{inner()})",
            lambda: f"{inner()}.conjugate()",
        )

    def scalar(self, depth):
        value = self.complex(depth)
        return self.one_of(
            f"{value}.real", f"{value}.imag", f"({value} == {self.complex(3)})", f"bool({value})"
        )

    def statement(self, depth):
        return self.choose(
            lambda: self.writer.assignment(depth, "z", _is_complex, self.complex(1)),
            lambda: f"{self.name(_is_complex)} {self.rng.choice('+-')}= {self.complex(2)}",
        )
