"""Runs one program in turns with and without Stillframe, and compares its times and its output."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# A process may take this much longer under `stillframe run`.
ALLOWED_SHARE = 0.03
ALLOWED_SECONDS = 0.05


class Command(NamedTuple):
    arguments: Sequence[str]
    """What follows `python`."""
    folder: Path
    environment: Mapping[str, str] = {}
    ignored: str = "^$"
    """A pattern for the lines of output that differ from run to run."""


class Row(NamedTuple):
    plain: float
    cold: float
    warm: float
    fault: str


def run(command: Command, *prefix: str, **variables: str) -> tuple[float, list[str]]:
    environment = {**os.environ, "PYTHONHASHSEED": "0", **command.environment, **variables}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *prefix, *command.arguments],
        cwd=command.folder,
        env=environment,
        input="",
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join([*prefix, *command.arguments])} has failed:\n{done.stderr}")
    lines = done.stdout.splitlines()
    return seconds, [line for line in lines if not re.search(command.ignored, line)]


def measure(command: Command, rounds: int, takes_median: bool, runs_warm: bool) -> Row:
    results = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            variables = {"STILLFRAME_CACHE_DIR": cache, "STILLFRAME_CACHE_SIZE": "256"}
            plain = run(command)
            cold = run(command, "-m", "stillframe", "run", **variables)
            warm = run(command, "-m", "stillframe", "run", **variables) if runs_warm else cold
            results.append((plain, cold, warm))
    summary = statistics.median if takes_median else min
    times = [summary(seconds for seconds, _ in column) for column in zip(*results, strict=True)]
    if any(output != results[0][0][1] for result in results for _, output in result):
        return Row(*times, "prints something else")
    is_slower = max(times[1:]) > times[0] * (1 + ALLOWED_SHARE) + ALLOWED_SECONDS
    return Row(*times, "slower" if is_slower else "")
