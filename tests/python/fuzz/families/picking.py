"""Index arrays, masks, and the functions that move elements about."""

import numpy as np

from fuzz.families.family import Family


def _is_array(value):
    return type(value) is np.ndarray and value.ndim > 0 and value.dtype.kind in "biuf"


class Picking(Family):
    def mask(self, name):
        """With a float, since NumPy 2.0 can crash on an int that is out of range."""
        return f"({name} {self.one_of('>', '<=', '!=')} float({self.number(2)}))"

    def indices(self, name):
        """Each may stand for a long row, so there are not as many as a large array has elements."""
        first = self.one_of("0", "-1", self.count())
        return self.one_of(
            f"[{first}, 0, -1]",
            f"np.arange(len({name}))[::-1]",
            f"np.flatnonzero({self.mask(name)})[:300] % len({name})",
            f"np.argsort({name}.ravel(), kind='stable')[:300] % len({name})",
        )

    def array(self, depth):
        name = self.name(_is_array)
        axis = self.one_of("0", "-1")
        return self.choose(
            lambda: f"{name}[{self.mask(name)}]",
            lambda: f"np.take({name}, {self.indices(name)}, 0)",
            lambda: f"np.roll({name}, {self.count()}, {axis})",
            lambda: f"np.concatenate(({name}, {name} + 1), {axis})",
            lambda: f"np.cumsum({name}, {axis})",
            lambda: f"np.diff({name}, axis={axis})",
            lambda: f"np.sort({name} + 0, {axis})",
            lambda: f"np.repeat({name}, 2, {axis})",
            lambda: f"np.flip({name})",
            lambda: f"np.array([{self.number(depth)}, {self.number(depth)}])",
            lambda: f"np.arange({self.count()})",
        )

    def scalar(self, depth):
        name = self.name(_is_array)
        return self.one_of(
            f"np.argmax({name})",
            f"np.count_nonzero({self.mask(name)})",
            f"{name}[{self.mask(name)}].any()",
            f"len({name}[{self.mask(name)}])",
        )

    def statement(self, depth):
        name = self.name(_is_array)
        mask, indices = self.mask(name), self.indices(name)
        return self.choose(
            lambda: f"{name}[{mask}] = {self.number(2)}",
            lambda: f"{name}[{mask}] = {name}[{mask}] * 2 + {self.number(2)}",
            lambda: f"{name}[{mask}] {self.one_of('+', '*', '//')}= {self.number(2)}",
            lambda: f"{name}[{indices}] = {self.number(2)}",
            lambda: f"{name}[{indices}] += {name}[{indices}]",
            lambda: f"np.add.at({name}, {indices}, {self.number(2)})",
            lambda: f"{name}[:] = np.roll({name}, 1, -1)",
        )
