"""F-strings."""

from fuzz.families.family import Family


def _is_string(value):
    return type(value) is str


class Strings(Family):
    def field(self):
        """Of variables alone: before 3.12, a field cannot hold the quotes around it."""
        value = self.one_of(self.name(), f"{self.name()} + {self.name()}", self.writer.element())
        form = self.one_of("", "", "!r", "!s:>6", ":.3f", ":g", ":03d", ":.{n}e", "=")
        return f"{{{value}{form}}}"

    def string(self):
        return f"f'{' and '.join(self.field() for _ in range(self.rng.randint(1, 2)))}'"

    def scalar(self, depth):
        text = self.one_of(self.string(), *self.writer.names(_is_string))
        return self.one_of(f"len({text})", f"({text} < '2')", f"('1' in {text})")

    def statement(self, depth):
        return self.choose(
            lambda: self.writer.assignment(depth, "w", _is_string, self.string()),
            lambda: f"{self.name(_is_string)} += {self.string()}",
            lambda: f"JOURNAL.append({self.string()})",
        )
