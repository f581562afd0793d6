"""Prints docs/numpy.md from the compiler's table of functions and the count of call sites."""

import csv
import importlib
import inspect
import textwrap
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np

from stillframe._native import support

FOLDER = Path(__file__).parent
KINDS = ("native", "library call", "break")
MODULES = ("", "linalg", "fft", "random", "emath", "lib.stride_tricks", "polynomial.polynomial")
CLASSES = {"ndarray": np.ndarray, "ufunc": np.ufunc, "Generator": np.random.Generator}


def support_of(name: str) -> str:
    """`name` is as in `np.linalg.inv`, `np.add.at` or `ndarray.sum`."""
    first, *parts = name.split(".")
    if first == "ndarray":
        return support(parts[0])
    if name == "np.errstate":  # A `with` statement begins a region, and is no break.
        return "native"
    root: object = np if first == "np" else CLASSES[first]
    owner = reduce(getattr, parts[:-1], root)
    found = getattr(np.ufunc if isinstance(owner, np.ufunc) else owner, parts[-1])
    return support(found.__func__ if inspect.ismethod(found) else found)


def is_type_or_error(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, np.generic | Exception)


def public_names() -> Iterator[tuple[str, list[str]]]:
    for path in MODULES:
        prefix = f"np.{path}".rstrip(".")
        module = np.emath if path == "emath" else importlib.import_module("numpy" + prefix[2:])
        exported = sorted(getattr(module, "__all__", dir(module)))
        values = {name: getattr(module, name) for name in exported if name[0] != "_"}
        yield (
            prefix,
            [
                name
                for name, value in values.items()
                if (callable(value) and not is_type_or_error(value) and name != "test")
                or support_of(f"{prefix}.{name}") != "break"
            ],
        )
    for prefix, cls in CLASSES.items():
        names = [name for name in dir(cls) if name[0] != "_" and callable(getattr(cls, name))]
        yield prefix, names


def shares() -> Counter[str]:
    """The numeric call sites, by what becomes of them."""
    left_out = set((FOLDER / "not_numeric.txt").read_text().split("\n"))
    counts: Counter[str] = Counter()
    for row in csv.DictReader((FOLDER / "calls.csv").read_text().splitlines()):
        if row["function"] not in left_out:
            counts[support_of(row["function"])] += int(row["calls"])
    return counts


def page() -> str:
    counts = shares()
    fields = {kind.split()[0]: f"{counts[kind] / counts.total():.1%}" for kind in KINDS}
    sections = []
    for prefix, names in public_names():
        sections.append(f"### `{prefix}`")
        for kind in KINDS:
            if chosen := [name for name in names if support_of(f"{prefix}.{name}") == kind]:
                line = f"**{kind.capitalize()}:** " + " ".join(f"`{name}`" for name in chosen)
                sections.append(textwrap.fill(line, 110))
    return (
        (FOLDER / "template.md")
        .read_text()
        .format(
            version=".".join(np.__version__.split(".")[:2]),
            sites=f"{counts.total():,}",
            functions="\n\n".join(sections),
            **fields,
        )
    )


if __name__ == "__main__":
    print(page(), end="")
