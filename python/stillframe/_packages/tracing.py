"""Captures the graphs of one signature, and gathers the outer arrays that they read."""

import dataclasses
import inspect
import json
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from stillframe import _native
from stillframe._errors import ExportError
from stillframe._jit import callables
from stillframe._packages import graphs
from stillframe._packages.parameters import Parameters
from stillframe._packages.specs import Entry, InputSpec, Signature

_OPEN_SIZE = 2  # This stands in for an open size. Capture would treat 1 as a constant.


def _entry(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@dataclasses.dataclass
class Traced:
    function: Callable[..., Any]
    inputs: list[Entry]
    outputs: list[Entry]
    texts: list[bytes]
    graphs: list[Entry]

    def error(self, reason: str, remedy: str = "", place: str = "") -> ExportError:
        """Make an error at a node's `place`, or else at the function's first line."""
        return _error(self.function, reason, remedy, place)

    def warn_of_guesses(self, cause: str) -> None:
        nodes = graphs.with_places(self.graphs[0])
        cases = {f"{at}: {node['reason']}": None for at, node in nodes if node["op"] == "guess"}
        text = f"what is exported fails in these cases ({'; '.join(cases)}), since for them {cause}"
        warnings.warn(text, RuntimeWarning, stacklevel=2)


def _error(function: object, reason: str, remedy: str = "", place: str = "") -> ExportError:
    codes = [own.__code__ for own in callables.python_functions(function)]
    file, line = (codes[-1].co_filename, codes[-1].co_firstlineno) if codes else (repr(function), 0)
    if place:
        name, _, number = place.rpartition(":")
        file, line = file if file.endswith(f"/{name}") else name, int(number)
    return ExportError(file, line, reason, remedy)


def _stand_in(spec: InputSpec) -> Any:
    array = np.empty([_OPEN_SIZE if size is None else size for size in spec.shape], spec.dtype)
    if array.ndim:
        return array
    return spec.dtype(1) if spec.is_pythons else array.dtype.type(1)


def _inputs(function: Callable[..., Any], specs: list[InputSpec]) -> list[Entry]:
    names = [f"input_{number}" for number in range(len(specs))]
    try:
        bound = inspect.signature(function).bind(*range(len(specs)))
        for name, number in bound.arguments.items():
            if isinstance(number, int):
                names[number] = name
    except TypeError as cause:
        raise TypeError(
            f"export: the function does not take {len(specs)} inputs: {cause}"
        ) from None
    except ValueError:  # A built-in may have no signature.
        pass
    for spec, name in zip(specs, names, strict=True):
        if spec.name in names and spec.name != name:
            raise ValueError(
                f"export: the inputs go by position, and `{spec.name}` is in the place of `{name}`"
            )
    names = [spec.name or name for spec, name in zip(specs, names, strict=True)]
    if len(set(names)) < len(names):
        raise ValueError(f"export: the inputs need different names, not {names}")
    return [
        {"name": name, "dtype": np.dtype(spec.dtype).name, "shape": list(spec.shape)}
        | ({"python": True} if spec.is_pythons else {})
        for name, spec in zip(names, specs, strict=True)
    ]


def _output_names(tree: Entry | None, path: str, names: dict[int, str]) -> None:
    [(kind, content)] = (tree or {"none": None}).items()
    if kind in ("value", "python"):
        names[content] = path or "output"
    elif kind == "dict":
        for key, item in zip(content[::2], content[1::2], strict=True):
            _output_names(item, f"{path}.{key['text']}" if path else key["text"], names)
    elif kind in ("tuple", "list"):
        for number, item in enumerate(content):
            _output_names(item, f"{path or 'output'}_{number}", names)


def _outputs(graph: Entry, given: Any) -> list[Entry]:
    names: dict[int, str] = {}
    _output_names(graph["result"], "", names)
    chosen = [names[number] for number in sorted(names)] if given is None else given
    are_names = isinstance(chosen, list | tuple) and all(
        isinstance(name, str) and name for name in chosen
    )
    if not are_names or len(chosen) != len(names) or len(set(chosen)) != len(names):
        raise ValueError(f"export: outputs must be {len(names)} different names, not {chosen!r}")
    return [
        {"name": name} | entry for name, entry in zip(chosen, graphs.outputs_of(graph), strict=True)
    ]


def _capture(
    function: Callable[..., Any],
    specs: list[InputSpec],
    parameters: Parameters,
    speculates: bool,
    has_numpy: bool = False,
) -> tuple[bytes, Entry]:
    open_axes = [
        sum(1 << axis for axis, size in enumerate(spec.shape) if size is None) for spec in specs
    ]
    text = _native.export_graph(
        _entry,
        (function, *map(_stand_in, specs)),
        open_axes,
        speculates,
        has_numpy,
        parameters.name,
    )
    if not isinstance(text, bytes):
        raise _error(function, *text[2:]) if text[0] == __file__ else ExportError(*text)
    graph = json.loads(text)
    for entry in graph["inputs"]:
        if entry.get("written") and "parameter" in entry:
            reason = f"it may write to `{entry['parameter']}`, an array from outside itself"
            raise _error(function, reason, "Copy it first, or take it as an input.")
        if "parameter" in entry:
            # A parameter is stored with all its elements, so it cannot stay broadcast.
            whole = [axis for axis, size in enumerate(entry["shape"]) if size != 1]
            if sorted(entry["order"]) != whole:
                raise _error(
                    function,
                    f"`{entry['parameter']}` is a broadcast array",
                    "Copy it, or broadcast it in the function.",
                )
    parameters.tie_views(graph)
    text = json.dumps(graph, separators=(",", ":"), sort_keys=True).encode()
    try:
        _native.load_signature([], [text], {})
        graphs.functions_of(graph)
    except ValueError as cause:
        raise _error(function, str(cause)) from None
    return text, graph


def _kinds(graph: Entry) -> object:
    return graph["result"], [
        (entry["dtype"], len(entry["shape"])) for entry in graphs.outputs_of(graph)
    ]


def trace(signature: Signature, parameters: Parameters) -> Traced:
    """Capture a signature. If its graph speculates, try to add a general one for other cases."""
    function, specs = signature.function, signature.specs()
    inputs = _inputs(function, specs)
    text, graph = _capture(function, specs, parameters, True)
    traced = Traced(function, inputs, _outputs(graph, signature.outputs), [text], [graph])
    if any(node["op"] == "guess" for node in graphs.walk(graph["nodes"])):
        try:
            text, general = _capture(function, specs, parameters, False)
            if _kinds(general) != _kinds(graph):
                raise traced.error("its results have other types")
        except ExportError as cause:
            traced.warn_of_guesses(cause.reason)
        else:
            traced.texts.append(text)
            traced.graphs.append(general)
            for output, other in zip(traced.outputs, graphs.outputs_of(general), strict=True):
                output["shape"] = [
                    size if size == own else None
                    for size, own in zip(output["shape"], other["shape"], strict=True)
                ]
    for number, entry in enumerate(inputs):
        if any(own["inputs"][number].get("written") for own in traced.graphs):
            entry["written"] = True
    return traced


def trace_with_numpy(signature: Signature, traced: Traced, parameters: Parameters) -> bytes | None:
    """Capture a further graph for `load`, if NumPy's bits need calls that the first one avoids."""

    def calls(graph: Entry) -> int:
        return sum(node["op"] in graphs.NEEDING_NUMPY for node in graphs.walk(graph["nodes"]))

    def interface(graph: Entry) -> object:
        inputs = [(entry.get("parameter"), entry.get("written")) for entry in graph["inputs"]]
        return sorted(inputs, key=repr), _kinds(graph)

    try:
        text, graph = _capture(signature.function, signature.specs(), parameters, True, True)
    except ExportError:
        return None
    first = traced.graphs[0]
    return text if calls(graph) > calls(first) and interface(graph) == interface(first) else None
