"""Assembles a whole ONNX model from the translated graph, its inputs, outputs and metadata."""

from typing import Any

import numpy as np
from onnx import helper

import stillframe
from stillframe._packages import graphs
from stillframe._packages.onnx.arithmetic import apply
from stillframe._packages.onnx.control import Translator
from stillframe._packages.onnx.emitter import OPSET, Emitter, NoForm, Tensor
from stillframe._packages.onnx.operations import OK
from stillframe._packages.specs import Entry
from stillframe._packages.tracing import Traced

_IR_VERSION = 10
_LARGEST = (2 << 30) - (16 << 20)  # The limit of a protocol buffer, less room for the nodes.


def _needs_general(graph: Entry) -> bool:
    """Whether the graph speculates on more than broadcasting, so the general one is worth using.

    Allowing for broadcasting would turn each view of an open size into a gather.
    """
    guesses = (node for node in graphs.walk(graph["nodes"]) if node["op"] == "guess")
    return any("is broadcast" not in node["reason"] for node in guesses)


def _take_inputs(
    translator: Translator, graph: Entry, traced: Traced, parameters: dict[str, Any]
) -> list[Any]:
    emit, declared, stored = translator.emit, [], {}
    for number, entry in enumerate(graph["inputs"]):
        if name := entry.get("parameter"):
            if name not in stored:
                stored[name] = emit.initializer(parameters[name], name)
            translator.define(entry, stored[name])
            continue
        tensor, shape = Tensor(traced.inputs[number]["name"], np.dtype(entry["dtype"])), []
        for axis, size in enumerate(entry.get("shape", [])):
            shape.append(f"{tensor.name}_{axis}" if isinstance(size, str) else size)
            if isinstance(size, str) and translator.is_static:
                raise NoForm(
                    f"axis {axis} of `{tensor.name}` is open, so the shapes are not fixed",
                    "Give it a size.",
                )
            if isinstance(size, str):
                translator.values[size] = emit(
                    "Gather", emit("Shape", tensor, dtype=np.int64), emit.constant(axis)
                )
        translator.define(entry, tensor)
        declared.append(tensor.declare(shape))
    return declared


def _guarded(translator: Translator, output: Tensor, name: str) -> Tensor:
    """Make an output fail if a check has. ONNX cannot raise, so an index out of range is used."""
    emit, ok = translator.emit, translator.known(OK)
    if ok.constant is not None:
        return output
    index, result = emit.cast(apply(emit, "invert", ok), np.int64), emit.fresh(output.dtype)
    emit.add(
        "Gather",
        [emit("Unsqueeze", output, emit.constant([0])).name, index.name],
        [result],
        name=f"{name}: the function would raise on these inputs, or they are a rare case",
    )
    return result


def _convert(
    traced: Traced, graph: Entry, parameters: dict[str, Any], name: str, is_static: bool
) -> Any:
    names = [entry["name"] for entry in (*traced.inputs, *traced.outputs)]
    emit = Emitter(names)
    translator = Translator(emit, graph, is_static)
    translator.skips_numpy = graph is not traced.graphs[0]
    try:
        if len(set(names)) < len(names):
            raise NoForm("an input and an output have one name", "Choose others with `outputs`.")
        if not traced.outputs:
            raise NoForm(
                "it returns nothing, and a model cannot write to its inputs", "Return them."
            )
        if sum(array.nbytes for array in parameters.values()) > _LARGEST:
            raise NoForm("its parameters are larger than an ONNX file can be")
        with emit.scope() as nodes:
            inputs = _take_inputs(translator, graph, traced, parameters)
            outputs = [
                (
                    _guarded(translator, tensor, entry["name"]),
                    Tensor(entry["name"], tensor.dtype).declare(entry["shape"]),
                )
                for tensor, entry in zip(translator.outputs(), traced.outputs, strict=True)
            ]
    except NoForm as lack:
        raise traced.error(lack.args[0], "".join(lack.args[1:]), translator.place) from None
    return emit.graph(name or "model", nodes, inputs, outputs, is_main=True)


def model_of(
    traced: Traced, parameters: dict[str, Any], facts: dict[str, str], is_static: bool
) -> Any:
    # The speculative graph has no rare cases, so whatever in it lacks an ONNX form is an error.
    graph = _convert(traced, traced.graphs[0], parameters, facts["name"], is_static)
    if len(traced.graphs) > 1 and _needs_general(traced.graphs[0]):
        try:
            graph = _convert(traced, traced.graphs[1], parameters, facts["name"], is_static)
        except stillframe.ExportError as cause:
            traced.warn_of_guesses(cause.reason)
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="stillframe",
        producer_version=stillframe.__version__,
        doc_string=facts["summary"],
    )
    helper.set_model_props(model, {key: text for key, text in facts.items() if text})
    return model
