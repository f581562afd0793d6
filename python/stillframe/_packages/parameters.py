"""Names the outer arrays that exported functions read, which become a package's parameters."""

from typing import Any

from numpy.lib.array_utils import byte_bounds

from stillframe._packages.specs import Entry


class Parameters:
    """Gives each array one name, however many paths lead to it."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def name(self, array: Any, path: str) -> str:
        if id(array) not in self._names:
            name, number = path or "array", 1
            while name in self.arrays:
                number += 1
                name = f"{path or 'array'}_{number}"
            self._names[id(array)], self.arrays[name] = name, array
        return self._names[id(array)]

    def _owner_of(self, view: Any) -> str:
        """Name the largest parameter that contains the view. A tie goes to the first."""
        low, high = byte_bounds(view)

        def holds_it(array: Any) -> bool:
            begin, end = byte_bounds(array)
            is_packed = array.flags.forc and array.dtype == view.dtype
            return bool(
                is_packed
                and view.size
                and begin <= low
                and high <= end
                and (low - begin) % view.itemsize == 0
            )

        owners = [name for name, array in self.arrays.items() if holds_it(array)]
        return max(owners, key=lambda name: self.arrays[name].size, default=self._names[id(view)])

    def tie_views(self, graph: Entry) -> None:
        """Rewrite the graph so that a view of another parameter, as in tied weights, stays one."""
        for number, entry in enumerate(graph["inputs"]):
            view = self.arrays.get(entry.get("parameter"))
            if view is None or (name := self._owner_of(view)) == entry["parameter"]:
                continue
            owner = self.arrays[name]
            axes = range(owner.ndim) if owner.flags.c_contiguous else reversed(range(owner.ndim))
            whole = {
                "name": f"whole_{entry['name']}",
                "parameter": name,
                "shape": list(owner.shape),
                "order": [axis for axis in axes if owner.shape[axis] != 1],
            }
            graph["inputs"][number] = entry | whole
            has_rows = not entry["order"] or view.strides[entry["order"][-1]] == view.itemsize
            is_packed = (
                view.squeeze()
                .transpose([sorted(entry["order"]).index(axis) for axis in entry["order"]])
                .flags.c_contiguous
            )
            node = {key: entry[key] for key in ("name", "dtype", "shape", "order")}
            operands = [whole["name"], view.ctypes.data - owner.ctypes.data, *view.strides]
            packing = "contiguous" if is_packed else "rows" if has_rows else "strided"
            graph["nodes"].insert(
                0, node | {"op": "restride", "operands": operands, "packing": packing}
            )
