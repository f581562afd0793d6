"""Analyses one parsed file, and finds how its functions are linked to those of other files.

The analysis uses `ast`, which is many times faster than LibCST.
"""

import ast
import functools
from collections.abc import Iterator

from stillframe.migrate import numba_rules
from stillframe.migrate.names import (
    Function,
    Imports,
    callee,
    dotted,
    is_within,
    references,
    words,
)
from stillframe.migrate.records import Links

# Only these may be combined with our decorator. Any other may inspect the function, or register it.
HARMLESS_DECORATORS = frozenset(
    ["staticmethod", "classmethod", "property", "cache", "lru_cache", "cached_property"]
)


class Source:
    def __init__(self, path: str, tree: ast.Module) -> None:
        self.path, self.tree = path, tree
        self.nodes = list(ast.walk(tree))
        self.imports = Imports(self.nodes)
        self.functions = sorted(
            (node for node in self.nodes if isinstance(node, Function)),
            key=lambda node: (node.lineno, node.col_offset),
        )

    @functools.cached_property
    def _large_names(self) -> set[str]:
        return numba_rules.names_of_large_ints(self.nodes)

    def obstacle(self, function: Function) -> tuple[int, str] | None:
        return numba_rules.obstacle(function, self.imports, self._large_names)

    @functools.cached_property
    def hides_range(self) -> bool:
        return "range" in self.imports.paths or any(
            (isinstance(node, ast.Name) and node.id == "range" and type(node.ctx) is ast.Store)
            or (isinstance(node, ast.arg) and node.arg == "range")
            for node in self.nodes
        )

    def is_jit(self, node: ast.AST) -> bool:
        return self.imports.resolve(callee(node)) in numba_rules.JITS

    def numba_paths(self, node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
        for found in references(node):
            if is_within(path := self.imports.resolve(found), "numba"):
                yield found, path

    def wrapped_by_call(self, node: ast.AST) -> ast.expr | None:
        """Return `f` if the node is `njit(f)` or `njit(cache=True)(f)`, and otherwise None."""
        if not isinstance(node, ast.Call) or len(node.args) != 1 or not self.is_jit(node.func):
            return None
        names = {function.name for function in self.functions}
        (argument,) = node.args
        return argument if isinstance(argument, ast.Lambda) or dotted(argument) in names else None

    def jitted(self) -> list[Function]:
        by_call = {dotted(found) for node in self.nodes if (found := self.wrapped_by_call(node))}
        return [
            function
            for function in self.functions
            if function.name in by_call or any(map(self.is_jit, function.decorator_list))
        ]

    def links(self) -> Links:
        links = Links()
        links.imported = {
            alias.name
            for node in self.nodes
            if isinstance(node, ast.ImportFrom) and not is_within(node.module or "", "numba")
            for alias in node.names
        }
        definitions = [node for node in self.nodes if isinstance(node, Function | ast.ClassDef)]
        for definition in definitions:
            for decorator in definition.decorator_list:
                path, name = self.imports.resolve(callee(decorator)), dotted(callee(decorator))
                if not is_within(path, "numba"):
                    used = links.decorated.setdefault(name.rpartition(".")[2], set())
                    if name not in HARMLESS_DECORATORS:
                        used |= words(*definition.body) | {definition.name}
                elif path not in numba_rules.JITS:
                    links.kept |= words(definition) | {definition.name}
                    if path.endswith((".intrinsic", ".overload", ".generated_jit")):
                        links.stubs |= {definition.name, *words(*getattr(decorator, "args", []))}
        for node in self.nodes:
            if isinstance(node, ast.Call):
                given = (*node.args, *(keyword.value for keyword in node.keywords))
                names = {dotted(value).rpartition(".")[2] for value in given} - {""}
                links.arguments.setdefault(dotted(node.func).rpartition(".")[2], set()).update(
                    names
                )
        if self.imports.names_from("numba"):
            self._add_links_of_numba(links)
        return links

    def _add_links_of_numba(self, links: Links) -> None:
        jitted = self.jitted()
        for function in jitted:
            links.callees[function.name] = words(*function.body)
            if self.obstacle(function):
                links.kept.add(function.name)
        # Another file may import these from here.
        links.wrappers = {
            name for name, path in self.imports.paths.items() if path in numba_rules.JITS
        }
        understood = {id(found) for node in self._jit_uses() for found in references(node)}
        for statement in self.tree.body:
            others = [
                path for node, path in self.numba_paths(statement) if id(node) not in understood
            ]
            if not numba_rules.JITS.intersection(others):
                continue
            links.kept |= words(statement)
            links.wrappers |= {dotted(target) for target in getattr(statement, "targets", [])}
            links.wrappers.add(getattr(statement, "name", ""))

    def _jit_uses(self) -> Iterator[ast.expr]:
        for function in self.functions:
            yield from filter(self.is_jit, function.decorator_list)
        for node in self.nodes:
            if isinstance(node, ast.Call) and self.wrapped_by_call(node):
                yield node.func
