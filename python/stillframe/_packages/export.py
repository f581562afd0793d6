"""Implements `export`, which gathers graphs, parameters, files and machine code in a package."""

import ast
import fnmatch
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stillframe import _devices, _native
from stillframe._errors import ExportError
from stillframe._options import require_switch
from stillframe._packages import archive, graphs
from stillframe._packages.archive import Archive, FilePath
from stillframe._packages.module import is_free, load_program, parameter_bytes, require_compiler
from stillframe._packages.parameters import Parameters
from stillframe._packages.specs import Entry, InputSpec, Signature
from stillframe._packages.tracing import Traced, trace, trace_with_numpy
from stillframe._support.extras import require

TARGETS = ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "hexagon")

Progress = Callable[[str], object]


def export(
    function: Callable[..., Any],
    path: FilePath,
    inputs: Sequence[InputSpec] | None = None,
    *,
    example_inputs: Sequence[Any] | None = None,
    outputs: Sequence[str] | None = None,
    signatures: Mapping[str, Signature] | None = None,
    name: str | None = None,
    version: str = "0",
    author: str = "",
    email: str = "",
    type: str = "",
    summary: str = "",
    extras: Mapping[str, Any] | None = None,
    frozen: Sequence[str] = (),
    assets: Mapping[str, FilePath | bytes] | None = None,
    processor: FilePath | None = None,
    targets: Sequence[str] = (),
    static: bool = False,
    progress: Progress | None = None,
) -> None:
    """Write a function as a package, or as an ONNX model if the path ends with `.onnx`.

    Describe the function's positional arguments either with `inputs`, a list of `InputSpec`, or
    with `example_inputs`, a list of arrays and numbers whose sizes are then fixed. The arrays that
    the function reads from globals, closures and attributes become the package's parameters.

    - `outputs` names the results, in order.
    - `signatures` adds further functions by name. `function` is the default signature.
    - `name`, `version`, `author`, `email`, `type` and `summary` describe the package, and `extras`
      holds any other information that can be written as JSON.
    - `frozen` has glob patterns for the floating-point parameters that should not be trainable.
    - `assets` adds other files, as `{name: path or bytes}`.
    - `processor` is a Python file that defines `preprocess` and `postprocess`.
    - `targets` adds machine code for the C library, for processors such as "x86-64-v3".
    - `static=True` gives an ONNX model with fixed shapes and no loops.
    - `progress` is called with a line of text at each step.

    If the function cannot be exported, `ExportError` is raised and nothing is written.
    """
    require_compiler("export")
    require_switch("export", "static", static)
    report = progress or (lambda _: None)
    own_name = getattr(function, "__name__", "")
    default = own_name if is_free(own_name) and own_name not in (signatures or {}) else "default"
    facts = {
        "name": own_name
        if name is None and is_free(own_name)
        else Path(path).stem
        if name is None
        else name,
        "version": version,
        "author": author,
        "email": email,
        "type": type,
        "summary": summary,
    }
    for key, text in facts.items():
        if not isinstance(text, str):
            raise TypeError(f"export: {key} must be a string, not {text!r}")
    main = Signature(function, inputs, example_inputs, outputs)
    if Path(path).suffix.lower() == ".onnx":
        if signatures or assets or processor or targets:
            raise ValueError(
                "export: an ONNX model has no signatures, assets, processor or targets"
            )
        return _export_onnx(main, path, facts, _checked_extras(extras), static, report)
    if static:
        raise ValueError("export: static is for ONNX, whose path ends with .onnx")
    _check_targets(targets)
    package = Archive(
        {**facts, "extras": _checked_extras(extras), "default": default, "signatures": {}}, {}
    )
    _add_files(package, assets or {}, processor)
    parameters = Parameters()
    traced = {}
    for key, signature in _all_signatures(default, main, signatures or {}).items():
        report(f"capturing {key}")
        traced[key] = trace(signature, parameters)
        _add_signature(
            package, key, traced[key], trace_with_numpy(signature, traced[key], parameters)
        )
    _add_parameters(package, traced, parameters, frozen)
    add_code(package, targets, report, lambda key, *rest: traced[key].error(*rest))
    report(f"writing {os.fspath(path)}")
    archive.write(package, path)


def _export_onnx(
    signature: Signature,
    path: FilePath,
    facts: dict[str, str],
    extras: Entry,
    static: bool,
    report: Progress,
) -> None:
    require("onnx", "export to ONNX", "stillframe[onnx]")
    from stillframe._packages.onnx.model import model_of

    report(f"capturing {facts['name']}")
    parameters = Parameters()
    model = model_of(
        trace(signature, parameters),
        parameters.arrays,
        facts | {key: json.dumps(value) for key, value in extras.items()},
        static,
    )
    report(f"writing {os.fspath(path)}")
    with archive.replacing(path) as file:
        file.write(model.SerializeToString(deterministic=True))


def _checked_extras(extras: Mapping[str, Any] | None) -> Entry:
    try:
        checked: Entry = json.loads(json.dumps({**(extras or {})}, allow_nan=False))
    except (TypeError, ValueError) as cause:
        raise TypeError(f"export: extras must be a dict that JSON can hold: {cause}") from None
    return checked


