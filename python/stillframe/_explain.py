"""A function's source, with what the compiler makes of each line."""

import linecache
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from stillframe import _native
from stillframe._callables import first_call


class Explanation(str):
    """The report, as text. `graph` is the optimised graph, also as text."""

    graph: str

    def __repr__(self) -> str:
        return str(self)


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Say, line by line, how `function(*args, **kwargs)` is compiled. The call is not made."""
    call = first_call(function, args, kwargs)
    if call is None:
        raise TypeError(f"explain needs a function with Python code, not {function!r}")
    options = _native.options(getattr(function, "__func__", function))
    notes, graph = _native.explain(*call, options is not None and options.fastmath)

    outermost = call[0].__code__
    by_function: dict[tuple[str, str], dict[int, list[str]]] = defaultdict(dict)
    by_function[outermost.co_filename, outermost.co_qualname] = {}
    for file, name, line, text in notes:
        by_function[file, name].setdefault(line, []).append(text)
    sections = [
        "\n".join(_section(file, name, lines, inlined=index > 0))
        for index, ((file, name), lines) in enumerate(by_function.items())
    ]
    explanation = Explanation("\n\n".join(sections))
    explanation.graph = graph
    return explanation


def _section(file: str, name: str, lines: dict[int, list[str]], inlined: bool) -> Iterator[str]:
    yield f"{name}{', inlined' if inlined else ''} ({file})"
    if not lines:
        yield "  nothing to compute"
    for line in sorted(lines):
        yield f"{line:5}  {linecache.getline(file, line).strip()}".rstrip()
        for text in lines[line]:
            yield f"         -> {text}"
