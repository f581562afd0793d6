"""Measures one workload under one engine. It runs in a process of its own."""

import copy
import pickle
import random
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import stillframe
from stillframe._errors import UsageError
from stillframe._jit.callables import unwrap
from stillframe.bench import engines
from stillframe.bench.checking import Verdict, judge, judge_returned, leaves
from stillframe.bench.workloads import Function, Workload

_LEAST_CALLS = 5
_MOST_CALLS = 10_000
_MOST_COLD_CALLS = 30
# Calls that have taken this many times as long as was asked for need not be repeated that often.
_PATIENCE = 4
# Two processes can differ by a third, so a ratio below this is taken from alternating calls.
_NEAR_ONE = 1.5


@dataclass(frozen=True)
class Job:
    workload: Workload
    engine: str
    reference: Path
    """NumPy's job writes its results here, and the others read them."""
    seconds: float
    source: Path | None = None
    numpy_seconds: float | None = None


@dataclass
class Measurement:
    engine: str
    error: str | None = None
    check: Verdict | None = None
    seconds: float | None = None
    """The median of the warm calls."""
    alternating_ratio: float | None = None
    """The median of NumPy's time over this engine's, where the two took turns."""
    compile_seconds: float | None = None
    """What the calls that compiled took beyond the median."""
    peak_bytes: int | None = None
    """The process's largest resident size during the first call."""
    whole_graph: bool | None = None
    hand_backs: int | None = None
    graph_breaks: int | None = None


def _seeded(contender: engines.Contender) -> tuple[Any, ...]:
    random.seed(0)
    np.random.seed(0)
    return tuple(map(contender.convert, contender.make_arguments()))


def _forget_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def _peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _timed(function: Function, arguments: tuple[Any, ...]) -> tuple[float, object]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def _restored(fresh: tuple[Any, ...], written: list[int]) -> tuple[Any, ...]:
    return tuple(
        copy.deepcopy(value) if index in written else value for index, value in enumerate(fresh)
    )


def _warm_up(function: Function, fresh: tuple[Any, ...], written: list[int]) -> list[float]:
    """The times of the later calls that compile. Some code waits to be hot, or meets new types."""
    times: list[float] = []
    while len(times) < _MOST_COLD_CALLS:
        before = stillframe.stats(function).compilations
        seconds = _timed(function, _restored(fresh, written))[0]
        if stillframe.stats(function).compilations == before:
            break
        times.append(seconds)
    return times


def _take_turns(
    functions: list[Function],
    fresh: tuple[Any, ...],
    written: list[int],
    seconds: float,
    least: int,
) -> list[list[float]]:
    """The times of each function's calls."""
    times: list[list[float]] = [[] for _ in functions]
    start = time.perf_counter()
    for calls in range(1, _MOST_CALLS + 1):
        for function, own in zip(functions, times, strict=True):
            own.append(_timed(function, _restored(fresh, written))[0])
        spent = time.perf_counter() - start
        if (calls >= _LEAST_CALLS and spent >= seconds) or (
            calls >= least and spent >= _PATIENCE * seconds
        ):
            break
    return times


def _check(
    job: Job, result: object, arguments: tuple[Any, ...], written: list[int]
) -> Verdict | None:
    if job.engine == engines.NUMPY:
        with job.reference.open("wb") as file:
            pickle.dump(
                (written, list(leaves((result, [arguments[i] for i in written])))), file, protocol=5
            )
        return None
    with job.reference.open("rb") as file:
        indices, wanted = pickle.load(file)
    if job.engine == engines.JAX:
        return judge_returned(wanted, list(leaves(result)))
    if job.engine in engines.OWN and not set(written) <= set(indices):
        return "wrong"
    verdict = judge(wanted, list(leaves((result, [arguments[i] for i in indices]))))
    return "wrong" if verdict == "close" and job.engine == engines.STILLFRAME else verdict


def measure(job: Job) -> Measurement:
    measurement = Measurement(job.engine)
    np.random.seed(0)
    contender = engines.load(job.engine, job.workload, job.source, job.reference.parent)
    function = contender.function
    arguments = _seeded(contender)

    def with_breaks() -> Function:
        measurement.whole_graph = False
        return stillframe.try_ast(contender.function, fastmath=job.engine == engines.FASTMATH)

    _forget_peak()
    try:
        first_seconds, result = _timed(function, arguments)
        measurement.whole_graph = True if job.engine in engines.OWN else None
    except stillframe.CaptureError:
        function = with_breaks()
        first_seconds, result = _timed(function, arguments)
    measurement.peak_bytes = _peak_bytes()

    fresh = _seeded(contender)
    written = [
        index
        for index, (before, after) in enumerate(zip(fresh, arguments, strict=True))
        if judge(list(leaves(before)), list(leaves(after))) != "exact"
    ]
    measurement.check = _check(job, result, arguments, written)
    if measurement.check == "wrong":
        return measurement
    del result, arguments

    cold = [first_seconds]
    if job.engine in engines.OWN:
        # It has come to a break as it ran, for which `to_static` may refuse a later call.
        if measurement.whole_graph and stillframe.stats(function).graph_breaks:
            function = with_breaks()
        cold += _warm_up(function, fresh, written)
    measurement.seconds = statistics.median(
        _take_turns([function], fresh, written, job.seconds, 1)[0]
    )
    if job.engine != engines.NUMPY:
        measurement.compile_seconds = max(sum(cold) - len(cold) * measurement.seconds, 0)
    if job.engine in engines.OWN:
        if job.numpy_seconds is not None and job.numpy_seconds < _NEAR_ONE * measurement.seconds:
            pairs = zip(
                *_take_turns([unwrap(function), function], fresh, written, 2 * job.seconds, 3),
                strict=True,
            )
            measurement.alternating_ratio = statistics.median(plain / own for plain, own in pairs)
        measurement.hand_backs = stillframe.stats(function).hand_backs
        measurement.graph_breaks = stillframe.stats(function).graph_breaks
    return measurement


def main(mailbox: Path) -> None:
    """Replace the pickled job in the file by its measurement."""
    job = pickle.loads(mailbox.read_bytes())
    try:
        measurement = measure(job)
    except (Exception, SystemExit) as error:
        text = str(error).strip().partition("\n")[0]
        reason = text if isinstance(error, UsageError) else f"{type(error).__name__}: {text}"
        measurement = Measurement(job.engine, error=reason)
    mailbox.write_bytes(pickle.dumps(measurement))


ENTRY = "import sys, pathlib, stillframe.bench.worker as w; w.main(pathlib.Path(sys.argv[1]))"
COMMAND = (sys.executable, "-P", "-c", ENTRY)
