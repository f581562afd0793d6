"""Carries out a file's edits with LibCST, which keeps all other bytes."""

import ast
from collections.abc import Sequence

import libcst as cst
import libcst.matchers as matchers
from libcst.helpers import get_full_name_for_node

from stillframe.migrate.records import Edits

_IMPORT = matchers.SimpleStatementLine(
    body=[matchers.Import() | matchers.ImportFrom(), matchers.ZeroOrMore()]
)
_STRING = matchers.SimpleString() | matchers.ConcatenatedString()
_DOCSTRING = matchers.SimpleStatementLine(body=[matchers.Expr(_STRING), matchers.ZeroOrMore()])


class NotExact(Exception):
    """LibCST would change bytes that no edit concerns."""


def _comments(node: cst.CSTNode) -> list[cst.EmptyLine]:
    found = matchers.findall(node, matchers.Comment())
    return [cst.EmptyLine(comment=cst.ensure_type(comment, cst.Comment)) for comment in found]


class _Rewriter(cst.CSTTransformer):
    def __init__(self, module: cst.Module, edits: Edits) -> None:
        super().__init__()
        self.module, self.edits = module, edits
        self.functions_seen = 0
        self.enclosing: list[int] = []

    def visit_SimpleStatementLine(self, node: cst.SimpleStatementLine) -> bool:
        return bool(self.edits.expressions)

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        self.enclosing.append(self.functions_seen)
        self.functions_seen += 1

    def leave_FunctionDef(self, old: cst.FunctionDef, new: cst.FunctionDef) -> cst.FunctionDef:
        text = self.edits.decorators.get(self.enclosing.pop())
        if text is None:
            return new
        return new.with_changes(
            decorators=[*new.decorators, cst.Decorator(cst.parse_expression(text))]
        )

    def leave_Decorator(self, old: cst.Decorator, new: cst.Decorator) -> cst.Decorator:
        """Replace a decorator. Comments among its dropped options move to the lines above it."""
        if not isinstance(old.decorator, cst.Call):
            return new.with_changes(decorator=self._replaced(old.decorator, new.decorator))
        if _comments(new.decorator):
            return new
        return new.with_changes(leading_lines=[*new.leading_lines, *_comments(old.decorator)])

    def _replaced(self, old: cst.BaseExpression, new: cst.BaseExpression) -> cst.BaseExpression:
        root = (get_full_name_for_node(old) or "").partition(".")[0]
        if root not in self.edits.roots or self.edits.untouched.intersection(self.enclosing):
            return new
        key = ast.dump(ast.parse(f"({self.module.code_for_node(old)})", mode="eval").body)
        text = self.edits.expressions.get(key)
        if text is None:
            return new
        if "({}" in text:
            argument = cst.ensure_type(old, cst.Call).args[0].value
            text = text.replace("{}", self.module.code_for_node(argument), 1)
        made = cst.parse_expression(text, self.module.config_for_parsing)
        return made.with_changes(lpar=old.lpar, rpar=old.rpar)

    def leave_Call(self, old: cst.Call, new: cst.Call) -> cst.BaseExpression:
        whole = self._replaced(old, new)
        if whole is not new or isinstance(old.func, cst.Call):
            return whole
        return new.with_changes(func=self._callee(old.func, new.func))

    def _callee(self, old: cst.BaseExpression, new: cst.BaseExpression) -> cst.BaseExpression:
        made = self._replaced(old, new)
        return made if matchers.matches(made, matchers.Name("range")) else new

    def leave_Attribute(self, old: cst.Attribute, new: cst.Attribute) -> cst.BaseExpression:
        return self._replaced(old, new) if old.attr.value == "py_func" else new

    def _without_dropped(self, statement: cst.BaseSmallStatement) -> cst.BaseSmallStatement | None:
        if not isinstance(statement, cst.Import | cst.ImportFrom):
            return statement
        if isinstance(statement.names, cst.ImportStar):
            return statement
        module = get_full_name_for_node(getattr(statement, "module", None) or "")
        kept = [
            alias
            for alias in statement.names
            if (alias.evaluated_alias or alias.evaluated_name) not in self.edits.dropped_imports
            or (module or alias.evaluated_name).partition(".")[0] != "numba"
        ]
        if not kept:
            return None
        kept[-1] = kept[-1].with_changes(comma=statement.names[-1].comma)
        return statement.with_changes(names=kept)

    def _drop_imports(self, body: Sequence[cst.BaseStatement]) -> list[cst.BaseStatement]:
        """Remove the dropped imports. Their comments and blank lines pass to the next line."""
        result: list[cst.BaseStatement] = []
        above: list[cst.EmptyLine] = []
        for line in body:
            leading = [*above, *getattr(line, "leading_lines", ())]
            above = []
            if isinstance(line, cst.SimpleStatementLine):
                kept = [found for part in line.body if (found := self._without_dropped(part))]
                if not kept and (line is not body[-1] or (result and not _comments(line))):
                    above = leading + [
                        found
                        for part in (*line.body, line.trailing_whitespace)
                        for found in _comments(part)
                    ]
                    continue
                line = line.with_changes(body=kept or [cst.Pass()])
            result.append(line.with_changes(leading_lines=leading))
        return result

    def leave_IndentedBlock(self, old: cst.IndentedBlock, new: cst.IndentedBlock) -> cst.BaseSuite:
        return (
            new.with_changes(body=self._drop_imports(new.body))
            if self.edits.dropped_imports
            else new
        )

    def leave_Module(self, old: cst.Module, new: cst.Module) -> cst.Module:
        body = list(new.body)
        if self.edits.added_import:
            place = int(matchers.matches(body[0], _DOCSTRING))
            while matchers.matches(body[place], _IMPORT):
                place += 1
            body.insert(place, cst.parse_statement(self.edits.added_import))
        return new.with_changes(body=self._drop_imports(body))


def rewrite(source: bytes, edits: Edits) -> bytes:
    module = cst.parse_module(source)
    if module.bytes != source:
        raise NotExact
    return module.visit(_Rewriter(module, edits)).bytes
