"""What the families have in common."""

from fuzz.sandbox import is_real


class Family:
    """Writes candidates, which may be invalid: the writer tries each and drops those that fail.

    A family has any of `scalar(depth)` and `array(depth)` for expressions, `statement(depth)` for
    one line, and `compound(depth, in_loop)` for a statement with blocks.
    """

    uncaught = ()
    """Statements that may end a program with an exception, and otherwise change nothing."""

    def __init__(self, writer):
        self.writer = writer
        self.rng = writer.rng

    def choose(self, *makers):
        return self.rng.choice(makers)()

    def one_of(self, *texts):
        return self.rng.choice(texts)

    def name(self, wanted=is_real):
        return self.rng.choice(self.writer.names(wanted))

    def number(self, depth=1):
        return self.writer.scalar(depth)

    def operand(self, depth=2):
        """A scalar or an array."""
        return self.rng.choice([self.writer.scalar, self.writer.array])(depth)

    def count(self):
        """A Python int from 0 to 3."""
        return f"({self.writer.integer()}) % 4"

    def condition(self):
        return self.one_of(self.number(), f"{self.count()} {self.one_of('==', '!=', '<')} 2")
