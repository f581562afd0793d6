"""Measures one workload under one engine. It runs in a process of its own."""

import copy
import pickle
import random
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

import stillframe
from stillframe import _native
from stillframe.bench.checking import Verdict, judge, leaves
from stillframe.bench.workloads import Function, MakeArguments, NPBenchKernel, UsageError, Workload

NUMPY = "numpy"
STILLFRAME = "stillframe"
NUMBA = "numba"
NUMBA_REWRITE = "numba-rewrite"

_LEAST_CALLS = 5
_MOST_CALLS = 10_000


@dataclass(frozen=True)
class Job:
    workload: Workload
    engine: str
    reference: Path
    """NumPy's job writes its results here, and the others read them."""
    seconds: float
    rewrite: Path | None = None


@dataclass
class Measurement:
    engine: str
    error: str | None = None
    check: Verdict | None = None
    seconds: float | None = None
    """The median of the warm calls."""
    compile_seconds: float | None = None
    """What the first call took beyond that."""
    peak_bytes: int | None = None
    """The process's largest resident size up to the end of the first call."""
    whole_graph: bool | None = None
    hand_backs: int | None = None
    graph_breaks: int | None = None


def _under_numba(function: Function) -> Function:
    """Numba compiles the source unchanged if the functions that it calls are compiled too."""
    import numba

    namespace = function.__globals__
    for name, value in list(namespace.items()):
        plain = _native.unwrap(value)
        if isinstance(plain, FunctionType) and plain.__globals__ is namespace:
            namespace[name] = numba.njit(plain)
    compiled: Function = numba.njit(function)
    return compiled


def _load(job: Job) -> tuple[Function, MakeArguments]:
    if isinstance(job.workload, NPBenchKernel) and job.rewrite is not None:
        return job.workload.load(job.rewrite)
    function, make_arguments = job.workload.load()
    function = _native.unwrap(function)
    if job.engine == STILLFRAME:
        return stillframe.to_static(function), make_arguments
    return _under_numba(function) if job.engine == NUMBA else function, make_arguments


def _seeded(make_arguments: MakeArguments) -> tuple[Any, ...]:
    random.seed(0)
    np.random.seed(0)
    return make_arguments()


def _peak_bytes() -> int:
    """Not from `getrusage`, which also counts what the parent had when it started this process."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _timed(function: Function, arguments: tuple[Any, ...]) -> tuple[float, object]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def _warm_seconds(
    job: Job, function: Function, fresh: tuple[Any, ...], changed: list[bool]
) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + job.seconds
    while len(times) < _LEAST_CALLS or (
        time.perf_counter() < deadline and len(times) < _MOST_CALLS
    ):
        pairs = zip(fresh, changed, strict=True)
        arguments = tuple(copy.deepcopy(value) if restore else value for value, restore in pairs)
        times.append(_timed(function, arguments)[0])
    return statistics.median(times)


def measure(job: Job) -> Measurement:
    measurement = Measurement(job.engine)
    np.random.seed(0)
    function, make_arguments = _load(job)
    arguments = _seeded(make_arguments)
    try:
        first_seconds, result = _timed(function, arguments)
        measurement.whole_graph = True if job.engine == STILLFRAME else None
    except stillframe.CaptureError:
        function = stillframe.try_ast(function)
        first_seconds, result = _timed(function, arguments)
        measurement.whole_graph = False
    measurement.peak_bytes = _peak_bytes()

    fresh = _seeded(make_arguments)
    changed = [
        judge(list(leaves(before)), list(leaves(after))) != "exact"
        for before, after in zip(fresh, arguments, strict=True)
    ]
    written = {index: value for index, value in enumerate(arguments) if changed[index]}
    if job.engine == NUMPY:
        outcome = (list(written), list(leaves((result, list(written.values())))))
        job.reference.write_bytes(pickle.dumps(outcome))
    else:
        indices, wanted = pickle.loads(job.reference.read_bytes())
        measurement.check = judge(wanted, list(leaves((result, [arguments[i] for i in indices]))))
        if job.engine == STILLFRAME and not set(written) <= set(indices):
            measurement.check = "wrong"
        if measurement.check == "wrong":
            return measurement
        del wanted
    del result, arguments, written

    measurement.seconds = _warm_seconds(job, function, fresh, changed)
    if job.engine != NUMPY:
        measurement.compile_seconds = max(first_seconds - measurement.seconds, 0)
    if job.engine == STILLFRAME:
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
