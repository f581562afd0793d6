"""Runs a program in a process of its own."""

import os
import subprocess
import sys


def environment_with(**settings):
    """No setting of Stillframe's is inherited, and the cache is off unless its folder is named."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("STILLFRAME_")}
    if "CACHE_DIR" not in settings:
        settings.setdefault("CACHE_SIZE", 0)
    return inherited | {f"STILLFRAME_{name}": str(value) for name, value in settings.items()}


def run_python(*arguments, **settings):
    """Return its output. It must succeed, and complain of nothing."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment_with(**settings), capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()
