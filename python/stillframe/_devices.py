"""The processors that functions can run on, and arrays that stay on the NPU."""

import os
from typing import Any, NamedTuple, TypeVar

from stillframe import _interpreter, _native
from stillframe._config import settings
from stillframe._errors import DeviceError

Array = TypeVar("Array")

_EMULATORS = ("qemu-hexagon", "qemu-hexagon-static")
_LINKERS = ("ld.lld", *(f"ld.lld-{version}" for version in range(30, 13, -1)))


class Device(NamedTuple):
    """One of the values of `device=`."""

    name: str
    description: str
    is_emulated: bool
    problem: str | None
    """Why it cannot be used, and what to install. None if it can."""

    @property
    def is_available(self) -> bool:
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
    """The paths of the emulator and the linker."""
    return _find(_EMULATORS, "emulator", "qemu-user"), _find(_LINKERS, "linker", "lld")


def prepare_npu() -> None:
    """Nothing is started until it is used."""
    if not _interpreter.why_unsupported and not settings.get("disable"):
        emulator, linker = map(os.fsencode, npu_tools())
        _native.set_npu(emulator, linker, settings.get("device_timeout"))


def prepare_linker() -> None:
    """For code that is not run here."""
    linker = _find(_LINKERS, "linker", "lld")
    try:
        emulator = npu_tools()[0]
    except DeviceError:
        emulator = ""
    _native.set_npu(os.fsencode(emulator), os.fsencode(linker), settings.get("device_timeout"))


def devices() -> list[Device]:
    """The CPU and the NPU, whether or not they can be used here."""
    problem = _interpreter.why_unsupported or None
    cpu = Device("cpu", _native.target_info().get("CPU", "unknown"), False, problem)
    try:
        npu_tools()
    except DeviceError as missing:
        problem = problem or str(missing)
    return [cpu, Device("npu", "Hexagon V67 with 128-byte HVX, emulated by QEMU", True, problem)]


def to_device(array: Array, /) -> Array:
    """A read-only copy of the array that also lies on the NPU, for as long as it or a view lives.

    It is an ordinary `ndarray`, and a function on the NPU that is given it copies nothing.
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
