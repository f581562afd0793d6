"""Runs clang-tidy on the sources of each folder as one unit.

Most of its time goes to headers, so that is four times as fast as file by file.
"""

import collections
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def sources_in(unit: Path) -> list[str]:
    """CMake's own units only include the sources."""
    if unit.suffix == ".cc":
        return [str(unit)]
    return re.findall(r'#include "(.*\.cc)"', unit.read_text())


def main(build: Path) -> int:
    units: dict[tuple[Path, tuple[str, ...]], list[str]] = collections.defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        command = shlex.split(entry["command"])
        flags = tuple(command[1 : command.index("-o")])
        for source in sources_in(Path(entry["file"])):
            units[Path(source).parent, flags].append(source)

    # It is cross-compiled by commands of its own.
    firmware = Path("runtime/device/firmware").resolve()
    flags = (
        *(firmware / "compile_flags.txt").read_text().split(),
        f"-working-directory={firmware}",
    )
    for file in sorted(firmware.rglob("*.cc")):
        units[file.parent, flags].append(str(file))

    def check(number: int, flags: tuple[str, ...], files: list[str]) -> int:
        unit = build.resolve() / f"lint-{number}.cc"
        unit.write_text("".join(f'#include "{file}"  // NOLINT\n' for file in sorted(files)))
        return subprocess.run(["clang-tidy", "--quiet", unit, "--", *flags]).returncode

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        statuses = list(pool.map(check, range(len(units)), [f for _, f in units], units.values()))
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
