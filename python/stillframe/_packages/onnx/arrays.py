"""Models arrays, which can be viewed and written, with ONNX tensors, which are immutable.

Each allocation is a `Cell`, and the state maps it to its present tensor. A write makes a new tensor
for the cell, and a view is a function that selects from whichever tensor is present.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillframe._packages.onnx.arithmetic import Number, apply, working_dtype
from stillframe._packages.onnx.emitter import Emitter, NoForm, Tensor

State = dict[object, Tensor | None]
"""A cell maps to None once its array has been passed on to another name that may write to it."""

_REDUCTIONS = {
    "add": "ReduceSum",
    "multiply": "ReduceProd",
    "minimum": "ReduceMin",
    "maximum": "ReduceMax",
}
SHARED = (
    "two names may share an array that is written, which ONNX cannot express",
    "Copy it where they part.",
)


@dataclasses.dataclass(frozen=True)
class Cell:
    name: str
    shape: Sequence[Tensor]
    order: Sequence[int]


@dataclasses.dataclass(frozen=True)
class Array:
    cell: Cell
    dtype: np.dtype[Any]
    shape: Sequence[Tensor]
    offset: Number
    strides: Sequence[Number]
    """These count elements of the cell, flattened in its memory order."""
    select: Callable[[Tensor], Tensor] | None = None
    """Extracts this view from the cell's tensor. It is None for the whole cell."""
    is_broadcast: bool = False
    """If this is set, `select` gives length 1 along the axes that repeat."""


