"""Lists, dicts, sets and comprehensions.

No statement can double a container, and no loop follows one that grows. Keys and members of sets
are ints and strings, since a NaN is found by its identity, which numbers do not keep.
"""

from fuzz.families.family import Family
from fuzz.sandbox import is_array, is_real


def _of_type(kind):
    return lambda value: type(value) is kind


class Containers(Family):
    uncaught = ("table['absent']", "items[len(items) + n]", "max(e for e in seen if e > 99)")

    def container(self, kind):
        return self.name(_of_type(kind))

    def key(self):
        return self.one_of("'p'", "'q'", "'z'", self.count(), f"~({self.count()})")

    def item(self):
        return self.choose(
            *[self.number] * 4,
            lambda: self.writer.array(2),
            lambda: f"({self.count()}, {self.operand()})",
            lambda: self.one_of("first", "second"),
        )

    def iterable(self):
        return self.one_of(
            *[self.container(list)] * 3,
            f"range({self.count()} + 1)",
            f"{self.container(dict)}.values()",
            self.container(set),
            f"{self.writer.array_name()}[:3]",
        )

    def comprehension(self, element):
        """What goes between the brackets. `element` writes the head, given the variable."""
        iterable = self.iterable()
        with self.writer.bound("e", self.writer.value(f"next(iter({iterable}), 0)")) as name:
            test = self.one_of("", "", f" if {self.condition()}", f" if {name} > 0")
            inner = self.one_of("", "", "", " for _ in range(2)")
            return f"{element(name)} for {name} in {iterable}{test}{inner}"

    def mapped(self, name):
        return self.one_of(name, f"{name} {self.rng.choice('+-*<')} {self.number(2)}")

    def new(self, kind):
        def some(make):
            return ", ".join(make() for _ in range(self.rng.randint(0, 3)))

        old = self.container(kind)
        makers = {
            list: [
                lambda: f"[{some(self.item)}]",
                lambda: f"[{self.comprehension(self.mapped)}]",
                lambda: f"[{self.comprehension(lambda name: f'({name}, {self.name()})')}]",
                lambda: f"[{self.item()}] * ({self.count()})",
                lambda: f"{old}[{self.writer.integer()}:] + [{self.item()}]",
                lambda: f"[*{old}[:3], {self.item()}]",
                lambda: f"list({self.iterable()})",
                lambda: f"sorted({self.comprehension(self.mapped)})",
                lambda: f"sorted({self.iterable()}, key=lambda e: -e, reverse=n > 2)",
            ],
            dict: [
                lambda: f"{{{some(lambda: f'{self.key()}: {self.item()}')}}}",
                lambda: f"{{{self.comprehension(lambda e: f'int({e}) % 5: {self.mapped(e)}')}}}",
                lambda: f"{{**{old}, {self.key()}: {self.item()}}}",
                lambda: f"dict(enumerate({self.iterable()}))",
            ],
            set: [
                lambda: "set()",
                lambda: f"{{{self.count()}, {self.writer.integer()}}}",
                lambda: f"{{{self.comprehension(lambda name: f'int({name}) % 7')}}}",
                lambda: f"{old} {self.rng.choice('|&-^')} {{{self.count()}, 5}}",
            ],
        }
        return self.choose(lambda: old, lambda: f"{old}.copy()", *makers[kind])

    def lookup(self):
        items, table = self.container(list), self.container(dict)
        index = self.writer.integer()
        key = self.one_of(self.key(), *map(repr, self.writer.scope[table]))
        return self.one_of(
            f"{items}[{index}]",
            f"{items}[-1]",
            f"{items}[{index}][1]",
            f"{items}[{index}].{self.one_of('value', 'array')}",
            f"{items}.pop({self.one_of('', '0')})",
            f"{table}[{key}]",
            f"{table}.{self.one_of('get', 'pop', 'setdefault')}({key}, {self.name()})",
        )

    def scalar(self, depth):
        reducer = self.one_of("sum", "sum", "any", "all", "min", "max")
        return self.choose(
            *[self.lookup] * 3,
            *[lambda: f"{reducer}({self.comprehension(self.mapped)})"] * 2,
            lambda: f"{reducer}({self.iterable()})",
            lambda: f"max({self.iterable()}, default={self.number(depth)})",
            lambda: f"len({self.container(self.one_of(list, dict, set))})",
            lambda: f"({self.key()} in {self.container(self.one_of(dict, set))})",
            lambda: f"({self.container(list)} is {self.container(list)})",
            lambda: f"push({self.container(list)}, {self.number(depth)})",
        )

    def array(self, depth):
        return self.choose(
            self.lookup,
            lambda: f"sum({self.comprehension(lambda e: f'{e} * {self.name(is_array)}')})",
            lambda: f"np.array([{self.comprehension(self.mapped)}])",
        )

    def statement(self, depth):
        writer = self.writer
        items, table, seen = map(self.container, (list, dict, set))
        kind = self.one_of(list, list, dict, set)
        return self.choose(
            *[lambda: writer.assignment(depth, "c", _of_type(kind), self.new(kind))] * 6,
            *[lambda: f"{items}.append({self.item()})"] * 3,
            lambda: writer.assignment(depth, "t", is_real, self.scalar(1)),
            lambda: f"{items}[{writer.integer()}] {self.one_of('=', '+=')} {self.item()}",
            lambda: f"{items}.insert({writer.integer()}, {self.item()})",
            lambda: f"{items}.extend({self.container(list)}[:2])",
            lambda: f"{items} += [{self.item()}]",
            lambda: f"{items}[0], {items}[-1] = {items}[-1], {items}[0]",
            lambda: f"{items}.{self.one_of('reverse', 'sort', 'clear', 'pop')}()",
            lambda: f"{self.name()}, *{items} = {self.container(list)}",
            lambda: f"del {self.one_of(f'{items}[{writer.integer()}]', f'{table}[{self.key()}]')}",
            *[lambda: f"{table}[{self.key()}] = {self.one_of(self.item(), items)}"] * 2,
            lambda: f"{table}[{self.count()}] = {table}.get({self.key()}, 0) + {self.number()}",
            lambda: f"{table}.update(p={self.item()})",
            *[lambda: f"{seen}.{self.one_of('add', 'add', 'discard')}({writer.integer()})"] * 2,
        )

    def compound(self, depth, in_loop):
        writer = self.writer
        key, item = writer.new_name("k"), writer.new_name("e")
        if self.rng.random() < 0.3:
            items = f"{self.container(dict)}.items()"
            return writer.for_loop(depth, [key, item], f"{key}, {item}", items)
        pairs = f"zip(range(4), {self.iterable()})"
        loop = writer.for_loop(depth, [key, item], f"{key}, {item}", pairs)
        growth = self.one_of(
            f"{self.container(list)}.append({self.mapped(item)})",
            f"{self.container(dict)}[{key}] = {item}",
            f"{self.container(set)}.add({key} * n)",
        )
        return f"{loop}\n{writer.indent(growth)}"
