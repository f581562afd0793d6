"""What the decorators can be asked for."""

from typing import NamedTuple

MOST_THREADS = 256
CALLS_BETWEEN_DROPS = 100
DEVICES = ("cpu", "npu")
SCALAR_NPU = len(DEVICES)
"""The NPU without its vector unit, which `stillframe bench` compares it with."""


def require_switch(owner: str, name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{owner}: {name} must be True or False, not {value!r}")


class Options(NamedTuple):
    """In the order in which the extension reads them."""

    whole_graph: bool
    fastmath: bool
    memory_optimize: bool = True
    enable_inplace: bool = True
    num_threads: int = 0
    """0 for the process's number."""
    num_iteration_per_drop_scope: int = CALLS_BETWEEN_DROPS
    device: int = 0
    """Among `DEVICES`, or `SCALAR_NPU`."""
    has_no_fallback: bool = False

    def prepare_device(self) -> None:
        if self.device:
            from stillframe._devices import prepare_npu

            prepare_npu()

    @property
    def decorator(self) -> str:
        return "to_static" if self.whole_graph else "try_ast"
