"""Lists the programs of each suite, and sets them up in a scratch folder.

Public programs are never copied into this repository. They are read from checkouts and from the
installed pyperformance. A manifest names a script by its repository, commit and path. Its `edits`,
each an offset, a length and a new text, and its `append` only shorten the run, fix a seed, turn off
plots, print a checksum, or make it run on today's Python and NumPy.
"""

import fnmatch
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from whole_programs import timing

HERE = Path(__file__).resolve().parent
STAND_INS = HERE / "stand_ins"


class Program(Protocol):
    name: str
    needs: Sequence[str]
    """The packages that must be installed."""

    def prepare(self, folder: Path, checkouts: Path | None) -> timing.Command: ...


class File:
    """A script whose first line may list packages, as in `# needs: scipy pandas`."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = path.stem, path.resolve()
        first = path.read_bytes().partition(b"\n")[0]
        self.needs = first.decode().split()[2:] if first.startswith(b"# needs:") else []

    def prepare(self, folder: Path, checkouts: Path | None) -> timing.Command:
        return timing.Command([str(self._path)], folder if HERE in self._path.parents else Path())


class PublicScript:
    def __init__(self, entry: dict[str, Any]) -> None:
        self.name, self.needs, self._entry = entry["name"], entry.get("needs", []), entry

    def prepare(self, folder: Path, checkouts: Path | None) -> timing.Command:
        entry, path = self._entry, PurePosixPath(self._entry["path"])
        checkout = (checkouts or Path()) / entry["repo"].replace("/", "+")
        if not checkout.is_dir():
            sys.exit(f"Clone {entry['repo']} from GitHub as {checkout}, or pass --checkouts.")

        def git(*arguments: str) -> bytes:
            return subprocess.check_output(["git", "-C", checkout, *arguments])

        names = git("ls-tree", "-rz", "--name-only", entry["commit"]).decode().split("\0")
        for pattern in str(path.with_name("*.py")), *entry.get("also", []):
            for name in fnmatch.filter(names, pattern):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(git("show", f"{entry['commit']}:{name}"))
        for name, edits in entry.get("edits", {}).items():
            text = (folder / name).read_text("utf-8")
            for offset, length, new in sorted(edits, reverse=True):
                text = text[:offset] + new + text[offset + length :]
            (folder / name).write_text(text, "utf-8")
        with (folder / path).open("a", encoding="utf-8") as script:
            print(f"\n{entry.get('append', '')}", file=script)
        return timing.Command(
            [path.name, *entry.get("args", [])],
            folder / path.parent,
            {"PYTHONPATH": f"{STAND_INS / 'plots'}:{folder}"},
            entry.get("ignore", "^$"),
        )


class Pyperformance:
    """One of its benchmarks, as `name` or `name:argument`, repeated for about two seconds."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.needs = ["pyperformance", *["pyaes"] * (name == "crypto_pyaes")]

    def prepare(self, folder: Path, checkouts: Path | None) -> timing.Command:
        name, *arguments = self.name.split(":")
        # It must look like the user's own code, and not like an installed package.
        source = resources.files("pyperformance") / f"data-files/benchmarks/bm_{name}"
        (folder / "job").symlink_to(str(source))
        variables = {"PYTHONPATH": str(STAND_INS / "runner")}
        command = timing.Command([f"{folder}/job/run_benchmark.py", *arguments], folder, variables)
        repeats = " ".join(timing.run(command)[1])
        return command._replace(environment=variables | {"REPEATS": repeats})


def files(folder: str) -> list[Program]:
    return [File(path) for path in sorted((HERE / folder).glob("*.py"))]


def public_scripts(manifest: str) -> list[Program]:
    return [PublicScript(entry) for entry in json.loads((HERE / manifest).read_bytes())]


def pyperformance(names: str) -> list[Program]:
    return [Pyperformance(name) for name in names.split()]


SUITES: dict[str, Callable[[], list[Program]]] = {
    "own": lambda: files("own"),
    "public": lambda: public_scripts("public.json"),
    "libraries": lambda: files("libraries"),
    "python": lambda: pyperformance(
        "nbody spectral_norm scimark:sor scimark:fft raytrace float nqueens richards go generators"
    ),
    # The next two were chosen without having been run under Stillframe.
    "further": lambda: public_scripts("further.json"),
    "more": lambda: [
        *public_scripts("more.json"),
        *files("busy"),
        *pyperformance(
            "chaos crypto_pyaes deltablue fannkuch hexiom meteor_contest pyflate barnes_hut "
            "deepcopy comprehensions coroutines regex_compile pidigits"
        ),
    ],
}
