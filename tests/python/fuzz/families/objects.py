"""Instances: attributes, properties, methods, operators and constructors."""

from fuzz.families.family import Family
from fuzz.inputs import BODIES
from fuzz.sandbox import is_body


def _is_pair(value):
    return hasattr(value, "left")


class Objects(Family):
    uncaught = ("first.absent", "pair.left = 1", "Record(n)")

    def body(self, depth=1):
        name = self.name(is_body)
        if depth > 2 or self.rng.random() < 0.5:
            return self.one_of(name, name, f"bodies[{self.writer.integer()}]")
        return self.choose(
            lambda: f"{self.one_of(*BODIES)}({self.number(depth)}, {self.writer.array(depth + 1)})",
            lambda: f"Record(array={self.writer.array_name()}, value={self.number(depth)})",
            lambda: f"{self.one_of(name, *BODIES)}.like({self.body(depth + 1)})",
            lambda: f"({name} + {self.body(depth + 1)})",
            lambda: f"({self.one_of('2', 'x', 'n')} * {name})",
            lambda: f"({name} if {self.condition()} else {self.body(depth + 1)})",
            lambda: f"({name} or {self.body(depth + 1)})",
            lambda: f"{self.one_of('min', 'max')}(bodies)",
        )

    def pair(self):
        return self.choose(
            lambda: self.name(_is_pair),
            lambda: f"Pair({self.number(2)}, {self.operand()})",
            lambda: f"Pair(left={self.operand()})",
            lambda: f"{self.name(_is_pair)}._replace(left={self.number(2)})",
        )

    def scalar(self, depth):
        body = self.body(depth)
        return self.choose(
            *[lambda: f"{body}.{self.one_of('value', 'doubled', 'gain')}"] * 3,
            *[lambda: f"{body}.advance({self.one_of('', self.number(depth))})"] * 2,
            lambda: f"{body}.halve({self.number(depth)})",
            lambda: f"({body} {self.one_of('<', '>', 'is', 'is not')} {self.body(depth)})",
            lambda: f"isinstance({body}, {self.one_of(*BODIES)})",
            lambda: f"getattr({body}, 'steps', {self.name()})",
            lambda: f"{self.pair()}{self.one_of('.left', '.right', '[0]')}",
            lambda: f"Shift({self.name()})({self.number(depth)})",
            lambda: self.one_of("Colour.BLUE.value", "(Colour(n % 3) is Colour.RED)"),
            lambda: "sum(e.value for e in bodies)",
        )

    def array(self, depth):
        return self.choose(
            lambda: f"{self.body(depth)}.array",
            lambda: f"{self.body(depth)}.scaled({self.number(depth)})",
            lambda: f"{self.body(depth)}[{self.writer.index(1)}]",
            lambda: f"{self.pair()}.right",
        )

    def statement(self, depth):
        writer = self.writer
        body, update = self.body(), self.one_of("=", "+=", "*=")
        return self.choose(
            *[lambda: writer.assignment(depth, "o", is_body, body)] * 3,
            *[lambda: f"{body}.{self.one_of('value', 'doubled')} {update} {self.number()}"] * 3,
            lambda: writer.assignment(depth, "p", _is_pair, self.pair()),
            lambda: f"{body}.array = {writer.array(1)}",
            lambda: f"{body}.array[{writer.index(1)}] += True",
            lambda: f"{body}.advance(step={self.number()})",
            lambda: f"{self.one_of(body, 'Body')}.gain = {self.number()}",
            lambda: f"{self.name(is_body)} += {self.number()}",
            lambda: f"bodies[{writer.integer()}] = {body}",
            lambda: f"bodies.append({body})",
            lambda: f"{self.name()}, _ = {self.pair()}",
        )

    def compound(self, depth, in_loop):
        name = self.writer.new_name("o")
        loop = self.writer.for_loop(depth, [name], name, self.one_of("bodies[:4]", "first, second"))
        change = self.one_of(f"{name}.advance(x)", f"{name}.value += first.value")
        return f"{loop}\n{self.writer.indent(change)}"
