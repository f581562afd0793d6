"""Writes `stillframe/_jit/trials/recorded.json` from the table of operations, under this NumPy."""

import ast
import functools
import json
import re
from pathlib import Path

import numpy as np

from operations.cases import CASES
from operations.listing import LINES, NATIVE, UFUNCS
from operations.running import MARKS
from stillframe._jit.trials import releases

ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
OTHER_OPERATORS = "lt le eq ne gt ge"
UNARY_OPERATORS = "neg pos abs invert"
# Compiled code copies the factors that `dot` does, and then calls the loop of `matmul`.
DOT_AS_MATMUL = (
    "np.array_equal(np.dot(v[::-1], v), v[::-1].copy() @ v, equal_nan=True)",
    "np.array_equal(np.dot(v[::2], v[::2]), v[::2] @ v[::2], equal_nan=True)",
    "np.array_equal(np.dot(a[:, 1:], a[0, 1:]), a[:, 1:].copy() @ a[0, 1:], equal_nan=True)",
)


def statements_of(case):
    """One source for each expression at its end, so that each names few functions."""
    *before, last = ast.parse(MARKS.fullmatch(case)["source"]).body
    if not isinstance(last, ast.Expr):
        return ["; ".join(map(ast.unparse, [*before, last]))]
    results = last.value.elts if isinstance(last.value, ast.Tuple) else [last.value]
    return [
        "; ".join([*map(ast.unparse, before), f"result = {ast.unparse(one)}"]) for one in results
    ]


def find(path):
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split(".")[1:], np)


def mentions(source, name):
    if not name.startswith("np."):
        return re.search(rf"(?<!np)\.{name.rpartition('.')[2]}\(", source)
    return any(find(path) is find(name) for path in re.findall(r"np\.[\w.]+(?=[(\[])", source))


def calls(function, arity):
    operands = (
        ["a, b", "a, x", "x, a", "a, w[0]", "v[0], x", "a, b, c"] if arity == 2 else ["a", "v[0]"]
    )
    return [f"result = {function}({each})" for each in operands]


def sources_by_function():
    """By the names that capture has for functions and operators."""
    sources = [source for case in LINES for source in statements_of(case)]
    table = {name: [one for one in sources if mentions(one, name)] for name in NATIVE}
    for name, ufunc in UFUNCS.items():
        table[f"np.{name}"] = calls(f"np.{name}", ufunc.nin)
    for name in "np.dot", "ndarray.dot", "np.inner", "np.tensordot":
        table[name] += [f"result = {one}" for one in DOT_AS_MATMUL]
    arithmetic = [prefix + name for name in ARITHMETIC.split() for prefix in ("", "i")]
    for name in [*arithmetic, *OTHER_OPERATORS.split(), *UNARY_OPERATORS.split()]:
        arity = 1 if name in UNARY_OPERATORS.split() else 2
        table[f"__{name}__"] = calls(f"operator.__{name}__", arity)[:5]
    indexing = [
        source
        for case in CASES["indexing"].strip().splitlines()
        for source in statements_of(case.strip())
    ]
    table["getitem"] = [one for one in indexing if one.startswith("result") and "(" not in one]
    table["setitem"] = [one for one in indexing if not one.startswith("result")]
    return {name: own for name, own in table.items() if own}


def record():
    return {
        name: {source: releases.digest_of(source) for source in sources}
        for name, sources in sorted(sources_by_function().items())
    }


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(cases)}" for name, cases in record().items()]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    Path(releases.__file__).with_name("recorded.json").write_text(text)
