"""What can be timed: the programs that are shipped, a user's function, and NPBench's kernels."""

import ast
import importlib.machinery
import importlib.util
import inspect
import json
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stillframe._cli.import_file import import_file
from stillframe._errors import UsageError
from stillframe.bench import fields, programs

Function = Callable[..., Any]
MakeArguments = Callable[[], tuple[Any, ...]]


FIELDS = [module.name for module in pkgutil.iter_modules(fields.__path__)]
SHIPPED = [*programs.PROGRAMS, *FIELDS]


@dataclass(frozen=True)
class Shipped:
    name: str

    def load(self) -> tuple[Function, MakeArguments]:
        if self.name not in FIELDS:
            return programs.PROGRAMS[self.name]
        module = importlib.import_module(f"{fields.__name__}.{self.name}")
        return module.run, module.inputs


@dataclass(frozen=True)
class UserFunction:
    name: str
    file: Path
    function: str
    arguments: str | None

    def load(self) -> tuple[Function, MakeArguments]:
        module = import_file(self.file)
        function = getattr(module, self.function, None)
        if not callable(function):
            raise UsageError(f"{self.file} has no function {self.function!r}")

        def make_arguments() -> tuple[Any, ...]:
            namespace = {"np": sys.modules["numpy"], **vars(module)}
            arguments = tuple(eval(f"[{self.arguments or ''}]", namespace))
            try:
                inspect.signature(function).bind(*arguments)
            except TypeError as mismatch:
                example = '--args "np.ones(1000), 0.5"'
                raise UsageError(f"{mismatch}; give its arguments as in {example}") from None
            return arguments

        return function, make_arguments


@dataclass(frozen=True)
class NPBenchKernel:
    name: str
    checkout: Path
    preset: str
    info: dict[str, Any] = field(compare=False)

    def _file(self, suffix: str) -> Path:
        folder: Path = self.checkout / "npbench" / "benchmarks" / self.info["relative_path"]
        return folder / f"{self.info['module_name']}{suffix}.py"

    def load(self, source: Path | None = None) -> tuple[Function, MakeArguments]:
        def make_arguments() -> tuple[Any, ...]:
            values = dict(self.info["parameters"][self.preset])
            if setup := self.info.get("init"):
                initialize = getattr(import_file(self._file("")), setup["func_name"])
                made = initialize(*(values[name] for name in setup["input_args"]))
                names = setup["output_args"]
                values.update(zip(names, made if len(names) > 1 else [made], strict=False))
            return tuple(values[name] for name in self.info["input_args"])

        module = import_file(source or self._file("_numpy"))
        return getattr(module, self.info["func_name"]), make_arguments

    def rewrites(self, *suffixes: str) -> list[Path]:
        """Those of the suite's own versions that are there."""
        files = [self._file(f"_{suffix}") for suffix in suffixes]
        return [file for file in files if file.exists()]


Workload = Shipped | UserFunction | NPBenchKernel


def _choose(names: list[str], known: list[str]) -> list[str]:
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"unknown program {unknown[0]!r}; choose from {', '.join(known)}")
    return names or known


def npbench_kernels(checkout: Path, preset: str, names: list[str]) -> list[Workload]:
    files = {file.stem: file for file in sorted((checkout / "bench_info").glob("*.json"))}
    if not files:
        raise UsageError(f"{checkout} is no checkout of spcl/npbench: it has no bench_info/*.json")
    kernels: list[Workload] = []
    for name in _choose(names, list(files)):
        try:
            info = json.loads(files[name].read_bytes())["benchmark"]
        except (ValueError, KeyError) as error:
            raise UsageError(f"{files[name]} does not describe a benchmark: {error}") from None
        kernels.append(NPBenchKernel(name, checkout.resolve(), preset, info))
    return kernels


def named_workloads(names: list[str], arguments: str | None) -> list[Workload]:
    """Each name is that of a shipped program, or `file.py:function`."""
    if arguments is not None and not any(":" in name for name in names):
        raise UsageError("--args goes with file.py:function")
    try:
        ast.parse((arguments or "").strip())
    except SyntaxError as error:
        raise UsageError(f"--args is not a list of Python expressions: {error.msg}") from None
    workloads: list[Workload] = []
    for name in dict.fromkeys(names or SHIPPED):
        file, colon, function = name.rpartition(":")
        if name.endswith(".py"):
            raise UsageError(f"name a function too, as in {name}:function")
        if not colon:
            workloads.append(Shipped(*_choose([name], SHIPPED)))
        elif Path(file).is_file():
            workloads.append(UserFunction(name, Path(file).resolve(), function, arguments))
        else:
            raise UsageError(f"there is no file {file}")
    return workloads
