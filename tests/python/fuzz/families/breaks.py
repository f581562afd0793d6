"""Calls that the compiler cannot see through."""

from fuzz.families.family import Family


class Breaks(Family):
    uncaught = ("unseen(require, n > 2, 0)", "noisy(a, None)")

    def through_a_break(self, source):
        return self.one_of(
            f"unseen(same, {source})",
            f"noisy({source}, {self.writer.integer()})",
            f"noisy_loop({source}, {self.count()})",
        )

    def scalar(self, depth):
        return self.choose(
            *[lambda: self.through_a_break(self.number(depth))] * 3,
            lambda: "next(TICKS)",
            lambda: f"bisect.bisect((-1, 0, 2.5), {self.number(depth)})",
            lambda: f"unseen(raise_level, {self.count()})",
        )

    def array(self, depth):
        source = self.writer.array(depth)
        return self.one_of(
            *[self.through_a_break(source)] * 3,
            f"np.roll({source}, {self.writer.integer()})",
            f"np.flip({source})",
        )

    def statement(self, depth):
        writer = self.writer
        owner = self.one_of("first", "second")
        variable = self.name(lambda value: not callable(value))
        return self.choose(
            *[lambda: f"LOGGER.info('%s %s', {variable}, {self.operand()})"] * 3,
            lambda: f"print({self.number()}, {self.name()}, file=STREAM)",
            lambda: f"unseen(bump, {writer.array_name()}, {writer.integer()})",
            lambda: f"unseen(setattr, {owner}, 'value', {self.number()})",
            lambda: f"unseen(setattr, {owner}, 'array', {writer.array(2)})",
            lambda: f"unseen(push, {self.name(lambda value: type(value) is list)}, {self.name()})",
            lambda: f"{self.name()} += {self.scalar(1)}",
        )

    def compound(self, depth, in_loop):
        writer = self.writer
        name = writer.new_name("i")
        loop = writer.for_loop(depth, [name], name, self.one_of("range(3)", "range(n)"))
        head, body = loop.split("\n", 1)
        line = writer.indent(f"LOGGER.info('%s %s', {name}, {self.operand()})")
        return "\n".join([head, *self.rng.sample([body, line], 2)])
