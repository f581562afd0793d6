"""The ways to run a workload: NumPy, Stillframe, and the peers that it is set against."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

import stillframe
from stillframe._jit.callables import unwrap
from stillframe.bench.workloads import Function, MakeArguments, NPBenchKernel, Workload

NUMPY = "numpy"
STILLFRAME = "stillframe"
FASTMATH = "stillframe-fastmath"
NUMBA = "numba"
NUMBA_REWRITE = "numba-rewrite"
JAX = "jax-rewrite"
TORCH = "torch.compile"

OWN = (STILLFRAME, FASTMATH)
BASELINE = (NUMPY, NUMBA, NUMBA_REWRITE, JAX)
"""The best of these, program by program, is what Stillframe has to beat."""
PEERS = {"numba": (NUMBA, NUMBA_REWRITE), "jax": (JAX,), "torch": (TORCH,)}
"""By the module that they need."""


@dataclass
class Contender:
    function: Function
    make_arguments: MakeArguments
    convert: Callable[[Any], Any] = lambda argument: argument
    """What the engine needs done to an argument. It is not timed."""


def sources(engine: str, workload: Workload) -> list[Path | None]:
    """The files that the engine runs, of which the fastest counts. None is the unchanged source."""
    if engine not in (NUMBA_REWRITE, JAX):
        return [None]
    if not isinstance(workload, NPBenchKernel):
        return []
    if engine == JAX:
        return [*workload.rewrites("jax", "jax_lib")]
    # Those in nopython mode, or else in object mode.
    return [
        *(
            workload.rewrites("numba_n", "numba_np", "numba_npr")
            or workload.rewrites("numba_o", "numba_op", "numba_opr")
        )
    ]


def _under_numba(function: Function) -> Function:
    """Numba compiles the source unchanged if the functions that it calls are compiled too."""
    import numba

    namespace = function.__globals__
    for name, value in list(namespace.items()):
        plain = unwrap(value)
        if isinstance(plain, FunctionType) and plain.__globals__ is namespace:
            namespace[name] = numba.njit(plain)
    compiled: Function = numba.njit(function)
    return compiled


def _under_jax(workload: NPBenchKernel, source: Path) -> Contender:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.numpy.zeros(1).block_until_ready()  # Starting its runtime is no part of compiling.
    function, make_arguments = workload.load(source)
    return Contender(
        lambda *arguments: jax.block_until_ready(function(*arguments)),
        make_arguments,
        lambda value: (
            jax.numpy.array(value).block_until_ready() if isinstance(value, np.ndarray) else value
        ),
    )


def _under_torch(function: Function, cache: Path) -> Function:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    import torch

    compiled: Function = torch.compile(function)
    return compiled


def load(engine: str, workload: Workload, source: Path | None, scratch: Path) -> Contender:
    if isinstance(workload, NPBenchKernel) and source is not None:
        return _under_jax(workload, source) if engine == JAX else Contender(*workload.load(source))
    function, make_arguments = workload.load()
    function = unwrap(function)
    if engine in OWN:
        function = stillframe.to_static(function, fastmath=engine == FASTMATH)
    elif engine == NUMBA:
        function = _under_numba(function)
    elif engine == TORCH:
        function = _under_torch(function, scratch / "torch")
    return Contender(function, make_arguments)
