"""Closures, globals, recursion and functions as values."""

from fuzz.families.family import Family


class Scopes(Family):
    uncaught = ("fold(n, None)", "gather(scale=n)")

    def function(self):
        return self.one_of(
            *self.writer.names(callable) * 3,
            f"(lambda p: p {self.rng.choice('+-*')} {self.name()})",
            f"functools.partial(blend, q={self.name()})",
            f"make_counter({self.name()})",
        )

    def call(self, source):
        return self.one_of(
            *[f"{self.function()}({source})"] * 3,
            f"twice({self.function()}, {source})",
            f"fold({self.count()}, {source})",
            f"gather({source}, *({self.name()}, 1), **{{'scale': {self.name()}, 'spare': 0}})",
        )

    def scalar(self, depth):
        return self.choose(
            *[lambda: self.call(self.number(depth))] * 4,
            lambda: f"raise_level({self.count()})",
            lambda: f"fibonacci({self.count()} + 2)",
        )

    def array(self, depth):
        return self.call(self.writer.array(depth))

    def statement(self, depth):
        return self.choose(
            lambda: f"LEVEL {self.one_of('=', '+=')} {self.number()}",
            lambda: f"WEIGHTS[{self.writer.integer()}] = {self.number()}",
            lambda: f"{self.name()} += {self.call(self.number())}",
            lambda: self.writer.assignment(depth, "g", callable, self.function()),
        )

    def compound(self, depth, in_loop):
        """A nested function and a call of it. It calls no other, which might lead back to it."""
        writer = self.writer
        if depth:
            return None
        name, target = writer.new_name("g"), self.name()
        declaration = f"{'global' if target in writer.globals else 'nonlocal'} {target}"
        with writer.bound("p", 1) as parameter:
            update = f"{target} = {target} {self.rng.choice('+-*')} {parameter}"
            result = f"{parameter} {self.rng.choice('+-*')} {self.name()}"
        body = self.one_of(
            [declaration, update, f"return {result}"],
            [declaration, f"if {self.name()}:\n    {update}", f"return {target}"],
            [f"return {result} if left < 1 else {name}({parameter} + 1, left - 1)"],
        )
        call = f"{writer.new_name('t')} = {name}({self.number()})"
        return f"def {name}({parameter}, left={self.count()}):\n{writer.indent(*body)}\n{call}"
