"""The command line, and the processes that it starts."""

import argparse
import contextlib
import importlib.util
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from stillframe import _interpreter
from stillframe._config import settings
from stillframe._errors import UsageError
from stillframe._options import DEVICES
from stillframe.bench import engines, report, worker, workloads
from stillframe.bench.worker import Job, Measurement

_BAR_WIDTH = 24


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not a sensible number of seconds")
    return float(text)


def _peers(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in engines.PEERS:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(engines.PEERS)}")
    return names


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("programs", nargs="*", metavar="PROGRAM", help="a name, or file.py:function (default: all)")
    add("--args", help='the arguments of file.py:function, such as "np.ones(1000), 0.5"')
    add("--npbench", type=Path, metavar="PATH", help="run the kernels of a spcl/npbench checkout")
    add("--preset", choices=["S", "M", "L", "paper"], default="M", help="NPBench's sizes (M)")
    add("--device", choices=DEVICES, default="cpu", help="npu counts packets instead of timing")
    add("--peers", type=_peers, help="some of numba,jax,torch (those that are installed)")
    add("--no-peers", action="store_const", const=[], dest="peers", help="leave them all out")
    add("--fastmath", action="store_true", help="also measure Stillframe with fastmath=True")
    add("--plot", type=Path, metavar="FILE", help="draw the speed-ups, as in speed.svg")
    add("--seconds", type=_positive, default=0.5, help="how long to repeat each warm call (0.5)")
    add("--timeout", type=_positive, default=600, help="seconds that each process may take (600)")
    add("--json", action="store_true", help="print JSON instead of a table")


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
    # Compile times are cold, and the user's file may have decorators of its own.
    setting = (
        {"STILLFRAME_CACHE_SIZE": "0"} if job.engine in engines.OWN else {"STILLFRAME_DISABLE": "1"}
    )
    environment = os.environ | setting
    quiet = subprocess.DEVNULL
    command = [*worker.COMMAND, str(mailbox)]
    with subprocess.Popen(
        command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet, process_group=0
    ) as process:
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            return Measurement(job.engine, error=f"took more than {timeout:g} s")
        finally:
            # A peer's compilers would otherwise go on beside the next measurement.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    answer = pickle.loads(mailbox.read_bytes())
    if isinstance(answer, Measurement):
        return answer
    return Measurement(job.engine, error=f"the process ended with status {process.returncode}")


def _measure(
    workload: workloads.Workload,
    chosen: list[str],
    options: argparse.Namespace,
    announce: Callable[[str], None],
) -> report.Result:
    with tempfile.TemporaryDirectory(prefix="stillframe-bench-") as folder:

        def under(engine: str, source: Path | None, numpy_seconds: float | None) -> Measurement:
            announce(f"{workload.name}: {engine}")
            job = Job(
                workload, engine, Path(folder, "reference"), options.seconds, source, numpy_seconds
            )
            return _in_fresh_process(job, options.timeout)

        measurements = [under(engines.NUMPY, None, None)]
        for engine in chosen if measurements[0].error is None else []:
            sources = engines.sources(engine, workload)
            if tried := [under(engine, source, measurements[0].seconds) for source in sources]:
                measurements.append(min(tried, key=lambda found: found.seconds or math.inf))
    return report.Result(workload.name, measurements)


def _choose_engines(options: argparse.Namespace) -> list[str]:
    wanted = list(engines.PEERS) if options.peers is None else options.peers
    if missing := [name for name in wanted if importlib.util.find_spec(name) is None]:
        hint = f"pip install {' '.join(missing)} scipy"
        if options.peers is not None:
            raise UsageError(f"{missing[0]} is not installed: {hint}")
        print(f"To compare with more peers: {hint}", file=sys.stderr)
    own = engines.OWN if options.fastmath else [engines.STILLFRAME]
    return [
        *own,
        *(engine for name in wanted if name not in missing for engine in engines.PEERS[name]),
    ]


def _prepare_plot(path: Path) -> Callable[[list[report.Result]], None]:
    """Whatever would stop it is found before the measurements, not after."""
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs Matplotlib: pip install matplotlib")
    from stillframe.bench import plot

    if path.suffix[1:].lower() not in plot.formats():
        raise UsageError(f"{path} must end in one of {', '.join(plot.formats())}")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}")
    return lambda results: plot.draw(results, path)


def run(options: argparse.Namespace) -> int:
    """Return 1 if a program fails under NumPy, or fails or is wrong under Stillframe."""
    settings.load()
    if _interpreter.why_unsupported:
        raise UsageError(f"there is nothing to time: {_interpreter.why_unsupported}")
    if options.device == "npu":
        if options.npbench or options.peers or options.fastmath or options.plot:
            raise UsageError("--device npu takes only programs, --args and --json")
        from stillframe.bench.npu import counting

        return counting.run(options.programs, options.args, options.json)
    if options.npbench is not None:
        chosen = workloads.npbench_kernels(options.npbench, options.preset, options.programs)
    else:
        chosen = workloads.named_workloads(options.programs, options.args)
    draw = _prepare_plot(options.plot) if options.plot is not None else None
    contenders = _choose_engines(options)

    results: list[report.Result] = []

    def announce(label: str) -> None:
        _show_progress(len(results), len(chosen), label)

    for workload in chosen:
        results.append(_measure(workload, contenders, options, announce))
    announce("")
    print(
        json.dumps(report.as_json(results), indent=2) if options.json else report.as_table(results)
    )
    if draw is not None:
        draw(results)
    own = [measurement for result in results for measurement in result.measurements[:2]]
    return 0 if all(measurement.seconds is not None for measurement in own) else 1
