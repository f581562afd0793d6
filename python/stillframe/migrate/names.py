"""Resolves the names in a file, as far as its imports allow."""

import ast
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef


def dotted(node: ast.AST) -> str:
    """Return a dotted name such as `np.linalg.solve`, or "" for any other kind of expression."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def callee(node: ast.AST) -> ast.AST:
    """Return a decorator expression without its call arguments."""
    return node.func if isinstance(node, ast.Call) else node


def is_within(path: str, package: str) -> bool:
    return path == package or path.startswith(package + ".")


def references(node: ast.AST) -> Iterator[ast.Name | ast.Attribute]:
    """Yield each whole dotted name under the node, but not its prefixes."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name | ast.Attribute) and dotted(node):
            yield node
        else:
            pending.extend(ast.iter_child_nodes(node))


def words(*nodes: ast.AST) -> set[str]:
    """Return the parts of all dotted names. Functions are matched across files by these."""
    return {
        part for node in nodes for found in references(node) for part in dotted(found).split(".")
    }


class Imports:
    """Maps imported names to their full paths. Scopes are ignored, so any import counts."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self.paths: dict[str, str] = {}
        for node in nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    root = alias.name.partition(".")[0]
                    self.paths[alias.asname or root] = alias.name if alias.asname else root
            elif isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                for alias in node.names:
                    self.paths[alias.asname or alias.name] = f"{module}.{alias.name}"
                    if (module, alias.name) == ("numba", "*"):
                        self.paths |= {name: f"numba.{name}" for name in _STAR_OF_NUMBA}

    def resolve(self, node: ast.AST) -> str:
        """Return a full path such as `numpy.linalg.solve`, or "" if the name is not imported."""
        root, dot, rest = dotted(node).partition(".")
        return self.paths[root] + dot + rest if root in self.paths else ""

    def names_from(self, package: str) -> set[str]:
        return {name for name, path in self.paths.items() if is_within(path, package)}


_STAR_OF_NUMBA = ("jit", "njit", "prange", "vectorize", "guvectorize", "stencil", "cfunc")
