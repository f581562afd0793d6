"""Runs a module in a process of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from language_suite.records import Record, read_records


def run_module(folder, module, decorated):
    """Return a record for each test. After a crash, a new process takes the tests that remain."""
    paths = [Path(__file__).parents[1], *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    search_path = os.pathsep.join(os.path.abspath(path) for path in paths if path)
    environment = os.environ | {"PYTHONPATH": search_path, "PYTHONHASHSEED": "0"}
    records = {}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "records.jsonl")
        command = [sys.executable, "-m", "language_suite.worker", folder, module, path]
        command += ["--decorated"] if decorated else []
        while True:
            process = subprocess.run(
                command,
                cwd=scratch,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
            )
            new = {name: found for name, found in read_records(path).items() if name not in records}
            records |= new
            if process.returncode == 0:
                return records
            crash = Record("crashed", f"exit status {process.returncode}\n{process.stderr[:3000]}")
            culprits = [name for name, found in new.items() if found.status == "crashed"]
            if not culprits:
                return records | {f"test.{module}": crash}
            records[culprits[0]] = crash
