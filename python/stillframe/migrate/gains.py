"""Judges from its source whether a function stands to gain from being compiled."""

import ast
import functools
import warnings

import numpy as np

from stillframe import _native
from stillframe.migrate.names import Function, Imports, dotted, is_within

_CHEAP_CALLS = frozenset(
    {
        "abs",
        "all",
        "any",
        "bool",
        "complex",
        "divmod",
        "enumerate",
        "float",
        "int",
        "isinstance",
        "len",
        "max",
        "min",
        "pow",
        "range",
        "reversed",
        "round",
        "sum",
        "tuple",
        "zip",
        "append",
    }
)
_WEIGHT_IN_LOOP = 4
_LEAST_WORK = 4
_WORK_OF_A_BREAK = 3


@functools.cache
def support_of(path: str) -> str:
    """Say how a dotted NumPy name is supported: "native", "library call", "break" or "unknown"."""
    found: object = np
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for part in path.split(".")[1:]:
            if isinstance(found, np.ufunc):  # Such as `np.add.at`.
                found = np.ufunc
            found = getattr(found, part, None)
    if isinstance(getattr(found, "__self__", None), np.random.RandomState):
        found = getattr(np.random.RandomState, path.rpartition(".")[2], None)
    return "unknown" if found is None else _native.support(found)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr | ast.List) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    )


def _is_slice(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)


class _Scale(ast.NodeVisitor):
    def __init__(self, imports: Imports, neighbours: set[str]) -> None:
        self.imports, self.neighbours = imports, neighbours
        self.weight = 1
        self.work = self.breaks = 0
        self.has_arrays = self.has_numeric_loop = self.suspends = False

    def count(self, is_surely_numeric: bool) -> None:
        self.work += self.weight
        self.has_numeric_loop |= is_surely_numeric and self.weight > 1

    def visit_For(self, node: ast.For | ast.While) -> None:
        outer, self.weight = self.weight, self.weight * _WEIGHT_IN_LOOP
        self.generic_visit(node)
        self.weight = outer

    def visit_While(self, node: ast.While) -> None:
        self.visit_For(node)

    def operate(self, node: ast.BinOp | ast.AugAssign, *operands: ast.AST) -> None:
        if not any(map(_is_text, operands)):
            self.has_arrays |= not isinstance(node.op, ast.Add) and any(map(_is_slice, operands))
            self.count(not isinstance(node.op, ast.Add | ast.Sub | ast.BitOr))
        self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> None:
        self.operate(node, node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.operate(node, node.value)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        if isinstance(node.slice, ast.Tuple):
            self.has_arrays = True
            self.count(True)
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        path = self.imports.resolve(node.func)
        name = node.func.attr if isinstance(node.func, ast.Attribute) else dotted(node.func)
        if is_within(path, "numpy"):
            self.has_arrays, support = True, support_of(path)
        elif is_within(path, "math"):
            support = "native"
        elif name in _CHEAP_CALLS or name in self.neighbours or path.startswith("."):
            support = "library call"
        else:
            support = _native.support(name) if not path else "break"
        if support == "native" or (support == "unknown" and path):
            self.count(bool(path))
        elif support != "library call":
            self.breaks += self.weight
        self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> None:
        """Skip the statement, which costs nothing unless it is reached."""

    def visit_Yield(self, node: ast.AST) -> None:
        self.suspends = True

    def visit_YieldFrom(self, node: ast.AST) -> None:
        self.suspends = True


def stands_to_gain(function: Function, imports: Imports, neighbours: set[str]) -> bool:
    """`neighbours` are the functions and classes of the same file, which would be inlined."""
    scale = _Scale(imports, neighbours)
    for statement in function.body:
        scale.visit(statement)
    has_arrays = scale.has_arrays or (
        bool(imports.names_from("numpy")) and scale.work > 2 * _LEAST_WORK
    )
    return (
        (has_arrays or scale.has_numeric_loop)
        and not scale.suspends
        and scale.work >= _LEAST_WORK + _WORK_OF_A_BREAK * scale.breaks
    )
