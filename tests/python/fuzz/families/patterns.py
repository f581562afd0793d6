"""`match` statements."""

from fuzz.families.family import Family


class Patterns(Family):
    def subject_and_patterns(self):
        """The patterns may capture into a variable that the program already has."""
        name, count, number = self.name(), self.count(), self.number()
        return self.one_of(
            (count, ["0", "1 | 2", f"3 as {name}", f"{name} if {name} > 1"]),
            (number, ["True", "0", "bool()", f"int({name})", "float()", "np.float32()"]),
            (f"{count}, {number}", [f"(0, {name})", "(1 | 2, _)", "(_, int())", "(_, _, _)"]),
            (f"[x, n, {number}][: {count}]", ["[]", f"[{name}]", f"[*_, {name}]", "[_, 2, *_]"]),
            (f"{{{count}: {number}}}", [f"{{0: {name}}}", "{1: float()}", f"{{2: {name}, 3: _}}"]),
            (f"Pair({count}, {number})", [f"Pair(0, {name})", "Pair(left=1)", f"(2, {name})"]),
            (f"Record({count}, a)", ["Plain()", "Record(1)", f"Record(value={name}, count=0)"]),
            (f"Colour({count} % 3)", ["Colour.RED", "Colour.GREEN | Colour.BLUE"]),
            (f"('up', 'down')[{count} % 2]", ["'up'", "'left' | 'down'", "None"]),
        )

    def compound(self, depth, in_loop):
        subject, patterns = self.subject_and_patterns()
        patterns = self.rng.sample(patterns, 2) + self.one_of([], ["_"])
        cases = [f"case {case}:\n{self.writer.block(depth + 1, in_loop)}" for case in patterns]
        return f"match {subject}:\n{self.writer.indent(*cases)}"
