"""Decides which edits to make in one file, and what to report about it."""

import ast
import functools
from typing import NamedTuple, TypeGuard

from stillframe.migrate import gains, numba_rules
from stillframe.migrate.names import (
    Function,
    Imports,
    callee,
    dotted,
    is_within,
    references,
)
from stillframe.migrate.records import Edits, FileReport, Links, NumpyCall, Remark
from stillframe.migrate.sources import HARMLESS_DECORATORS, Source


class Choices(NamedTuple):
    device: str | None
    measured: frozenset[tuple[str, int]] | None
    """The files and first lines of the functions that gained in a run, if there was one."""


class Planner:
    def __init__(self, source: Source, links: Links, choices: Choices) -> None:
        self.source, self.links, self.choices = source, links, choices
        self.imports = source.imports
        self.report, self.edits = FileReport(source.path), Edits()
        self.replaced: set[int] = set()
        self.decorator, self.needed_import = self._spelling()
        self.is_used = False

    def plan(self) -> tuple[FileReport, Edits]:
        for node in self.source.nodes:
            if isinstance(node, ast.Call) and is_within(
                path := self.imports.resolve(node.func), "numpy"
            ):
                self.report.numpy_calls.append(NumpyCall(node.lineno, path, gains.support_of(path)))
        if self.imports.names_from("numba"):
            self._convert_numba()
        self._note_dispatchers()
        # setup.py runs before Stillframe is installed.
        if self.source.path.rpartition("/")[2] != "setup.py":
            self._decorate(self.source.tree)
        if self.is_used and self.needed_import:
            self.edits.added_import = self.needed_import
            self.report.changes.append(Remark(0, f"added {self.needed_import}"))
        for remarks in self.report.changes, self.report.concerns, self.report.numpy_calls:
            remarks.sort()
        return self.report, self.edits

    def _spelling(self) -> tuple[str, str]:
        top = Imports(list(self.source.tree.body))
        for name, path in top.paths.items():
            if path in ("stillframe", "stillframe.try_ast"):
                return name + (".try_ast" if path == "stillframe" else ""), ""
        defined = {function.name for function in self.source.functions}
        if "try_ast" in defined | self.imports.paths.keys() or any(
            isinstance(node, ast.Name) and node.id == "try_ast" for node in self.source.nodes
        ):
            return "stillframe.try_ast", "import stillframe"
        return "try_ast", "from stillframe import try_ast"

    def _ours(self, *arguments: str) -> str:
        self.is_used = True
        if self.choices.device:
            arguments += (f'device="{self.choices.device}"',)
        return self.decorator + (f"({', '.join(arguments)})" if arguments else "")

    def _decorate(self, parent: ast.AST) -> None:
        """Add decorators. Nested functions get none, since they would be inlined."""
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef) and self._is_wanted(node):
                text = self.edits.decorators[self.source.functions.index(node)] = self._ours()
                self.report.changes.append(Remark(node.lineno, f"added @{text} to {node.name}"))
            elif not isinstance(node, ast.expr | Function):
                self._decorate(node)

    def _is_wanted(self, function: ast.FunctionDef) -> bool:
        names = [dotted(callee(found)).rpartition(".")[2] for found in function.decorator_list]
        if (
            not HARMLESS_DECORATORS.issuperset(names)
            or function.name in self.links.kept
            or function.name in self.wrapped_names
        ):
            return False
        if self.choices.measured is not None:
            first = min([function.lineno, *(node.lineno for node in function.decorator_list)])
            return (self.source.path, first) in self.choices.measured
        return not function.name.startswith("test") and gains.stands_to_gain(
            function, self.imports, self.neighbours
        )

    @functools.cached_property
    def neighbours(self) -> set[str]:
        return {
            node.name for node in self.source.nodes if isinstance(node, Function | ast.ClassDef)
        }

    @functools.cached_property
    def wrapped_names(self) -> set[str]:
        """The names of the functions that are passed to a call of Numba or of Stillframe."""
        return {
            dotted(node.args[0])
            for node in self.source.nodes
            if isinstance(node, ast.Call) and node.args
            if self.imports.resolve(callee(node.func)).startswith(("numba.", "stillframe."))
        }

    def _replace(self, node: ast.expr, text: str, argument: ast.expr | None = None) -> None:
        self.edits.expressions[ast.dump(node)] = text
        self.edits.roots.add(dotted(callee(callee(node))).partition(".")[0])
        kept = set(map(id, references(argument))) if argument else set()
        self.replaced |= set(map(id, references(node))) - kept
        shown = text.replace("{}", ast.unparse(argument), 1) if argument else text
        self.report.changes.append(Remark(node.lineno, f"{ast.unparse(node)} became {shown}"))

    def _options(self, node: ast.expr, takes_function: bool = False) -> list[str]:
        if not isinstance(node, ast.Call):
            return []
        options, lost = numba_rules.convert_options(node, takes_function)
        self.report.concerns += [Remark(node.lineno, text) for text in lost]
        return options

    def _convert_numba(self) -> None:
        source, kept = self.source, self.links.kept
        jitted = source.jitted()
        frozen: set[int] = set()
        for number, function in enumerate(source.functions):
            if function.name in kept:
                self.edits.untouched.add(number)
                frozen |= set(map(id, ast.walk(function)))
        for function in jitted:
            if id(function) in frozen:
                line, reason = source.obstacle(function) or (
                    function.lineno,
                    "it calls, or is called by, code that only Numba can run",
                )
                self.report.concerns.append(
                    Remark(line, f"{function.name} stays with Numba: {reason}")
                )
                continue
            for decorator in filter(source.is_jit, function.decorator_list):
                self._replace(decorator, self._ours(*self._options(decorator)))
            self.report.concerns += map(
                Remark._make, numba_rules.differences(function, self.imports)
            )
        for node in source.nodes:
            if not isinstance(node, ast.Call) or id(node) in frozen:
                continue
            if (wrapped := source.wrapped_by_call(node)) and dotted(wrapped) not in kept:
                has_options = isinstance(node.func, ast.Call)
                options = self._options(node.func if has_options else node, not has_options)
                self._replace(node, self._ours("{}", *options), wrapped)
            elif self.imports.resolve(node.func) in numba_rules.PRANGES and not source.hides_range:
                self._replace(node.func, "range")
        self._account_for_the_rest({id(node) for f in jitted for node in ast.walk(f)} & frozen)

    def _account_for_the_rest(self, explained: set[int]) -> None:
        left = [
            (node, path)
            for node, path in self.source.numba_paths(self.source.tree)
            if id(node) not in self.replaced
        ]
        first_lines: dict[str, int] = {}
        for node, path in sorted(left, key=lambda pair: -pair[0].lineno):
            if id(node) not in explained:
                first_lines["numba.cuda" if is_within(path, "numba.cuda") else path] = node.lineno
        self.report.concerns += [
            Remark(line, numba_rules.why_kept(path)) for path, line in first_lines.items()
        ]
        in_use = {dotted(node).partition(".")[0] for node, _ in left} | self.links.imported
        in_use |= {str(node.value) for node in self.source.nodes if _is_string(node)}  # `__all__`
        if self.replaced:
            self.edits.dropped_imports = self.imports.names_from("numba") - in_use
        for found in self.source.nodes:
            for alias in found.names if isinstance(found, ast.Import | ast.ImportFrom) else ():
                if (name := alias.asname or alias.name) in self.edits.dropped_imports:
                    self.report.changes.append(
                        Remark(alias.lineno, f"removed the import of {name}")
                    )

    def _note_dispatchers(self) -> None:
        """Handle uses of Numba's attributes on converted functions, which any file may have."""
        for node in self.source.nodes:
            if not isinstance(node, ast.Attribute):
                continue
            name = dotted(node.value).rpartition(".")[2]
            if name not in self.links.converted:
                continue
            if node.attr == "py_func":
                self._replace(node, f"{dotted(node.value)}.__wrapped__")
            elif node.attr in numba_rules.DISPATCHER_PARTS:
                text = f"{name} is no longer Numba's, and has no .{node.attr}; see sf.explain"
                self.report.concerns.append(Remark(node.lineno, text))


def _is_string(node: ast.AST) -> TypeGuard[ast.Constant]:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
