"""Defines the options that the decorators and their relatives pass to the extension."""

from typing import NamedTuple

MOST_THREADS = 256
CALLS_BETWEEN_DROPS = 100
DEVICES = ("cpu", "npu")
SCALAR_NPU = len(DEVICES)
"""The device number of the NPU with its vector unit off, which `stillframe bench` compares with."""


def require_switch(owner: str, name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{owner}: {name} must be True or False, not {value!r}")


class Options(NamedTuple):
    """How one function is compiled and run. The extension reads the fields by position."""

    whole_graph: bool
    fastmath: bool
    memory_optimize: bool = True
    enable_inplace: bool = True
    num_threads: int = 0
    """With 0, the process's number of threads applies."""
    num_iteration_per_drop_scope: int = CALLS_BETWEEN_DROPS
    device: int = 0
    """An index into `DEVICES`, or `SCALAR_NPU`."""
    has_no_fallback: bool = False
    """The function cannot run as plain Python, as with a gradient or a package's signature."""

    def prepare_device(self) -> None:
        if self.device:
            from stillframe._devices import prepare_npu

            prepare_npu()

    @property
    def decorator(self) -> str:
        return "to_static" if self.whole_graph else "try_ast"
