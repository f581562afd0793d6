"""Finds the arrays that may be written after a jump has passed them on.

ONNX passes tensors by value, so such a write would not be seen through the array's old name.
"""

from stillframe._packages import graphs
from stillframe._packages.onnx.operations import VIEWS
from stillframe._packages.specs import Entry


class Sharing:
    def __init__(self, graph: Entry) -> None:
        nodes = list(graphs.walk(graph["nodes"]))
        self._parents: dict[str, str] = {}
        # For each node, the number of the first node that can run after it, allowing for loops.
        self._earliest: dict[int, int] = {}
        receives = {node["label"]: node["receives"] for node in nodes if "receives" in node}
        for number, node in enumerate(nodes):
            if id(node) not in self._earliest:
                inner = graphs.walk(node["nodes"]) if node["op"] == "loop" else ()
                self._earliest.update(dict.fromkeys(map(id, (node, *inner)), number))
            if node["op"] in VIEWS:
                self._parents[self._family(node["name"])] = self._family(node["operands"][0])
            if node["op"] in ("loop", "break", "continue"):
                for operand, own in zip(node["operands"], receives[node["label"]], strict=True):
                    if "shape" in own:
                        self._parents[self._family(own["name"])] = self._family(operand)
        self._last_writes = {
            self._family(node["operands"][0]): number
            for number, node in enumerate(nodes)
            if node["op"] in ("assign", "set")
        }

    def _family(self, name: str) -> str:
        while self._parents.get(name, name) != name:
            name = self._parents[name]
        return name

    def may_be_written(self, array: str, jump: Entry) -> bool:
        """Whether the array may be written after the jump, under any of its names."""
        return (
            id(jump) in self._earliest
            and self._last_writes.get(self._family(array), -1) >= self._earliest[id(jump)]
        )
