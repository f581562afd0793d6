"""Decides which uses of Numba can be converted and to what, and what a person must then check."""

import ast
from collections.abc import Iterable, Iterator

from stillframe.migrate.names import Function, Imports, dotted, is_within, references

JITS = frozenset(
    f"numba.{module}{name}" for module in ("", "core.decorators.") for name in ("jit", "njit")
)
PRANGES = frozenset({"numba.prange", "numba.misc.special.prange"})
# These are attributes of Numba's compiled functions that ours do not have.
DISPATCHER_PARTS = frozenset(
    {
        "signatures",
        "nopython_signatures",
        "inspect_types",
        "inspect_llvm",
        "inspect_asm",
        "parallel_diagnostics",
        "recompile",
        "overloads",
    }
)

# These options can be dropped: Stillframe does the same by default, or they do not change results.
_NEEDLESS_OPTIONS = frozenset(
    {
        "nopython",
        "forceobj",
        "looplift",
        "cache",
        "nogil",
        "parallel",
        "inline",
        "boundscheck",
        "debug",
        "forceinline",
    }
)
_PARTIAL_FUNCTIONS = frozenset(
    f"math.{name}"
    for name in (
        "acos",
        "acosh",
        "asin",
        "atanh",
        "exp",
        "log",
        "log10",
        "log1p",
        "log2",
        "pow",
        "sqrt",
    )
)
_WHY_KEPT = {
    "numba.cuda": "Stillframe has no CUDA target",
    "numba.stencil": "write the stencil with slices, which Stillframe fuses",
    "numba.vectorize": "write it on whole arrays, with np.where for its branches",
    "numba.guvectorize": "write the loop over the outer axes",
    "numba.experimental.jitclass": "Stillframe compiles plain classes; remove the decorator",
    "numba.typed": "Stillframe compiles plain lists and dicts",
    **dict.fromkeys(JITS, "it is converted only where it is applied to a function by name"),
    **dict.fromkeys(
        PRANGES, "it is converted only where it is called, and `range` is the built-in"
    ),
}


def why_kept(path: str) -> str:
    advice = (text for start, text in _WHY_KEPT.items() if is_within(path, start))
    return f"{path} is left as it is: {next(advice, 'it has no counterpart')}"


def convert_options(call: ast.Call, takes_function: bool) -> tuple[list[str], list[str]]:
    """Translate the options of a `jit` call. Return ours, and a remark for each that is lost."""
    options, lost = [], []
    if len(call.args) > takes_function:
        lost.append("the signature is dropped, so arguments and results are no longer cast to it")
    for keyword in call.keywords:
        value = keyword.value
        if keyword.arg == "fastmath":
            is_constant = isinstance(value, ast.Constant)
            if not isinstance(value, ast.Constant) or value.value:
                is_on = is_constant or isinstance(value, ast.Set)
                options.append("fastmath=" + ("True" if is_on else f"bool({ast.unparse(value)})"))
        elif keyword.arg == "error_model":
            if ast.unparse(value) != "'python'":
                lost.append("error_model is dropped, so dividing Python numbers by zero raises")
        elif keyword.arg not in _NEEDLESS_OPTIONS:
            lost.append(f"the option {ast.unparse(keyword)} is dropped")
    return options, lost


