"""Objects whose deaths show: by a finaliser, a weak reference or an address.

Their variables begin with an underscore, so that the other families leave them alone.
"""

from fuzz.families.family import Family
from fuzz.sandbox import is_array


class Lifetimes(Family):
    def own(self, prefix):
        return self.rng.choice([name for name in self.writer.scope if name.startswith(prefix)])

    def target(self, prefix, depth):
        is_new = depth == 0 and self.rng.random() < 0.6
        return self.writer.new_name(prefix) if is_new else self.own(prefix)

    def mortal(self):
        return self.choose(
            *[lambda: f"Mortal({self.count()})"] * 2,
            *[lambda: self.own("_mortal")] * 2,
            lambda: f"Shift(Mortal({self.count()}))",
            lambda: f"MORTALS[{self.count()}]",
            lambda: "MORTALS.pop()",
            lambda: "KEEPER.offset",
            lambda: "None",
        )

    def scalar(self, depth):
        return self.choose(
            *[lambda: "Mortal.deaths"] * 2,
            lambda: f"({self.own('_weak')}() is None)",
            lambda: f"checksum(*{self.own('_address')})",
        )

    def addressed(self, depth):
        address = self.target("_address", depth)
        owner = address.replace("_address", "_owner")
        array = f"np.ravel({self.writer.array(2)} != 0) * 3"
        return f"{owner} = {array}; {address} = {owner}.ctypes.data, {owner}.nbytes"

    def statement(self, depth):
        watched = self.one_of(self.name(is_array), "KEEPER.offset", "MORTALS[-1]")
        return self.choose(
            *[lambda: f"{self.target('_mortal', depth)} = {self.mortal()}"] * 5,
            lambda: f"{self.own('_mortal')} = {self.operand()}",
            lambda: f"MORTALS[{self.count()}] = {self.mortal()}",
            lambda: f"KEEPER.offset = {self.mortal()}",
            lambda: self.one_of("MORTALS.pop()", "del MORTALS[0]", "del MORTALS[-2:]"),
            lambda: f"{self.target('_weak', depth)} = weakref.ref({watched})",
            lambda: f"{self.target('_weak', depth)} = weakref.ref({watched}, note_death)",
            *[lambda: self.addressed(depth)] * 2,
            *[lambda: f"JOURNAL.append({self.scalar(1)})"] * 3,
        )

    def compound(self, depth, in_loop):
        name = self.writer.new_name("_item")
        return self.writer.for_loop(depth, [name], name, self.one_of("MORTALS[:3]", "MORTALS[-2:]"))
