"""Translates structured control flow into ONNX's `If` and `Loop`.

Those have only one way out, so a jump merely stores its operands and its label's number in the
state. If other jumps may have left a block, the code after it runs under a test of that number.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from stillframe._packages import graphs
from stillframe._packages.onnx.arithmetic import apply
from stillframe._packages.onnx.arrays import SHARED, Array
from stillframe._packages.onnx.emitter import Emitter, NoForm, Tensor
from stillframe._packages.onnx.operations import OK, VIEWS, Operations
from stillframe._packages.onnx.sharing import Sharing
from stillframe._packages.specs import Entry

_JUMP = ("jump",)
_RETURN, _FAIL = "return", "fail"
_MOST_UNROLLED = 200_000  # This counts the graph's nodes.

_Labels = set[str]
"""The labels that a piece of code may jump to."""


class Translator(Operations):
    def __init__(self, emit: Emitter, graph: Entry, is_static: bool) -> None:
        super().__init__(emit, is_static)
        self._graph = graph
        self._lines = {id(node): place for place, node in graphs.with_places(graph)}
        self._sharing = Sharing(graph)
        nodes = list(graphs.walk(graph["nodes"]))
        self._receives = {node["label"]: node["receives"] for node in nodes if "receives" in node}
        self._receives |= {_RETURN: graphs.outputs_of(graph), _FAIL: []}
        self._numbers = {label: number for number, label in enumerate(self._receives)}
        self._sources = {node["name"]: node["operands"][0] for node in nodes if node["op"] in VIEWS}
        self._outside: dict[str, list[object]] = {}  # The cells that each loop began with.
        self._steps = 0
        self.place = ""

    def outputs(self) -> list[Tensor]:
        end = {"op": "break", "label": _RETURN, "operands": self._graph["outputs"]}
        if (
            _RETURN not in self._run([*self._graph["nodes"], end])
            or self.known(OK).constant is np.False_
        ):
            raise NoForm("it always fails on inputs of these shapes")
        return [self.known((_RETURN, number)) for number in range(len(self._receives[_RETURN]))]

    def _run(self, nodes: list[Entry]) -> _Labels:
        for index, node in enumerate(nodes):
            self.place = self._lines.get(id(node), self.place)
            self._steps += 1
            match node["op"]:
                case "block":
                    label, reached = node["label"], self._run(node["nodes"])
                    if reached == {label}:
                        self._receive(label)
                        continue
                    return (
                        self._after(label, reached, nodes[index + 1 :])
                        if label in reached
                        else reached
                    )
                case "if":
                    condition = self.value(node["operands"][0])
                    return self._branch(
                        condition,
                        *(lambda own=node[side]: self._run(own) for side in ("then", "else")),
                    )
                case "loop":
                    return self._loop(node)
                case "break" | "continue":
                    return self._jump(node["label"], node)
                case "library" | "lapack" if self.skips_numpy:
                    return self._fail()
                case "fail":
                    return self._fail()
            self.operate(node)
        raise AssertionError("a region ends with a jump")

    skips_numpy = False
    """If this is set, a node that needs NumPy is a rare case, and fails only if it is reached."""

    def _fail(self) -> _Labels:
        self.check(self.emit.constant(False, bool))
        return self._jump(_FAIL, {"op": "fail", "operands": []})

    def _jump(self, label: str, node: Entry) -> _Labels:
        for number, operand in enumerate(node["operands"]):
            value = self.value(operand)
            self.state[label, number] = self.read(value)
            if isinstance(value, Array) and self._sharing.may_be_written(operand, node):
                self.state[value.cell.name] = None
        if node["op"] == "continue" and any(
            self.state[key] is None for key in self._outside.get(label, ())
        ):
            raise NoForm(*SHARED)
        self.state[_JUMP] = self.emit.constant(self._numbers[label])
        return {label}

    def _receive(self, label: str) -> None:
        for number, declaration in enumerate(self._receives[label]):
            self.define(declaration, self.known((label, number)))

    def _has_jumped_to(self, label: str) -> Tensor:
        return apply(
            self.emit, "equal", self.known(_JUMP), self.emit.constant(self._numbers[label])
        )

    def _after(self, label: str, reached: _Labels, rest: list[Entry]) -> _Labels:
        def go_on() -> _Labels:
            self._receive(label)
            return self._run(rest)

        return self._branch(self._has_jumped_to(label), go_on, lambda: reached - {label})

    def _slots(self, labels: Iterable[str]) -> dict[object, Tensor]:
        """Return the state's keys for jumps to these labels, each with a placeholder value."""
        return {
            (label, number): self.emit.constant(
                np.zeros([0] * len(own.get("shape", []))), own["dtype"]
            )
            for label in sorted(labels)
            for number, own in enumerate(self._receives[label])
        } | {_JUMP: self.emit.constant(-1)}

    def _declared(self, tensors: Iterable[Tensor]) -> list[tuple[Tensor, Any]]:
        return [(tensor, self.emit.fresh(tensor.dtype).declare()) for tensor in tensors]

    def _branch(self, condition: Tensor, *sides: Callable[[], _Labels]) -> _Labels:
        # ONNX Runtime can crash on folding nested branches, so none is left for it to fold.
        if (outcome := self.emit.value_of(condition)) is not None:
            return sides[0 if outcome else 1]()
        before, scopes, states, reached = self.state, [], [], []
        for side in sides:
            self.state = dict(before)
            with self.emit.scope() as nodes:
                reached.append(side())
            scopes.append(nodes)
            states.append(self.state)
        self.state, merged = dict(before), {}
        slots = self._slots(reached[0] | reached[1])
        for key in {key: None for key in before if isinstance(key, str)} | {OK: None} | slots:
            pair = [state.get(key, slots.get(key)) for state in states]
            if key in slots and key != _JUMP:
                given = [own for own, labels in zip(pair, reached, strict=True) if key[0] in labels]  # type: ignore[index]
                if all(own is not None and own.constant is not None for own in given):
                    pair = given * (2 // len(given))
            if None in pair:
                self.state[key] = None
            elif pair[0] == pair[1]:
                self.state[key] = pair[0]
            else:
                merged[key] = [own for own in pair if own is not None]
        results = {key: self.emit.fresh(pair[0].dtype) for key, pair in merged.items()}
        bodies = [
            self.emit.graph(
                "branch", nodes, [], self._declared(pair[side] for pair in merged.values())
            )
            for side, nodes in enumerate(scopes)
        ]
        self.emit.add(
            "If",
            [condition.name],
            list(results.values()),
            then_branch=bodies[0],
            else_branch=bodies[1],
        )
        self.state.update(results)
        return reached[0] | reached[1]

    def _loop(self, node: Entry) -> _Labels:
        label, inner = node["label"], list(graphs.walk(node["nodes"]))
        self._jump(label, node)
        own = {
            entry["name"]
            for each in (node, *inner)
            for entry in (each, *each.get("receives", ()))
            if "name" in entry
        }
        outside = self._outside[label] = [
            key
            for key, tensor in self.state.items()
            if isinstance(key, str) and key not in own and tensor is not None
        ]
        targets = {each["label"] for each in inner if each["op"] in ("break", "continue")}
        if self.is_static or label not in targets:
            return self._unroll(node)
        written = {
            self._root(each["operands"][0]) for each in inner if each["op"] in ("assign", "set")
        }
        leaving = targets - {each["label"] for each in inner if "receives" in each}
        carried = {key: self.state.get(key) or blank for key, blank in self._slots(leaving).items()}
        carried |= {
            key: self.known(key) for key in (OK, *(key for key in outside if key in written))
        }
        before = dict(self.state)
        with self.emit.scope() as nodes:
            parameters = {key: self.emit.fresh(tensor.dtype) for key, tensor in carried.items()}
            self.state.update(parameters)
            self._receive(label)
            reached = self._run(node["nodes"])
            again = apply(self.emit, "bitwise_and", self._has_jumped_to(label), self.known(OK))
        inputs = [
            self.emit.fresh(np.int64).declare([]),
            self.emit.fresh(bool).declare([]),
            *(tensor.declare() for tensor in parameters.values()),
        ]
        body = self.emit.graph(
            "loop",
            nodes,
            inputs,
            self._declared([again, *(self._latest(key, parameters[key]) for key in carried)]),
        )
        results = {key: self.emit.fresh(tensor.dtype) for key, tensor in carried.items()}
        self.emit.add(
            "Loop",
            [
                "",
                self.emit.constant(True, bool).name,
                *(tensor.name for tensor in carried.values()),
            ],
            list(results.values()),
            body=body,
        )
        self.state = before | results | {key: None for key in outside if self.state[key] is None}
        return reached - {label}

    def _latest(self, key: object, otherwise: Tensor) -> Tensor:
        return self.state[key] or otherwise

    def _root(self, name: str) -> str:
        while name in self._sources:
            name = self._sources[name]
        return name

    def _unroll(self, node: Entry) -> _Labels:
        label = node["label"]
        while True:
            self._receive(label)
            reached = self._run(node["nodes"])
            self.place = self._lines[id(node)]
            if label not in reached:
                return reached
            if reached != {label}:
                raise NoForm(
                    "how often this loop runs depends on the inputs, so it needs `Loop`",
                    "Give it a constant number of iterations, or leave out `static`.",
                )
            if self._steps > _MOST_UNROLLED:
                raise NoForm(
                    f"unrolled, this loop would have more than {_MOST_UNROLLED:,} operations",
                    "Write it with whole arrays, or leave out `static`.",
                )
