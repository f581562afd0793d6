"""Builds ONNX nodes, sharing equal ones and leaving out those that nothing needs."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET = 21


class NoForm(Exception):
    """Raised when something has no ONNX form. Its arguments are a reason and perhaps a remedy."""


@dataclasses.dataclass(frozen=True)
class Tensor:
    name: str
    dtype: np.dtype[Any]
    constant: Any = dataclasses.field(default=None, compare=False)
    """The value of a scalar, if it is known."""

    def declare(self, shape: Sequence[int | str | None] | None = None) -> Any:
        return helper.make_tensor_value_info(
            self.name, helper.np_dtype_to_tensor_dtype(self.dtype), shape
        )


def _uses(node: Any) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _uses(inner)


class Emitter:
    def __init__(self, taken: Sequence[str]) -> None:
        self._taken = set(taken)
        self._count = 0
        self._nodes: list[Any] = []
        self._shared: dict[object, Tensor] = {}
        self._constants: dict[object, Tensor] = {}
        self._initializers: list[Any] = []
        self._fixed: set[str] = set()  # The tensors that depend on no input.
        self._fixed_nodes: list[Any] = []

    def fresh(self, dtype: Any, wish: str = "") -> Tensor:
        name = wish
        while not name or name in self._taken:
            self._count += 1
            name = f"{wish or 't'}_{self._count}"
        self._taken.add(name)
        return Tensor(name, np.dtype(dtype))

    def initializer(self, array: Any, wish: str = "") -> Tensor:
        tensor = self.fresh(array.dtype, wish)
        self._initializers.append(numpy_helper.from_array(array, tensor.name))
        self._fixed.add(tensor.name)
        return tensor

    def constant(self, value: Any, dtype: Any = np.int64) -> Tensor:
        array = np.asarray(value).astype(dtype)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = dataclasses.replace(
                self.initializer(array), constant=None if array.ndim else array[()]
            )
        return self._constants[key]

    def __call__(self, kind: str, *inputs: Tensor, dtype: Any = None, **attributes: Any) -> Tensor:
        """Emit a node, or reuse an equal one. The dtype defaults to that of the first input."""
        key = kind, inputs, repr(attributes)
        if key not in self._shared:
            result = self._shared[key] = self.fresh(inputs[0].dtype if dtype is None else dtype)
            self.add(kind, [tensor.name for tensor in inputs], [result], **attributes)
            if all(tensor.name in self._fixed for tensor in inputs):
                self._fixed.add(result.name)
                self._fixed_nodes.append(self._nodes[-1])
        return self._shared[key]

    def value_of(self, scalar: Tensor) -> Any:
        """Evaluate a scalar now, or return None if it depends on an input."""
        if scalar.constant is not None or scalar.name not in self._fixed:
            return scalar.constant
        output = scalar, self.fresh(scalar.dtype).declare()
        graph = self.graph("fixed", self._fixed_nodes, [], [output], is_main=True)
        with np.errstate(all="ignore"):
            (value,) = ReferenceEvaluator(graph, opsets={"": OPSET}).run(None, {})
        return value

    def add(
        self, kind: str, inputs: Sequence[str], outputs: Sequence[Tensor], **attributes: Any
    ) -> None:
        self._nodes.append(
            helper.make_node(kind, inputs, [tensor.name for tensor in outputs], **attributes)
        )

    def cast(self, tensor: Tensor, dtype: Any) -> Tensor:
        if tensor.dtype == dtype:
            return tensor
        if tensor.constant is not None:
            with np.errstate(all="ignore"):
                return self.constant(tensor.constant, dtype)
        return self(
            "Cast", tensor, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        )

    def vector(self, scalars: Sequence[Tensor]) -> Tensor:
        if all(scalar.constant is not None for scalar in scalars):
            return self.constant([scalar.constant for scalar in scalars])
        return self(
            "Concat", *(self("Unsqueeze", scalar, self.constant([0])) for scalar in scalars), axis=0
        )

    @contextlib.contextmanager
    def scope(self) -> Iterator[list[Any]]:
        """Collect the nodes that are emitted inside the block, for a subgraph."""
        outer = self._nodes, self._shared
        self._nodes, self._shared = [], dict(self._shared)
        yield self._nodes
        self._nodes, self._shared = outer

    def graph(
        self,
        name: str,
        nodes: list[Any],
        inputs: Sequence[Any],
        outputs: Sequence[tuple[Tensor, Any]],
        is_main: bool = False,
    ) -> Any:
        """Build a graph of the live nodes. Each output is a tensor and its declaration."""
        nodes = nodes + [
            helper.make_node("Identity", [tensor.name], [own.name]) for tensor, own in outputs
        ]
        needed, kept = {own.name for _, own in outputs}, []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                needed.update(_uses(node))
                kept.append(node)
        initializers = [own for own in self._initializers if own.name in needed] if is_main else []
        return helper.make_graph(
            kept[::-1], name, inputs, [own for _, own in outputs], initializers
        )
