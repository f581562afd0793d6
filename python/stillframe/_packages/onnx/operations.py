"""Translates the nodes of a graph other than its control flow."""

from typing import Any

import numpy as np

from stillframe._packages.onnx.arithmetic import apply
from stillframe._packages.onnx.arrays import Array, Memory
from stillframe._packages.onnx.emitter import Emitter, NoForm, Tensor
from stillframe._packages.specs import Entry

VIEWS = ("view", "reshape", "restride")
OK = ("ok",)
"""The state's key for the tensor that says whether every check has passed so far."""


class Operations(Memory):
    def __init__(self, emit: Emitter, is_static: bool) -> None:
        super().__init__(emit)
        self.is_static = is_static
        self.values: dict[str, Any] = {}
        self.state[OK] = emit.constant(True, bool)

    def value(self, operand: Any) -> Any:
        if isinstance(operand, str):
            return self.values[operand]
        if isinstance(operand, list):
            return self.emit.constant(
                float(operand[1]) if isinstance(operand[1], str) else operand[1], operand[0]
            )
        return self.emit.constant(operand, type(operand))

    def shape_of(self, declaration: Entry) -> list[Tensor]:
        if np.dtype(declaration["dtype"]).kind == "c":
            raise NoForm(
                "complex numbers have no ONNX form", "Work on their real and imaginary parts."
            )
        shape = list(map(self.value, declaration.get("shape", [])))
        if self.is_static and any(extent.constant is None for extent in shape):
            raise NoForm(
                "a size depends on the data, so the shapes are not fixed",
                "Use `np.where` in place of a mask, or leave out `static`.",
            )
        return shape

    def define(self, declaration: Entry, tensor: Tensor) -> None:
        name, shape = declaration["name"], self.shape_of(declaration)
        self.values[name] = (
            self.new(name, tensor, shape, declaration["order"])
            if "shape" in declaration
            else tensor
        )

    def check(self, condition: Tensor) -> None:
        self.state[OK] = apply(self.emit, "bitwise_and", self.known(OK), condition)

    def known(self, key: object) -> Tensor:
        tensor = self.state[key]
        assert tensor is not None
        return tensor

    def operate(self, node: Entry) -> None:
        op = node["op"]
        if op in ("library", "item", "lapack"):
            raise NoForm(f"`{node.get('function', op)}` has no ONNX form")
        operands = list(map(self.value, node.get("operands", [])))
        if op in ("check", "guess"):
            self.check(operands[0])
        elif op == "assign":
            self.write(operands[0], self.read(operands[1], may_be_thin=True))
        elif op == "set":
            self.write(operands[0], operands[-1], list(map(self.number, operands[1:-1])))
        elif op in VIEWS:
            self.values[node["name"]] = self._view(node, operands, self.shape_of(node))
        elif op not in ("fence", "poll", "work"):
            self.define(node, self._compute(node, operands, self.shape_of(node)))

    def _view(self, node: Entry, operands: list[Any], shape: list[Tensor]) -> Array:
        source, *rest = operands
        if node["op"] == "reshape":
            return self.reshape(source, shape)
        if node["op"] == "view":
            return self.view(
                source, rest[: len(source.shape)], node["axes"], rest[len(source.shape) :], shape
            )
        if source.dtype != node["dtype"]:
            raise NoForm("a view of another dtype has no ONNX form")
        return self.restride(source, rest[0], rest[1:], shape)

    def _compute(self, node: Entry, operands: list[Any], shape: list[Tensor]) -> Tensor:
        emit, first = self.emit, operands[0] if operands else None
        match node["op"]:
            case "zeros" | "empty":
                return self.expand(emit.constant(0, node["dtype"]), shape)
            case "arange":
                return (self.count(shape[0]) + self.number(operands[0])).tensor
            case "assume":
                return self.read(operands[0])
            case "stride":
                return apply(
                    emit,
                    "multiply",
                    operands[0].strides[node["axis"]].tensor,
                    emit.constant(operands[0].dtype.itemsize),
                )
            case "overlaps":
                return emit.constant(operands[0].cell is operands[1].cell, bool)
            case "get":
                return self.gather(operands[0], list(map(self.number, operands[1:])), [])
            case "gather":
                given = (self.number(self.read(index, may_be_thin=True)) for index in operands[1:])
                indices = [
                    next(given) if axis < 0 else self.count(shape[axis], len(shape) - 1 - axis)
                    for axis in node["axes"]
                ]
                return self.gather(operands[0], indices, shape)
            case "reduce":
                return self.reduce(
                    operands[0], node["by"], node["axes"], len(shape) == len(operands[0].shape)
                )
            case "matmul":
                return self.matmul(operands[0], operands[1], node["axes"])
            case "compress":
                return self.compress(operands[0], operands[1] if len(operands) > 1 else None)
        tensors = [self.read(operand, may_be_thin=True) for operand in operands]
        name = str(node.get("function", node["op"])).rpartition(".")[2]
        result = (
            emit.cast(tensors[0], node["dtype"]) if name == "cast" else apply(emit, name, *tensors)
        )
        # A `where` with a scalar condition may fold to one of its sides, which may be broadcast.
        is_full = any(isinstance(own, Array) and not own.is_broadcast for own in operands) and not (
            name == "where" and isinstance(first, Tensor)
        )
        return result if is_full else self.expand(result, shape)
