"""Inspects the JSON form of a package's graphs, which the extension must already have verified."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from stillframe import _native
from stillframe._packages.specs import Entry
from stillframe._support import extras

NEEDING_NUMPY = ("library", "ufunc", "lapack")
# The compiler supports these, but a package may not call them: they reach beyond their arguments.
_UNSAFE = ("numpy.random.", "numpy.lib.stride_tricks.as_strided")


def walk(nodes: list[Entry]) -> Iterator[Entry]:
    """Yield all nodes in textual order, in which a node with no "at" inherits the last place."""
    for node in nodes:
        yield node
        for key in {"block": ["nodes"], "loop": ["nodes"], "if": ["then", "else"]}.get(
            node["op"], ()
        ):
            yield from walk(node[key])


def with_places(graph: Entry) -> Iterator[tuple[str, Entry]]:
    place = ""
    for node in walk(graph["nodes"]):
        place = node.get("at", place)
        yield place, node


def outputs_of(graph: Entry) -> list[Entry]:
    """Return the dtype and shape of each output, in the manifest's form."""
    declared = list(graph["inputs"])
    for node in graph["nodes"]:
        declared += node["receives"] if node["op"] == "block" else [node]
    named = {entry["name"]: entry for entry in declared if "dtype" in entry}

    def describe(operand: Any) -> Entry:
        if isinstance(operand, list):
            return {"dtype": operand[0], "shape": []}
        entry = named.get(operand, {"dtype": "bool" if isinstance(operand, bool) else "int64"})
        return {"dtype": entry["dtype"], "shape": fixed_sizes(entry)}

    return list(map(describe, graph["outputs"]))


def fixed_sizes(declaration: Entry) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in declaration.get("shape", [])]


def _find(node: Entry) -> Any:
    name = node["function"]
    if node["op"] == "lapack":
        return getattr(np.linalg._umath_linalg, name)
    if name.startswith("scipy.special.") and node["op"] == "ufunc":
        root, path = extras.require("scipy.special", f"`{name}`"), name.split(".")[2:]
    elif name.startswith("numpy.") and not name.startswith(_UNSAFE) and "._" not in name:
        root, path = np, name.split(".")[1:]
    else:
        return None
    is_method = path[0] == "ndarray"
    if len(path) > 1 and path[0] not in ("ndarray", "linalg", "fft", "lib", "polynomial"):
        return None
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), path, root)
    is_known = _native.support(".".join(path[1:]) if is_method else found) != "break"
    return found if is_known and callable(found) else None


def functions_of(graph: Entry) -> dict[str, Any]:
    """Look up the library functions that a graph calls. Only those the compiler knows may be."""
    functions = {}
    for node in walk(graph["nodes"]):
        if node["op"] in NEEDING_NUMPY:
            functions[node["function"]] = _find(node)
            if functions[node["function"]] is None:
                raise ValueError(f"it calls {node['function']!r}, which a package may not")
    return functions
