"""`stillframe bench --device npu`. It counts packets, since an emulator's time says nothing."""

import copy
import dataclasses
import importlib
import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import stillframe as sf
from stillframe import _decorators, _devices
from stillframe._errors import UsageError
from stillframe._options import SCALAR_NPU, Options
from stillframe.bench import checking, workloads
from stillframe.bench.npu import EXAMPLES, in_c


@dataclasses.dataclass
class Count:
    """Of a second call, with the examples' weights on the device."""

    check: checking.Verdict
    packets: int
    vector_instructions: int
    launches: int
    bytes_to_device: int
    hand_backs: int
    scalar_packets: int
    c_packets: int | None = None
    """Vectorised by clang. None if it was not run, or was wrong."""
    scalar_c_packets: int | None = None


def _resident(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_resident, value))
    return sf.to_device(value) if isinstance(value, np.ndarray) else value


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
    return list(checking.leaves((function(*arguments), arguments)))


def _measure(function: Callable[..., Any], make: Callable[[], tuple[Any, ...]]) -> Count:
    with sf.disabled():
        want = _outcome(function, make())
    on_npu = sf.try_ast(device="npu")(function)
    on_npu(*make())
    first = sf.stats(on_npu)
    check = checking.judge(want, _outcome(on_npu, make()))
    second = sf.Stats(*np.subtract(sf.stats(on_npu), first).tolist())
    scalar = _decorators.decorate(Options(False, False, device=SCALAR_NPU), function)
    if checking.judge(want, _outcome(scalar, make())) == "wrong":
        check = "wrong"
    return Count(
        check,
        second.device_packets,
        second.device_vector_instructions,
        second.device_launches,
        second.bytes_to_device,
        second.hand_backs,
        sf.stats(scalar).device_packets,
    )


def _measure_example(name: str, compiler: str | None) -> Count:
    example = importlib.import_module(f"{__package__}.{name}")
    data, *weights = given = example.inputs()
    resident = _resident(tuple(weights))
    count = _measure(example.run, lambda: (data, *resident))
    if compiler is not None:
        arrays, want = list(checking.leaves(given)), example.run(*given)
        count.c_packets = in_c.count_packets(compiler, name, arrays, want, vectorises=True)
        count.scalar_c_packets = in_c.count_packets(compiler, name, arrays, want, vectorises=False)
    return count


def _measure_users(name: str, arguments: str | None) -> Count:
    function, make = workloads.named_workloads([name], arguments)[0].load()
    given = make()
    return _measure(function, lambda: copy.deepcopy(given))


def _table(counts: dict[str, Count]) -> str:
    def against(other: int | None, own: int) -> str:
        return f"{other:,} ({other / own:.1f}x)" if other and own else "-"

    rows = [
        (
            "program",
            "check",
            "packets",
            "scalar build",
            "C, vectorised",
            "C, scalar",
            "launches",
            "bytes in",
        )
    ]
    for name, count in counts.items():
        others = count.scalar_packets, count.c_packets, count.scalar_c_packets
        scalar, vectorised, plain = (
            against(None if count.hand_backs else other, count.packets) for other in others
        )
        check = count.check + ", handed back" * (count.hand_backs > 0)
        packets, launches = f"{count.packets:,}", str(count.launches)
        rows.append(
            (
                name,
                check,
                packets,
                scalar,
                vectorised,
                plain,
                launches,
                f"{count.bytes_to_device:,}",
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = "<<" + ">" * (len(widths) - 2)
    lines = ["  ".join(map("{:{}{}}".format, row, aligns, widths)) for row in rows]
    return "\n".join([*lines, "", "These are packets executed under emulation, not cycles."])


def run(names: list[str], arguments: str | None, as_json: bool) -> int:
    """Return 1 if a result is wrong."""
    _devices.prepare_npu()
    names = list(dict.fromkeys(names or EXAMPLES))
    if unknown := [name for name in names if name not in EXAMPLES and ":" not in name]:
        known = ", ".join(EXAMPLES)
        raise UsageError(f"unknown program {unknown[0]!r}; choose from {known} or file.py:function")
    if arguments is not None and not any(":" in name for name in names):
        raise UsageError("--args goes with file.py:function")
    if (compiler := in_c.find_compiler()) is None:
        print("To compare with C: sudo apt-get install clang", file=sys.stderr)
    counts = {
        name: _measure_example(name, compiler)
        if name in EXAMPLES
        else _measure_users(name, arguments)
        for name in names
    }
    print(
        json.dumps({name: vars(count) for name, count in counts.items()}, indent=2)
        if as_json
        else _table(counts)
    )
    return int(any(count.check == "wrong" for count in counts.values()))
