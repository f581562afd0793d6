"""Builds an example's loops in C with clang, and runs them under the emulator."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillframe import _devices

_FOLDER = Path(__file__).parent
_TARGET = [
    "--target=hexagon-unknown-linux-musl",
    "-mv67",
    "-O3",
    "-ffreestanding",
    "-nostdlibinc",
    "-fno-pic",
    "-G0",
]
_VECTORS = ["-mhvx", "-mhvx-length=128b", "-fvectorize"]
_ALIGNMENT = 128


def find_compiler() -> str | None:
    names = (*(f"clang-{version}" for version in range(30, 13, -1)), "clang")
    return next(filter(None, map(shutil.which, names)), None)


def _pack(arrays: list[NDArray[Any]]) -> bytes:
    """As harness.h has them."""
    records = np.zeros((len(arrays), 5), np.int32)
    data = b""
    for number, array in enumerate(arrays):
        data += bytes(-(records.nbytes + len(data)) % _ALIGNMENT)
        records[number, 0] = records[number:].nbytes + len(data)
        records[number, 1 : 1 + array.ndim] = array.shape
        data += array.tobytes()
    return records.tobytes() + data


def count_packets(
    compiler: str, name: str, arrays: list[NDArray[Any]], want: NDArray[Any], vectorises: bool
) -> int | None:
    """None if its result is not `want`."""
    emulator, linker = _devices.npu_tools()
    flags = [*_TARGET, *_VECTORS * vectorises, f"-DOUTPUT_BYTES={want.nbytes}"]
    with tempfile.TemporaryDirectory(prefix="stillframe-bench-") as folder:
        Path(folder, "arguments.bin").write_bytes(_pack(arrays))
        with Path(folder, "printed").open("w+b") as printed:
            for command in (
                [compiler, *flags, "-c", _FOLDER / "harness.c", _FOLDER / f"{name}.c"],
                [linker, "-static", "harness.o", f"{name}.o", "-o", "program"],
                [emulator, "program"],
            ):
                subprocess.run(list(map(str, command)), cwd=folder, stdout=printed, check=True)
            printed.seek(0)
            packets = int.from_bytes(printed.read(4), "little")
            return packets if printed.read() == want.tobytes() else None