def _all_signatures(
    default: str, main: Signature, others: Mapping[str, Signature]
) -> dict[str, Signature]:
    for name, signature in others.items():
        if not isinstance(name, str) or not is_free(name) or name == default:
            raise ValueError(f"export: {name!r} cannot be the name of a module's method")
        if not isinstance(signature, Signature):
            raise TypeError(f"export: signatures[{name!r}] must be a Signature")
    return {default: main, **dict(sorted(others.items()))}


def _add_files(
    package: Archive, assets: Mapping[str, FilePath | bytes], processor: FilePath | None
) -> None:
    if not isinstance(assets, Mapping):
        raise TypeError("export: assets must be a dict from names to paths or bytes")
    package.manifest["assets"] = {name: f"assets/{name}" for name in assets}
    for name, source in assets.items():
        package.members[f"assets/{name}"] = (
            source if isinstance(source, bytes) else Path(source).read_bytes()
        )
    package.manifest["processor"] = None if processor is None else "processor.py"
    if processor is not None:
        source = package.members["processor.py"] = Path(processor).read_bytes()
        try:
            body = ast.parse(source, processor).body
        except SyntaxError as cause:
            raise ExportError(os.fspath(processor), cause.lineno or 1, cause.msg) from None
        defined = {node.name for node in body if isinstance(node, ast.FunctionDef)}
        if missing := sorted({"preprocess", "postprocess"} - defined):
            raise ExportError(os.fspath(processor), 1, f"a processor must define `{missing[0]}`")


def _add_signature(package: Archive, name: str, traced: Traced, with_numpy: bytes | None) -> None:
    members = [f"graphs/{name}.json", f"graphs/{name}.general.json"][: len(traced.texts)]
    package.members.update(zip(members, traced.texts, strict=True))
    options = _native.options(getattr(traced.function, "__func__", traced.function))
    package.manifest["signatures"][name] = {
        "inputs": traced.inputs,
        "outputs": traced.outputs,
        "graphs": members,
        "fastmath": bool(options and options.fastmath),
        "code": {},
    }
    if with_numpy is not None:
        member = package.manifest["signatures"][name]["with_numpy"] = f"graphs/{name}.numpy.json"
        package.members[member] = with_numpy


def _add_parameters(
    package: Archive, traced: dict[str, Traced], parameters: Parameters, frozen: Sequence[str]
) -> None:
    used = {
        entry["parameter"]: entry
        for own in traced.values()
        for graph in own.graphs
        for entry in graph["inputs"]
        if "parameter" in entry
    }
    for pattern in [frozen] if isinstance(frozen, str) else frozen:
        if isinstance(frozen, str) or not fnmatch.filter(used, pattern):
            raise ValueError(
                f"export: frozen must be a list of patterns that match some of {sorted(used)}, "
                f"not {frozen!r}"
            )
    package.manifest["parameters"] = {}
    for number, (name, entry) in enumerate(sorted(used.items())):
        array, member = parameters.arrays[name], f"parameters/{number}.bin"
        order = [axis for axis in range(array.ndim) if axis not in entry["order"]] + entry["order"]
        package.members[member] = parameter_bytes(array, order)
        is_frozen = any(fnmatch.fnmatchcase(name, pattern) for pattern in frozen)
        package.manifest["parameters"][name] = {
            "dtype": array.dtype.name,
            "shape": list(array.shape),
            "order": order,
            "member": member,
            "trainable": bool(np.issubdtype(array.dtype, np.floating)) and not is_frozen,
        }


def _check_targets(targets: Sequence[str]) -> None:
    if isinstance(targets, str) or any(target not in TARGETS for target in targets):
        raise ValueError(f"export: targets must be a list of {', '.join(TARGETS)}, not {targets!r}")
    if "hexagon" in targets:
        _devices.prepare_linker()


def add_code(
    package: Archive,
    targets: Sequence[str],
    report: Progress,
    error: Callable[[str, str, str, str], Exception],
) -> None:
    """Compile every signature for the targets, and add the code to the package.

    `error` makes the exception to raise, from the signature's name, a reason, a remedy and a place.
    """
    _check_targets(targets)
    for name, signature in package.manifest["signatures"].items() if targets else ():
        program = load_program(package, signature)
        graph = json.loads(package.members[signature["graphs"][0]])
        needs = {
            node["function"]: place
            for place, node in graphs.with_places(graph)
            if node["op"] in graphs.NEEDING_NUMPY
        }
        if needs:
            listed = ", ".join(f"`{function}` ({place})" for function, place in needs.items())
            raise error(
                name,
                f"it would need NumPy at run time, for {listed}",
                "Leave out `targets`, or write that with other operations.",
                next(iter(needs.values())),
            )
        for target in sorted(set(targets)):
            report(f"compiling {name} for {target}")
            member = signature["code"][target] = f"code/{target}/{name}.cbor"
            package.members[member] = _native.compile_ahead(program, target, signature["fastmath"])