class Memory:
    def __init__(self, emit: Emitter) -> None:
        self.emit = emit
        self.state: State = {}

    def number(self, value: Tensor | int) -> Number:
        return Number(self.emit, value if isinstance(value, Tensor) else self.emit.constant(value))

    def _packed(self, shape: Sequence[Tensor], order: Sequence[int]) -> list[Number]:
        strides, size = {}, self.number(1)
        for axis in reversed(order):
            strides[axis], size = size, size * self.number(shape[axis])
        return [strides[axis] for axis in range(len(shape))]

    def new(
        self, name: str, tensor: Tensor, shape: Sequence[Tensor], order: Sequence[int]
    ) -> Array:
        whole = [axis for axis in range(len(shape)) if axis not in order] + list(order)
        whole = sorted(whole) if sorted(order) == list(order) else whole
        self.state[name] = dataclasses.replace(tensor, constant=None)
        return Array(
            Cell(name, shape, whole),
            tensor.dtype,
            shape,
            self.number(0),
            self._packed(shape, whole),
        )

    def expand(self, tensor: Tensor, shape: Sequence[Tensor]) -> Tensor:
        return self.emit("Expand", tensor, self.emit.vector(shape)) if shape else tensor

    def _reshape(self, tensor: Tensor, shape: Sequence[Tensor]) -> Tensor:
        return self.emit("Reshape", tensor, self.emit.vector(shape), allowzero=1)

    def _transpose(self, tensor: Tensor, axes: Sequence[int]) -> Tensor:
        return (
            tensor
            if sorted(axes) == list(axes)
            else self.emit("Transpose", tensor, perm=list(axes))
        )

    def _whole(self, cell: Cell) -> Tensor:
        if (tensor := self.state[cell.name]) is None:
            raise NoForm(*SHARED)
        return tensor

    def _flat(self, cell: Cell, whole: Tensor) -> Tensor:
        return self.emit("Reshape", self._transpose(whole, cell.order), self.emit.constant([-1]))

    def _select(self, array: Array, whole: Tensor, may_be_thin: bool = False) -> Tensor:
        tensor = array.select(whole) if array.select else whole
        return (
            self.expand(tensor, array.shape) if array.is_broadcast and not may_be_thin else tensor
        )

    def read(self, value: Array | Tensor, may_be_thin: bool = False) -> Tensor:
        return (
            self._select(value, self._whole(value.cell), may_be_thin)
            if isinstance(value, Array)
            else value
        )

    def count(self, extent: Tensor, axes_after: int = 0) -> Number:
        counted = self.emit("Range", self.emit.constant(0), extent, self.emit.constant(1))
        return self.number(
            self.emit("Unsqueeze", counted, self.emit.constant(range(1, axes_after + 1)))
            if axes_after
            else counted
        )

    def _places(self, array: Array, indices: Sequence[Number] | None = None) -> Tensor:
        if indices is None:
            indices = [
                self.count(extent, len(array.shape) - 1 - axis)
                for axis, extent in enumerate(array.shape)
            ]
        return sum(
            (index * stride for index, stride in zip(indices, array.strides, strict=True)),
            array.offset,
        ).tensor

    def view(
        self,
        source: Array,
        offsets: Sequence[Tensor],
        axes: Sequence[int],
        steps: Sequence[Tensor],
        shape: Sequence[Tensor],
    ) -> Array:
        emit = self.emit
        axes = [-1 if step.constant == 0 else axis for axis, step in zip(axes, steps, strict=True)]

        def select(whole: Tensor) -> Tensor:
            tensor = self._select(source, whole)
            for axis in reversed(range(len(offsets))):
                first = self.number(offsets[axis])
                if axis not in axes:
                    tensor = emit("Gather", tensor, first.tensor, axis=axis)
                    continue
                step, extent = steps[axes.index(axis)], shape[axes.index(axis)]
                if step.constant is None or step.constant < 0:
                    tensor = emit(
                        "Gather",
                        tensor,
                        (first + self.count(extent) * self.number(step)).tensor,
                        axis=axis,
                    )
                elif (first.tensor.constant, step.constant, extent) != (0, 1, source.shape[axis]):
                    end = first + self.number(extent) * self.number(step)
                    tensor = emit(
                        "Slice",
                        tensor,
                        *(
                            emit.vector([own])
                            for own in (first.tensor, end.tensor, emit.constant(axis), step)
                        ),
                    )
            tensor = self._transpose(
                tensor, np.argsort(np.argsort([axis for axis in axes if axis >= 0])).tolist()
            )
            added = [place for place, axis in enumerate(axes) if axis < 0]
            return emit("Unsqueeze", tensor, emit.constant(added)) if added else tensor

        offset = self.number(self._places(source, list(map(self.number, offsets))))
        strides = [
            source.strides[axis] * self.number(step) if axis >= 0 else self.number(0)
            for axis, step in zip(axes, steps, strict=True)
        ]
        repeats = any(
            axis < 0 and extent.constant != 1 for axis, extent in zip(axes, shape, strict=True)
        )
        return Array(source.cell, source.dtype, shape, offset, strides, select, repeats)

    def reshape(self, source: Array, shape: Sequence[Tensor]) -> Array:
        strides = self._packed(shape, range(len(shape)))
        return Array(
            source.cell,
            source.dtype,
            shape,
            source.offset,
            strides,
            lambda whole: self._reshape(self._select(source, whole), shape),
        )

    def restride(
        self, source: Array, offset: Tensor, strides: Sequence[Tensor], shape: Sequence[Tensor]
    ) -> Array:
        start, *steps = (
            self.number(own)("floor_divide", source.dtype.itemsize) for own in (offset, *strides)
        )
        array = Array(source.cell, source.dtype, shape, source.offset + start, steps)
        return dataclasses.replace(
            array,
            select=lambda whole: self.emit(
                "Gather", self._flat(array.cell, whole), self.expand(self._places(array), shape)
            ),
        )

    def gather(self, source: Array, indices: Sequence[Number], shape: Sequence[Tensor]) -> Tensor:
        places = self.expand(self._places(source, indices), shape)
        return self.emit("Gather", self._flat(source.cell, self._whole(source.cell)), places)

    def write(self, target: Array, value: Tensor, indices: Sequence[Number] | None = None) -> None:
        """Assign to the whole target, or to the one element at `indices`."""
        cell, emit, shape = target.cell, self.emit, target.shape if indices is None else []
        whole, value = self._whole(cell), self.expand(value, shape)
        if target.select is not None or indices is not None:
            places = emit(
                "Reshape", self.expand(self._places(target, indices), shape), emit.constant([-1, 1])
            )
            flat = emit(
                "ScatterND",
                self._flat(cell, whole),
                places,
                emit("Reshape", value, emit.constant([-1])),
            )
            value = self._transpose(
                self._reshape(flat, [cell.shape[axis] for axis in cell.order]),
                np.argsort(cell.order).tolist(),
            )
        self.state[cell.name] = dataclasses.replace(value, constant=None)

    def reduce(self, source: Array, by: str, axes: Sequence[int], keeps_axes: bool) -> Tensor:
        emit, dtype = self.emit, source.dtype
        elements = emit.cast(self.read(source), working_dtype(dtype))

        def reduced(name: str, tensor: Tensor) -> Tensor:
            return (
                emit(_REDUCTIONS[name], tensor, emit.constant(axes), keepdims=int(keeps_axes))
                if axes
                else tensor
            )

        if dtype.kind == "b" and by != "bitwise_xor":
            name = "maximum" if by in ("add", "maximum", "bitwise_or") else "minimum"
            return (self.number(reduced(name, elements)) > 0).tensor
        if by not in _REDUCTIONS or (by == "multiply" and dtype.kind != "f"):
            raise NoForm(f"a reduction of {dtype} by `{by}` has no ONNX form")
        if by == "add" and dtype.kind != "f":
            # ONNX Runtime adds integers as doubles, which is exact for pieces of 22 bits.
            bits, total = self.number(emit.cast(elements, np.int64)), self.number(0)
            for shift in range(0, 8 * dtype.itemsize, 22):
                piece = bits("right_shift", shift) if shift else bits
                sums = self.number(reduced(by, piece("bitwise_and", (1 << 22) - 1).tensor))
                total += sums * (1 << shift)
            return emit.cast(total.tensor, dtype)
        if dtype == np.uint64:
            flipped = self.number(elements)("bitwise_xor", -(1 << 63))
            return emit.cast(
                self.number(reduced(by, flipped.tensor))("bitwise_xor", -(1 << 63)).tensor, dtype
            )
        result = reduced(by, elements)
        if by == "add":  # NumPy starts from 0.0, so its sum is never -0.0.
            result = (self.number(result) + 0).tensor
        if dtype.kind == "f" and by.startswith(("min", "max")):
            has_nan = (
                self.number(reduced("maximum", emit.cast(apply(emit, "isnan", elements), np.int32)))
                > 0
            )
            result = apply(
                emit, "where", has_nan.tensor, emit.constant(np.nan, result.dtype), result
            )
        return emit.cast(result, dtype)

    def matmul(self, left: Array, right: Array, dropped: Sequence[int]) -> Tensor:
        widen = functools.partial(self.emit.cast, dtype=working_dtype(left.dtype))
        product = self.emit.cast(
            self.emit("MatMul", widen(self.read(left)), widen(self.read(right))), left.dtype
        )
        return self.emit("Squeeze", product, self.emit.constant(dropped)) if dropped else product

    def compress(self, mask: Array, source: Array | None) -> Tensor:
        if source is None:
            return self.emit("Transpose", self.emit("NonZero", self.read(mask), dtype=np.int64))
        return self.emit(
            "Compress",
            self.read(source),
            self.emit("Reshape", self.read(mask), self.emit.constant([-1])),
        )
