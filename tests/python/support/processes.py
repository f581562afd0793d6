"""Runs a program in a process of its own."""

import json
import os
import subprocess
import sys
import textwrap

STILLFRAME = os.path.join(os.path.dirname(sys.executable), "stillframe")
# The same command, but it compiles hot code at once and keeps it, so that no clock has a say.
STILLFRAME_AT_ONCE = sys.executable, os.path.join(os.path.dirname(__file__), "run_at_once.py")

# Long enough for the sampler to find it.
LOOP = """
total = 0.0
for i in range(3_000_000):
    total += (i % 7) * 0.5
"""
HEAVY = """
def heavy(n):
    total = 0.0
    for i in range(n):
        total += (i % 7) * 0.5
    return total
"""


def environment_with(**settings):
    """No setting of Stillframe's is inherited, and the cache is off unless its folder is named."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("STILLFRAME_")}
    if "CACHE_DIR" not in settings:
        settings.setdefault("CACHE_SIZE", 0)
    inherited.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin as a process starts.
    return inherited | {f"STILLFRAME_{name}": str(value) for name, value in settings.items()}


def run_python(*arguments, **settings):
    """Return its output. It must succeed, and complain of nothing."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment_with(**settings), capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, name, *parts):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text("".join(map(textwrap.dedent, parts)))

    def start(self, *command, **settings):
        done = subprocess.run(
            command,
            cwd=self.path,
            env=environment_with(**settings),
            input=b"typed\n",
            capture_output=True,
            timeout=200,
        )
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    def compare(self, *command, options=()):
        """Returns what both gave, and the outcome for each name that had some of the time."""
        want = self.start(sys.executable, *command)
        report = self.path / "report.json"
        assert self.start(*STILLFRAME_AT_ONCE, "--json", report, *options, *command) == want
        outcomes = {}
        for entry in json.loads(report.read_text()):
            if entry["name"] not in outcomes or entry["outcome"] == "compiled":
                outcomes[entry["name"]] = entry["outcome"]
        return want, outcomes
