"""`is` between arrays, views and tuples that are passed around, stored and chosen."""

from fuzz.families.family import Family
from fuzz.sandbox import is_array


def _is_record(value):
    return type(value) is tuple and len(value) == 2


class Identity(Family):
    def record(self):
        return self.choose(
            *[lambda: self.name(_is_record)] * 2,
            lambda: f"({self.number(2)}, n)",
            lambda: f"({self.name(is_array)}, {self.name(_is_record)})",
            lambda: f"({self.name(_is_record)} if {self.condition()} else (x, 0))",
        )

    def passed_on(self, wanted):
        name = self.name(wanted)
        return self.one_of(
            *[name] * 3,
            f"same({name})",
            f"[{name}, {self.name(wanted)}][{self.count()} % 2]",
            f"({name} if {self.condition()} else {self.name(wanted)})",
            f"({name}[...] if {self.condition()} else {name})" if wanted is is_array else name,
        )

    def scalar(self, depth):
        wanted = self.one_of(is_array, is_array, _is_record)
        other = self.one_of(*[self.passed_on(wanted)] * 4, "first.array", "SHELF[-1]", "SHELF[0]")
        return f"({self.name(wanted)} {self.one_of('is', 'is not')} {other})"

    def array(self, depth):
        return self.passed_on(is_array)

    def statement(self, depth):
        assign = self.writer.assignment
        return self.choose(
            *[lambda: assign(depth, "u", _is_record, self.record())] * 3,
            *[lambda: assign(depth, "v", is_array, self.passed_on(is_array))] * 2,
            lambda: assign(depth, "v", is_array, self.writer.view(self.name(is_array))),
            lambda: f"SHELF.append({self.name(self.one_of(is_array, _is_record))})",
            lambda: f"SHELF[0] = {self.one_of(self.record(), self.name(is_array))}",
            lambda: f"JOURNAL.append({self.scalar(1)})",
        )
