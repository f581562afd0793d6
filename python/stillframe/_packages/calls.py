"""Makes a loaded signature callable.

Capture recognises a call of `run`, and builds the package's graph in its place (see
frame_eval/capture/transforms/modules.cc). So a signature can be inlined and differentiated.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stillframe import _native
from stillframe._errors import RunError
from stillframe._options import Options
from stillframe._packages.specs import Entry, conform

_Parameters = dict[str, Any]


class Method:
    """One function of a loaded package, which is called with its inputs by position or by name.

    `inputs` and `outputs` describe them, as the package's manifest does.
    """

    __module__ = "stillframe"

    def __init__(
        self,
        name: str,
        entry: Entry,
        manifest: Entry,
        program: object,
        stored: _Parameters,
        options: Options,
    ) -> None:
        self.__name__ = name
        self.inputs: list[Entry] = entry["inputs"]
        self.outputs: list[Entry] = entry["outputs"]
        self._title = name if name == manifest["name"] else f"{manifest['name']}.{name}"
        self._specs: dict[str, Entry] = manifest["parameters"]
        self._stored = stored

        def call(given: _Parameters | None, /, *arguments: Any, **keywords: Any) -> Any:
            return run(self, program, stored, given, *arguments, **keywords)

        # Compiled variants are stored on the code object, so each signature needs its own.
        call.__code__ = call.__code__.replace(co_name=name, co_qualname=self._title)
        function: Any = call
        self.compiled = _native.wrap(function, (function,), options)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.compiled(None, *arguments, **keywords)

    def apply(self, parameters: Mapping[str, Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Call the function with some of its parameters replaced, for this call only.

        `parameters` maps names to arrays. Use it to take a gradient with respect to them.
        """
        return self.compiled(parameters, *arguments, **keywords)

    def __repr__(self) -> str:
        return f"<signature {self._title}({', '.join(entry['name'] for entry in self.inputs)})>"

    @functools.cached_property
    def __signature__(self) -> inspect.Signature | None:
        try:
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
            return inspect.Signature(
                [inspect.Parameter(entry["name"], kind) for entry in self.inputs]
            )
        except ValueError:  # An input's name need not be a Python identifier.
            return None

    def _conform_arguments(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        names = [entry["name"] for entry in self.inputs]
        if len(arguments) > len(names) or set(keywords) != set(names[len(arguments) :]):
            came = f"{len(arguments)} by position" + "".join(f", `{name}`" for name in keywords)
            raise TypeError(
                f"{self._title} takes the inputs ({', '.join(names)}), and was given {came}"
            )
        values = [*arguments, *(keywords[name] for name in names[len(arguments) :])]
        return [
            conform(value, entry, f"{self._title}: the input `{entry['name']}`")
            for value, entry in zip(values, self.inputs, strict=True)
        ]


def conform_parameters(
    title: str, specs: dict[str, Entry], values: Mapping[str, Any]
) -> _Parameters:
    """Check and convert a full set of parameters. One with no axes stays an array."""
    if odd := set(values) ^ set(specs):
        name = min(odd, key=str)
        raise KeyError(f"{title} {'lacks its' if name in specs else 'has no'} parameter {name!r}")
    return {
        name: np.asarray(conform(values[name], spec, f"{title}: the parameter `{name}`"))
        for name, spec in specs.items()
    }


def run(
    method: Method,
    program: object,
    stored: _Parameters,
    given: Mapping[str, Any] | None,
    /,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    """Call a signature. Capture replaces this call, so the body runs only if that has not worked.

    It converts the arguments and tries again, or raises an error that says what is wrong.
    """
    failure = _native.take_last_failure()
    if not isinstance(given, Mapping | None):
        raise TypeError(f"{method._title}: apply takes a dict of parameters first")
    values = {**stored, **(given or {})}
    parameters = conform_parameters(method._title, method._specs, values)
    fitted = method._conform_arguments(arguments, keywords)
    is_as_given = not keywords and type(given) in (dict, type(None))
    is_as_given &= all(parameters[name] is values[name] for name in values)
    is_as_given &= all(
        new is old or (isinstance(new, np.generic) and type(new) is type(old))
        for new, old in zip(fitted, arguments, strict=False)
    )
    if failure is not None and is_as_given:
        raise RunError(f"{method._title}: {failure[2]}")
    return method.compiled(
        {name: own for name, own in parameters.items() if own is not stored.get(name)} or None,
        *fitted,
    )


def _plain(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_plain, result))
    if isinstance(result, np.ndarray):
        return result if result.flags.writeable else result.copy(order="K")
    return np.asarray(result)[()]


def call_library(function: Callable[..., Any], arguments: Any, keywords: Any, /) -> Any:
    """Make a library call for a package's graph.

    The arrays may be parameters, so they are passed read-only. A result that views one is copied.
    """
    with np.errstate(all="ignore"):
        return _plain(function(*arguments, **keywords))
