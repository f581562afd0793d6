"""The cases of the table of operations, and the functions that they have to cover."""

import numpy as np

from numpy_coverage import table
from operations.cases import CASES

LINES = [line.strip() for group in CASES.values() for line in group.strip().splitlines()]


NATIVE = [
    f"{prefix}.{name}"
    for prefix, names in table.public_names()
    for name in names
    if table.support_of(f"{prefix}.{name}") == "native"
]


UFUNCS = {
    ufunc.__name__: ufunc
    for ufunc in (getattr(np, name[3:], None) for name in NATIVE)
    if isinstance(ufunc, np.ufunc) and ufunc.signature is None
}


def ufunc_case(name):
    return f"np.{name}({'a, b' if UFUNCS[name].nin == 2 else 'a'})"


def variables(names, low, high):
    rng = np.random.default_rng(5)
    shapes = {"a": (3, 4), "b": 4, "c": (3, 4), "v": 6, "w": 6, "m": (4, 3), "p": (3, 2)}
    all_of_them = {name: rng.uniform(low, high, shape) for name, shape in shapes.items()} | {
        "mask": rng.random((3, 4)) < 0.6,
        "i": np.array([2, 0, 2]),
        "j": np.array([3, 1, 1]),
        "u": np.sort(rng.uniform(low, high, 3)),
        "s": rng.uniform(0, 1, (2, 3, 3)) + 3 * np.eye(3),
        "x": 0.63,
        "ax": -1,
        "n": 2,
        "k": 1,
        "dtype": np.dtype("d"),
    }
    return tuple(all_of_them[name] for name in names)
