"""Times scripts as whole processes, under `python` and under `stillframe run` with a cold cache."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WITHOUT_GAIN = ("hello", "nothing_to_gain")


def run(*command: str | Path) -> tuple[float, bytes]:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"STILLFRAME_CACHE_DIR": cache, "STILLFRAME_CACHE_SIZE": "256"}
        start = time.perf_counter()
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
        return time.perf_counter() - start, done.stdout


def measure(script: Path, repeats: int) -> tuple[float, float]:
    """The two take turns, and each is given its median."""
    command = Path(sys.executable).with_name("stillframe")
    pairs = [(run(sys.executable, script), run(command, "run", script)) for _ in range(repeats)]
    if any(plain[1] != ours[1] for plain, ours in pairs):
        sys.exit(f"{script} prints something else under stillframe run")
    return statistics.median(p[0] for p, _ in pairs), statistics.median(o[0] for _, o in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev scripts", description=__doc__)
    parser.add_argument("scripts", nargs="*", type=Path, help="by default those in bench/scripts")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    gains = []
    print("| Script | `python`, s | `stillframe run`, s | Speed-up |\n|---|--:|--:|--:|")
    for script in options.scripts or sorted(Path(__file__).with_name("scripts").glob("*.py")):
        plain, ours = measure(script, options.repeats)
        print(f"| {script.stem} | {plain:.3f} | {ours:.3f} | {plain / ours:.2f} |", flush=True)
        if script.stem not in WITHOUT_GAIN:
            gains.append(plain / ours)
    if gains:
        print(f"Geometric mean of {len(gains)}: {statistics.geometric_mean(gains):.2f}")


if __name__ == "__main__":
    main()
