"""Runs a script to see which functions gain."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from stillframe._errors import UsageError


def functions_that_gain(root: Path, script: Path) -> frozenset[tuple[str, int]]:
    """It runs in a copy of the tree, which it may write to."""
    with tempfile.TemporaryDirectory() as folder:
        copy, report = Path(folder, root.name or "tree").resolve(), Path(folder, "report.json")
        shutil.copytree(root, copy, symlinks=True)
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
