"""Masked writes to an array whose other pages are read-only.

The array and the mask of its writeable elements have names with an underscore, which hides them
from the rest of the program.
"""

from fuzz.families.family import Family


class MaskedWrites(Family):
    def target_and_mask(self):
        view = self.one_of("", "", "[::-1]", "[::2]", ".T", "[1:-1]", "[:9]")
        target = f"_pages{view}"
        narrowed = f"(_allowed{view} & ({target} {self.one_of('>', '!=')} {self.count()}))"
        return target, self.one_of(f"_allowed{view}", narrowed)

    def statement(self, depth):
        target, mask = self.target_and_mask()
        count = self.count()
        return self.one_of(
            f"{target}[{mask}] = {self.number(2)}",
            f"{target}[{mask}] {self.one_of('+', '*', '//')}= {count}",
            f"{target}[{mask}] = {target}[::-1][{mask}] + {count}",
            f"{target}[{mask} & (np.roll({target}, 1, 0) > 2)] = {count}",
            f"np.copyto({target}, {target} * {count}, where={mask})",
            f"np.{self.one_of('add', 'minimum')}({target}, {count}, out={target}, where={mask})",
            # NumPy itself writes all elements back if these get an array that is not contiguous.
            f"np.putmask(_pages, _allowed, {count})",
            f"np.place(_pages, _allowed, [{count}, 1])",
        )

    def compound(self, depth, in_loop):
        flat = "_pages.reshape(-1)"
        return (
            f"for _i in range({self.count()}, 70):\n"
            f"    if _allowed.reshape(-1)[_i]:\n"
            f"        {flat}[_i] = {flat}[_i] // 2 + {self.count()}"
        )
