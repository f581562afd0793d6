"""Implements `explain` and `preview`, which report how one call is compiled."""

import functools
import os
import random
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, Self

import numpy as np

from stillframe import _interpreter, _native
from stillframe._config import settings
from stillframe._explain import page, text
from stillframe._explain.model import Model
from stillframe._jit.callables import first_call, python_functions
from stillframe._options import Options
from stillframe._testing.copying import copy_arguments


class Explanation(str):
    """The report that `explain` and `preview` return.

    It is a string of plain text, which is printed in colour on a terminal and shown as HTML in
    Jupyter. `graph`, `ir` and `assembly` give the compiled code, and `write_html` saves a page.
    """

    __module__ = "stillframe"
    _model: Model

    def __new__(cls, model: Model) -> Self:
        made = super().__new__(cls, text.render(model, in_colour=False))
        made._model = model
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self[:],)

    def __str__(self) -> str:
        return text.render(self._model, text.wants_colour())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return page.fragment(self._model, {})

    @property
    def graph(self) -> str:
        """The optimised graph of each compiled region, as text."""
        return "\n".join(f"; {region.name}\n{region.graph}" for region in self._model.regions)

    @functools.cached_property
    def _code(self) -> list[tuple[str, str, str]]:
        regions = [region for region in self._model.regions if region.code is not None]
        return [(region.name, *_native.list_code(region.code)) for region in regions]

    @property
    def ir(self) -> str:
        """The LLVM IR of each compiled region, before LLVM has optimised it."""
        return "\n".join(f"; {name}\n{listing}" for name, listing, _ in self._code)

    @property
    def assembly(self) -> str:
        """The machine code of each compiled region, as assembly."""
        return "\n".join(f"# {name}\n{listing}" for name, _, listing in self._code)

    def listings(self, ir: bool, assembly: bool) -> dict[str, str]:
        """Return the chosen listings by title: the graph and the LLVM IR, or the assembly."""
        found = {"Graph IR": self.graph, "LLVM IR": self.ir} if ir else {}
        return found | ({"Assembly": self.assembly} if assembly else {})

    def write_html(
        self, path: str | os.PathLike[str], *, ir: bool = False, assembly: bool = False
    ) -> None:
        """Write the report as a self-contained HTML page.

        `ir=True` adds the graph and the LLVM IR, and `assembly=True` adds the assembly.
        """
        whole = page.page(self._model, self.listings(ir, assembly))
        Path(path).write_text(whole, "utf-8", "backslashreplace")


def _call_of(
    name: str, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[FunctionType, tuple[Any, ...], dict[str, Any], Options]:
    call = first_call(target, args, kwargs)
    if call is None:
        raise TypeError(f"{name} needs a function with Python code, not {target!r}")
    options = _native.options(getattr(target, "__func__", target)) or Options(False, False)
    return *call, options._replace(whole_graph=False)


def _preview(
    call: tuple[FunctionType, tuple[Any, ...], dict[str, Any], Options], *remarks: str
) -> Explanation:
    function, args, kwargs, options = call
    model = Model(_native.preview(function, args, kwargs, options), function.__qualname__)
    model.remarks += remarks
    return Explanation(model)


def preview(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Report how `function(*args, **kwargs)` would be compiled, without making the call.

    Unlike that of `explain`, the report has no timings, and it ends at the first graph break.
    """
    return _preview(_call_of("preview", function, args, kwargs))


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Report, line by line, how `function(*args, **kwargs)` is compiled and where its time goes.

    The function need not be decorated. It is really called, but on deep copies of the arguments,
    and the global states of `random` and `np.random` are restored afterwards. Use `preview` if the
    call must not be made.
    """
    call = function, args, kwargs, options = _call_of("explain", function, args, kwargs)
    if _interpreter.why_unsupported or settings.get("disable"):
        return _preview(call, "The call was not made, since compilation is off.")
    try:
        args, kwargs = copy_arguments(args, kwargs)
    except Exception as error:
        return _preview(call, f"The call was not made, since an argument cannot be copied: {error}")
    wrapper = _native.wrap(function, python_functions(function), options)
    states = random.getstate(), np.random.get_state()
    recording, raised = _native.record(functools.partial(wrapper, *args, **kwargs))
    random.setstate(states[0])
    np.random.set_state(states[1])
    # An error with no traceback means that the arguments do not match the function's parameters.
    if raised is not None and (raised.__traceback__ is None or not isinstance(raised, Exception)):
        raise raised
    model = Model(recording, function.__qualname__)
    if not model.regions:
        return _preview(call, "The call ran in the interpreter, as it does under a debugger.")
    if raised is not None:
        model.remarks.append(f"The call raised {type(raised).__name__}: {raised}")
    return Explanation(model)