def _may_wrap(function: Function, large_names: set[str]) -> int:
    """Return the line of what looks like a hash or a random number generator, or 0."""
    operations = [
        node for node in ast.walk(function) if isinstance(node, ast.BinOp | ast.AugAssign)
    ]
    mixes = any(isinstance(node.op, ast.BitXor) for node in operations)
    # A remainder keeps a product from growing, as long as it is taken at once.
    bounded = {
        id(inner)
        for node in operations
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)
        for inner in ast.walk(node.left)
    }
    reduced = {
        dotted(node.target)
        for node in operations
        if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Mod)
    }
    for node in operations:
        if not isinstance(node.op, ast.Mult | ast.LShift) or id(node) in bounded:
            continue
        operands = (
            (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
        )
        if reduced.intersection(map(dotted, operands)):
            continue
        is_large = any(_is_large(found) or dotted(found) in large_names for found in operands)
        if is_large or mixes or _feeds_itself(function, node):
            return node.lineno
    return 0


def _is_large(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value >= 2**24


def names_of_large_ints(nodes: Iterable[ast.AST]) -> set[str]:
    return {
        dotted(target)
        for node in nodes
        if isinstance(node, ast.Assign) and _is_large(node.value)
        for target in node.targets
    } - {""}


def _sums_elements(function: Function) -> int:
    """Return the line on which a variable that starts as a literal int adds up elements, or 0."""
    nodes = list(ast.walk(function))
    counters = {
        dotted(target)
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
        if type(node.value.value) is int
        for target in node.targets
    }
    items = {
        dotted(node.target)
        for node in nodes
        if isinstance(node, ast.For) and not isinstance(node.iter, ast.Call)
    } - {""}

    def has_element(node: ast.AST) -> bool:
        if isinstance(node, ast.BinOp):
            return not isinstance(node.op, ast.Div) and any(
                map(has_element, (node.left, node.right))
            )
        return isinstance(node, ast.Subscript) or dotted(node) in items

    return min(
        (
            node.lineno
            for node in nodes
            if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Mult)
            if dotted(node.target) in counters - {""} and has_element(node.value)
        ),
        default=0,
    )


def _lowers_count(function: Function) -> ast.BinOp | None:
    """Find the first subtraction like `n - 8` from a parameter that is also given to `range`."""
    nodes = list(ast.walk(function))
    counts = {node.arg for node in nodes if isinstance(node, ast.arg)} & {
        dotted(bound)
        for node in nodes
        if isinstance(node, ast.Call) and dotted(node.func).endswith("range")
        for bound in node.args
    }
    found = [
        node
        for node in nodes
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)
        if dotted(node.left) in counts and isinstance(node.right, ast.Constant)
        if type(node.right.value) is int and node.right.value > 1  # Counts are seldom 0.
    ]
    return min(found, key=lambda node: node.lineno, default=None)


def _feeds_itself(function: Function, product: ast.AST) -> bool:
    """Whether a loop assigns the product to one of its factors, as in `h = h * 31 + c`."""
    if not isinstance(product, ast.BinOp):
        return False
    factors = {dotted(product.left), dotted(product.right)}
    has_int = any(
        isinstance(side, ast.Constant) and type(side.value) is int and side.value > 10
        for side in (product.left, product.right)
    )
    return has_int and any(
        isinstance(node, ast.Assign) and dotted(node.targets[0]) in factors - {""}
        for loop in ast.walk(function)
        if isinstance(loop, ast.For | ast.While)
        for node in ast.walk(loop)
        if getattr(node, "lineno", 0) == product.lineno
    )


def obstacle(function: Function, imports: Imports, large_names: set[str]) -> tuple[int, str] | None:
    """Return a line and a reason if the function would fail or differ without Numba."""
    for statement in function.body:
        for node in references(statement):
            path = imports.resolve(node)
            if is_within(path, "numba") and path not in PRANGES | JITS:
                return node.lineno, f"it uses {path}"
    if line := _may_wrap(function, large_names):
        return line, "it may rely on Numba's integers wrapping at 64 bits, which Python's never do"
    return None


def differences(function: Function, imports: Imports) -> Iterator[tuple[int, str]]:
    """Yield each way in which a converted function may behave differently, with its first line."""
    calls = sorted(
        (node.lineno, imports.resolve(node.func))
        for node in ast.walk(function)
        if isinstance(node, ast.Call)
    )
    draws = [line for line, path in calls if path.rpartition(".")[0] in ("numpy.random", "random")]
    if draws:
        yield (
            draws[0],
            (
                f"{function.name} used Numba's separate random stream. It now shares the "
                "program's, so seeds and draws elsewhere affect it"
            ),
        )
    for line, path in [call for call in calls if call[1] in _PARTIAL_FUNCTIONS][:1]:
        yield (
            line,
            (
                f"{path} in {function.name} now raises outside its range, where Numba gave NaN or "
                "infinity, as NumPy's function does"
            ),
        )
    if line := _sums_elements(function):
        yield (
            line,
            (
                f"this total in {function.name} now has the type of its elements, where Numba "
                "widened it to 64 bits. If they are small integers, start it as np.int64(0)"
            ),
        )
    if lowered := _lowers_count(function):
        yield (
            lowered.lineno,
            (
                f"{ast.unparse(lowered)} in {function.name} now wraps below zero for an unsigned "
                f"NumPy integer, which Numba made signed. Pass int({dotted(lowered.left)})"
            ),
        )
