"""Runs a script one top-level statement at a time, for an eager acceleration.

That lets functions be found as soon as they are defined. It also keeps a statement that only
CPython can run, such as `import *`, from taking the rest of the script with it.
"""

import __future__

import ast
import contextlib
import warnings
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, NamedTuple

Runner = Callable[[CodeType, dict[str, Any]], Any]
_FUTURE_FLAGS = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag


class _Statement(NamedTuple):
    code: CodeType
    arms: "tuple[list[_Statement], list[_Statement]] | None" = None
    """For an `if`, the false branch and then the true one. `code` evaluates the condition."""


def _may_have_work(source: str | bytes) -> bool:
    """Whether the source may have a loop or a function.

    A long file of data is not worth splitting, which takes several times as long as compiling it.
    """
    text = source if isinstance(source, str) else source.decode("latin-1")
    return any(word in text for word in ("for", "while", "def", "lambda"))


class Script:
    """A script that is split into its top-level statements.

    `whole` is the source as Python has compiled it, which has already given any errors and
    warnings. It is run as it is if the source is not split.
    """

    def __init__(self, whole: CodeType, source: str | bytes | ast.Module) -> None:
        self._file, self._flags = whole.co_filename, whole.co_flags & _FUTURE_FLAGS
        self._body = [_Statement(whole)]
        if not isinstance(source, ast.Module) and not _may_have_work(source):
            return
        # Source that compiles may still be nested too deeply for a tree of `ast` objects.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(RecursionError):
            tree = source if isinstance(source, ast.Module) else ast.parse(source, self._file)
            self._first = tree.body[0] if tree.body else None
            self._body = self._split(tree.body)

    def _compile(self, tree: ast.Module | ast.Expression, mode: str) -> CodeType:
        code: CodeType = compile(tree, self._file, mode, self._flags, dont_inherit=True)
        return code

    def _split(self, body: Sequence[ast.stmt]) -> list[_Statement]:
        statements = []
        for node in body:
            if isinstance(node, ast.If):
                truth = ast.IfExp(node.test, ast.Constant(True), ast.Constant(False))
                test = ast.fix_missing_locations(ast.Expression(ast.copy_location(truth, node)))
                code = self._compile(test, "eval")
                arms = self._split(node.body), self._split(node.orelse)
                statements.append(_Statement(code, (arms[1], arms[0])))
            # A bare constant is dropped unless it is first: alone, a string would set `__doc__`.
            elif (
                node is self._first
                or not isinstance(getattr(node, "value", None), ast.Constant)
                or not isinstance(node, ast.Expr)
            ):
                code = self._compile(ast.Module([node], []), "exec")
                statements.append(_Statement(code))
        return statements

    def run(self, namespace: dict[str, Any], runner: Runner) -> None:
        pending = self._body[::-1]
        while pending:
            code, arms = pending.pop()
            result = runner(code, namespace)
            if arms is not None:
                pending += reversed(arms[result])
