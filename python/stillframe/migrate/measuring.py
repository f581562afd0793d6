"""Runs a script under `stillframe run`, to see which functions gain from being compiled."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from stillframe._errors import UsageError


def _turn_links(root: Path, copy: Path) -> None:
    """Redirect the copy's symlinks to their original targets, or to the copies of those."""
    for folder, inner, names in os.walk(copy):
        for link in filter(Path.is_symlink, (Path(folder, name) for name in (*inner, *names))):
            target = Path(os.path.realpath(root / link.relative_to(copy)))
            link.unlink()
            is_inside = target.is_relative_to(root)
            link.symlink_to(copy / target.relative_to(root) if is_inside else target)


def functions_that_gain(root: Path, script: Path) -> frozenset[tuple[str, int]]:
    """Return the file and first line of each function that was compiled.

    The script runs in a temporary copy of the tree, since it may write files.
    """
    with tempfile.TemporaryDirectory() as folder:
        copy, report = Path(folder, root.name or "tree").resolve(), Path(folder, "report.json")
        shutil.copytree(root, copy, symlinks=True)
        _turn_links(root, copy)
        if script.is_relative_to(root):
            script = copy / script.relative_to(root)
        search = [copy, copy / "src", *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, search))}
        command = [
            sys.executable,
            "-P",
            "-m",
            "stillframe",
            "run",
            "--json",
            str(report),
            str(script),
        ]
        status = subprocess.run(command, cwd=copy, env=environment, stdout=2).returncode
        if status != 0 or not report.exists():
            raise UsageError(f"{script.name} ended with status {status}, so nothing was measured")
        return frozenset(
            (Path(entry["file"]).relative_to(copy).as_posix(), entry["line"])
            for entry in json.loads(report.read_bytes())
            if entry["outcome"] == "compiled" and Path(entry["file"]).is_relative_to(copy)
        )
