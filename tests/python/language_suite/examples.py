"""Rewrites the examples of a doctest so that they run decorated."""

import ast
import symtable

DECORATE = "__decorate__"
DISPLAY = "__display__"

_EXAMPLE = "__example__"
_READ_THEIR_SCOPE = {"locals", "vars", "dir", "eval", "exec"}
# `type` makes these static or class methods only if they are plain functions.
_IMPLICITLY_WRAPPED = {"__new__", "__init_subclass__", "__class_getitem__"}


def _call(name, argument):
    return ast.Call(ast.Name(name, ast.Load()), [argument], [])


class _DecorateFunctions(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        if node.name not in _IMPLICITLY_WRAPPED:
            node.decorator_list.append(ast.Name(DECORATE, ast.Load()))
        return node

    def visit_Lambda(self, node):
        return _call(DECORATE, self.generic_visit(node))


class _DisplayValues(ast.NodeTransformer):
    """The prompt shows the value of each expression statement outside functions and classes."""

    def visit_Expr(self, node):
        return ast.copy_location(ast.Expr(_call(DISPLAY, node.value)), node)

    def visit_FunctionDef(self, node):
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef


def _needs_top_level(node):
    match node:
        case ast.AnnAssign() | ast.Global() | ast.alias(name="*"):
            return True
        case ast.ImportFrom(module="__future__"):
            return True
        case ast.Name(id=name):
            return name in _READ_THEIR_SCOPE
    return False


def _as_function(statements, source, file):
    """Every name stays global, so that later examples and closures find it where they would."""
    names = symtable.symtable(source, file, "exec").get_identifiers()
    names = [name for name in names if name.isidentifier()]
    wrapper = ast.parse(f"@{DECORATE}\ndef {_EXAMPLE}(): pass\n{_EXAMPLE}()").body
    wrapper[0].body = [ast.Global(names)] if names else []
    wrapper[0].body += [_DisplayValues().visit(statement) for statement in statements]
    return wrapper


def compile_example(source, file, mode, flags=0, dont_inherit=False):
    """Stands in for `compile` in `doctest`. The examples' globals need DECORATE and DISPLAY."""
    compile(source, file, mode, flags, dont_inherit)  # A syntax error must be the original one.
    tree = _DecorateFunctions().visit(ast.parse(source, file, mode))
    if not any(map(_needs_top_level, ast.walk(tree))):
        tree.body = _as_function(tree.body, source, file)
    return compile(ast.fix_missing_locations(tree), file, mode, flags, dont_inherit)
