"""Lists the devices that functions can run on, finds the NPU's tools, and keeps arrays on it."""

import os
from typing import Any, NamedTuple, TypeVar

from stillframe import _interpreter, _native
from stillframe._config import settings
from stillframe._errors import DeviceError

Array = TypeVar("Array")

_EMULATORS = ("qemu-hexagon", "qemu-hexagon-static")
_LINKERS = ("ld.lld", *(f"ld.lld-{version}" for version in range(30, 13, -1)))


class Device(NamedTuple):
    """A processor that compiled functions can run on, as `devices` lists it.

    `name` is the value to pass as `device=`. `problem` says why the device cannot be used here and
    what to install, or is None if it can be used.
    """

    name: str
    description: str
    is_emulated: bool
    problem: str | None

    @property
    def is_available(self) -> bool:
        """Whether the device can be used here."""
        return self.problem is None


def _find(names: tuple[str, ...], what: str, package: str) -> str:
    import shutil  # It is slow to import.

    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise DeviceError(
        f'device="npu" needs the {what} {names[0]}, which is not on the PATH. '
        f"On Debian and Ubuntu: sudo apt-get install {package}"
    )


def npu_tools() -> tuple[str, str]:
    """Return the paths of the emulator and the linker, or raise `DeviceError`."""
    return _find(_EMULATORS, "emulator", "qemu-user"), _find(_LINKERS, "linker", "lld")


def prepare_npu() -> None:
    """Tell the extension where the NPU's tools are. The emulator starts only on first use."""
    if not _interpreter.why_unsupported and not settings.get("disable"):
        emulator, linker = map(os.fsencode, npu_tools())
        _native.set_npu(emulator, linker, settings.get("device_timeout"))


def prepare_linker() -> None:
    """Prepare to compile for the NPU without running the code, so the emulator may be missing."""
    linker = _find(_LINKERS, "linker", "lld")
    try:
        emulator = npu_tools()[0]
    except DeviceError:
        emulator = ""
    _native.set_npu(os.fsencode(emulator), os.fsencode(linker), settings.get("device_timeout"))


def devices() -> list[Device]:
    """Return a `Device` for the CPU and one for the NPU, whether or not they can be used here."""
    problem = _interpreter.why_unsupported or None
    cpu = Device("cpu", _native.target_info().get("CPU", "unknown"), False, problem)
    try:
        npu_tools()
    except DeviceError as missing:
        problem = problem or str(missing)
    return [cpu, Device("npu", "Hexagon V67 with 128-byte HVX, emulated by QEMU", True, problem)]


def to_device(array: Array, /) -> Array:
    """Return a read-only copy of an array that is also kept in the NPU's memory.

    The result is an ordinary `ndarray`, but passing it to a function on the NPU copies nothing. It
    stays on the NPU for as long as it, or a view of it, is alive.
    """
    import numpy as np

    given: Any = array
    if type(given) is not np.ndarray:
        raise TypeError(f"to_device needs a plain NumPy array, not {type(array).__name__!r}")
    copy: Any = given.copy(order="K")
    if _interpreter.why_unsupported or settings.get("disable"):
        copy.flags.writeable = False
    else:
        prepare_npu()
        if (copy := _native.to_device(copy)) is None:
            raise TypeError(
                f"to_device needs numbers that compiled code can hold, not {given.dtype}"
            )
    resident: Array = copy
    return resident
