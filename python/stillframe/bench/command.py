"""The command line, and the processes that it starts."""

import argparse
import importlib.util
import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from stillframe.bench import report, worker, workloads
from stillframe.bench.worker import NUMBA, NUMBA_REWRITE, NUMPY, STILLFRAME, Job, Measurement

_BAR_WIDTH = 24


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not a sensible number of seconds")
    return float(text)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("programs", nargs="*", metavar="PROGRAM", help="a name, or file.py:function (default: all)")
    add("--args", help='the arguments of file.py:function, such as "np.ones(1000), 0.5"')
    add("--npbench", type=Path, metavar="PATH", help="run the kernels of a spcl/npbench checkout")
    add("--preset", choices=["S", "M", "L", "paper"], default="M", help="NPBench's sizes (M)")
    add("--no-peers", action="store_true", help="leave out Numba")
    add("--seconds", type=_positive, default=0.5, help="how long to repeat each warm call (0.5)")
    add("--timeout", type=_positive, default=600, help="seconds that each process may take (600)")
    add("--json", action="store_true", help="print JSON instead of a table")
    parser.set_defaults(run=run)


def _show_progress(done: int, total: int, label: str) -> None:
    """On a terminal it rewrites one line; elsewhere it adds one for each step."""
    filled = _BAR_WIDTH * done // total
    bar = f"[{'#' * filled:.<{_BAR_WIDTH}}] {done}/{total} {label}" if label else ""
    if sys.stderr.isatty():
        print(f"\r\033[K{bar}", end="", file=sys.stderr, flush=True)
    elif bar:
        print(bar, file=sys.stderr)


def _in_fresh_process(job: Job, timeout: float) -> Measurement:
    mailbox = job.reference.with_name("mailbox")
    mailbox.write_bytes(pickle.dumps(job))
    # The user's file may have decorators of its own.
    environment = (
        os.environ if job.engine == STILLFRAME else os.environ | {"STILLFRAME_DISABLE": "1"}
    )
    try:
        process = subprocess.run(
            [*worker.COMMAND, mailbox],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        return Measurement(job.engine, error=f"took more than {timeout:g} s")
    answer = pickle.loads(mailbox.read_bytes())
    if isinstance(answer, Measurement):
        return answer
    return Measurement(job.engine, error=f"the process ended with status {process.returncode}")


def _measure(
    workload: workloads.Workload,
    with_numba: bool,
    options: argparse.Namespace,
    announce: Callable[[str], None],
) -> report.Result:
    with tempfile.TemporaryDirectory(prefix="stillframe-bench-") as folder:

        def under(engine: str, rewrite: Path | None = None) -> Measurement:
            announce(f"{workload.name}: {engine}")
            job = Job(workload, engine, Path(folder, "reference"), options.seconds, rewrite)
            return _in_fresh_process(job, options.timeout)

        measurements = [under(NUMPY)]
        if measurements[0].error is None:
            measurements += map(under, [STILLFRAME, NUMBA] if with_numba else [STILLFRAME])
            if with_numba and workload.rewrites():
                rewrites = [under(NUMBA_REWRITE, file) for file in workload.rewrites()]
                measurements.append(min(rewrites, key=lambda found: found.seconds or math.inf))
    return report.Result(workload.name, measurements)


def run(options: argparse.Namespace) -> int:
    """Return 1 if a program fails under NumPy, or fails or is wrong under Stillframe."""
    try:
        if options.npbench is not None:
            chosen = workloads.npbench_kernels(options.npbench, options.preset, options.programs)
        else:
            chosen = workloads.named_workloads(options.programs, options.args)
    except workloads.UsageError as error:
        print(f"stillframe bench: {error}", file=sys.stderr)
        return 2
    with_numba = not options.no_peers and importlib.util.find_spec("numba") is not None
    if not options.no_peers and not with_numba:
        print("To compare with Numba too: pip install numba scipy", file=sys.stderr)

    results: list[report.Result] = []

    def announce(label: str) -> None:
        _show_progress(len(results), len(chosen), label)

    for workload in chosen:
        results.append(_measure(workload, with_numba, options, announce))
    announce("")
    print(
        json.dumps(report.as_json(results), indent=2) if options.json else report.as_table(results)
    )
    own = [measurement for result in results for measurement in result.measurements[:2]]
    return 0 if all(measurement.seconds is not None for measurement in own) else 1
