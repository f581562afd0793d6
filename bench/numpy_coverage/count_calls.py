"""Count NumPy call sites in the scripts and notebooks under some folders, and print a CSV."""

import argparse
import ast
import json
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np


def methods(cls: type) -> set[str]:
    return {name for name in dir(cls) if name[0] != "_" and callable(getattr(cls, name))}


ARRAY_METHODS = methods(np.ndarray).difference(*map(methods, (list, dict, set, str)))
DRAWING_METHODS = methods(np.random.Generator) - {"spawn"}
INDEX_TRICKS = {"numpy.r_", "numpy.c_", "numpy.mgrid", "numpy.ogrid"}
GENERATOR = re.compile(r"(?i)(^|_)(p?rng|rnd|rs|gen|generator|random|r(andom_?)?state)_?\d*$")
TEST = re.compile(r"_?(tests?|testing|conftest|test_.*|.*_test)")
MAGIC = re.compile(r"^([ \t]*)(?:[%!]+[A-Za-z].*|[\w.]+\?+)$", re.MULTILINE)


def parse(path: Path) -> list[ast.AST]:
    """Return every node of a script, or of a notebook's code cells less their IPython lines."""
    if path.suffix == ".py":
        return list(ast.walk(ast.parse(path.read_bytes())))
    cells = json.loads(path.read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    return list(ast.walk(ast.parse(MAGIC.sub(r"\1pass", code))))


def imports(nodes: list[ast.AST]) -> dict[str, str]:
    """Map each name that an import binds to the dotted name it stands for."""
    bound: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                bound[alias.asname or package] = alias.name if alias.asname else package
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            for alias in node.names:
                if alias.name == "*":
                    exported = getattr(lookup(module), "__all__", ())
                    bound |= {name: f"{module}.{name}" for name in exported}
                else:
                    bound[alias.asname or alias.name] = f"{module}.{alias.name}"
    return bound


def lookup(dotted: str) -> object:
    """Return what a name such as `numpy.linalg.inv` is in the installed NumPy, or None."""
    package, *parts = dotted.split(".")
    root: object = np
    found = reduce(lambda parent, part: getattr(parent, part, None), parts, root)
    return found if package == "numpy" else None


def resolve(node: ast.expr, bound: dict[str, str]) -> str | None:
    """Return the dotted name of `a.b.c` if `a` was imported."""
    if isinstance(node, ast.Attribute) and (parent := resolve(node.value, bound)):
        return f"{parent}.{node.attr}"
    return bound.get(node.id) if isinstance(node, ast.Name) else None


def own_name(node: ast.expr) -> str:
    """Return `rng` for `rng`, `self.rng` and `rng(...)`."""
    if isinstance(node, ast.Call):
        return own_name(node.func)
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def call_sites(nodes: list[ast.AST]) -> Iterator[str]:
    """Yield one name for each NumPy call site in a file."""
    bound = imports(nodes)
    if not any(name.partition(".")[0] == "numpy" for name in bound.values()):
        return
    bound.setdefault("xp", "array_api")  # A module by convention: xp.sum(x) is no method call.
    for node in nodes:
        if isinstance(node, ast.Subscript):
            if (name := resolve(node.value, bound)) and name in INDEX_TRICKS:
                yield "np" + name.removeprefix("numpy")
        elif isinstance(node, ast.Call):
            if name := resolve(node.func, bound):
                if callable(lookup(name)):
                    yield "np" + name.removeprefix("numpy")
            elif isinstance(node.func, ast.Attribute):
                method = node.func.attr
                if method in DRAWING_METHODS and GENERATOR.search(own_name(node.func.value)):
                    yield f"Generator.{method}"
                elif method in ARRAY_METHODS:
                    yield f"ndarray.{method}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    warnings.simplefilter("ignore")  # Old escape sequences and deprecated NumPy names.
    counts: Counter[str] = Counter()
    skipped = 0
    for folder in parser.parse_args().folders:
        if not folder.is_dir():
            parser.error(f"not a folder: {folder}")
        for path in [*folder.rglob("*.py"), *folder.rglob("*.ipynb")]:
            parts = path.relative_to(folder).with_suffix("").parts
            if not path.is_file() or any(map(TEST.fullmatch, parts)):
                continue
            try:
                nodes = parse(path)
            except (SyntaxError, ValueError, KeyError):
                skipped += 1
                continue
            counts.update(call_sites(nodes))
    print(f"skipped {skipped} files that do not parse", file=sys.stderr)
    print("function,calls")
    for name, calls in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        print(f"{name},{calls}")


if __name__ == "__main__":
    main()
