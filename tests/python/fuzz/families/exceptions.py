"""Statements that fail, and what catches them."""

from fuzz.families.family import Family

_ALL = "(LookupError, ArithmeticError, AssertionError, ValueError)"


class Exceptions(Family):
    uncaught = (
        "assert n > 2, f'n is {n}'",
        "if n < 3: raise Refused(n)",
        "with Guard(KeyError): require(n > 2, 0)",
        "try: 1 // (n % 2)\nfinally: JOURNAL.append('left')",
    )

    def risk(self):
        """A statement that fails on some values, and the class of what it raises."""
        writer = self.writer
        array, count, target = writer.array_name(), self.count(), self.name()
        risks = [
            (f"if {self.condition()}:\n    raise Refused({count})", "Refused"),
            (f"if {self.condition()}:\n    raise KeyError", "KeyError"),
            (f"assert {self.condition()}, 'no'", "AssertionError"),
            (f"{target} = require({self.condition()}, {self.number()})", "ValueError"),
            (f"bump({array}, len({array}) - 2 + {count})", "IndexError"),
            (f"{array}[{count} * 2] = True", "IndexError"),
            (f"{target} = (1, 2.5)[{count}]", "IndexError"),
            (f"{target} = {{0: 1, 2: x}}[{count}]", "KeyError"),
            (f"{target} = 6 {self.one_of('/', '//', '%')} ({count})", "ZeroDivisionError"),
            (f"{target} = math.sqrt({count} - 2)", "ValueError"),
            (f"{array}[:3] += {array}[: {count}]", "ValueError"),
        ]
        if "table" in writer.scope:
            risks += [
                (f"{target} = table[{count}]", "KeyError"),
                (f"items[{count}] = others.pop()", "IndexError"),
                (f"seen.remove({count})", "KeyError"),
            ]
        if self.rng.random() < 0.1:
            return f"unseen(require, {self.condition()}, 0)", "Refused"
        return self.rng.choice(risks)

    def risky_block(self, depth, in_loop):
        writer = self.writer
        statement, kind = self.risk()
        if self.rng.random() < 0.25:
            with writer.bound("i", 0) as name:
                statement, kind = self.risk()
            statement = f"for {name} in range(4):\n{writer.indent(statement)}"
        parts = [writer.indent(statement), writer.block(depth, in_loop)]
        self.rng.shuffle(parts)
        return "\n".join(parts), self.one_of(kind, kind, _ALL)

    def handler(self, kind, depth, in_loop):
        return self.choose(
            lambda: f"except {kind}:\n{self.writer.block(depth + 1, in_loop)}",
            lambda: (
                f"except {kind}:\n    {self.one_of('break', 'continue') if in_loop else 'pass'}"
            ),
            lambda: f"except {kind} as error:\n    JOURNAL.append(error)",
            lambda: f"except TypeError:\n    raise\nexcept {kind}:\n    {self.name()} += 1",
        )

    def try_statement(self, depth, in_loop):
        body, kind = self.risky_block(depth, in_loop)
        if self.rng.random() < 0.2:
            again = self.one_of("raise", "raise KeyError(n) from error")
            body = self.writer.indent("try:", body, f"except {kind} as error:\n    {again}")
            kind = _ALL
        clauses = [f"try:\n{body}", self.handler(kind, depth, in_loop)]
        for word in ("else", "finally"):
            if self.rng.random() < 0.3:
                block = self.writer.block(depth + 1, in_loop and word == "else")
                clauses.append(f"{word}:\n{block}")
        return "\n".join(clauses)

    def with_statement(self, depth, in_loop):
        if self.rng.random() < 0.3:
            manager = self.one_of("Guard()", "bracket()", "np.errstate(all='ignore')")
            return f"with {manager}:\n{self.writer.block(depth, in_loop)}"
        body, kind = self.risky_block(depth, in_loop)
        managers = self.one_of(
            f"Guard({kind})",
            f"Guard({kind}) as {self.name()}",
            f"Guard({kind}), {self.one_of('Guard()', 'bracket()')}",
            f"contextlib.suppress({kind.strip('()')})",
        )
        return f"with {managers}:\n{body}"

    def scalar(self, depth):
        writer = self.writer
        return self.one_of(
            f"element_or({writer.array_name()}, {writer.integer()}, {self.name()})",
            f"require({self.condition()}, {self.name()})",
        )

    def compound(self, depth, in_loop):
        write = self.one_of(self.try_statement, self.try_statement, self.with_statement)
        if in_loop or self.rng.random() < 0.6:
            return write(depth, in_loop)
        with self.writer.bound("i", 0) as name:
            return f"for {name} in range(4):\n{self.writer.indent(write(depth + 1, True))}"
