"""Converts a checkpoint's state to and from arrays and JSON, as docs/training.md describes."""

import dataclasses
import functools
import json
import random
import sys
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from stillframe._support import trees
from stillframe._support.dtypes import is_user_defined
from stillframe._training import checkpoint_dtypes

VERSION = 1
MANIFEST = "stillframe_checkpoint"
_DEEPEST = 64
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def _is_record(kind: object) -> bool:
    is_named_tuple = isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")
    return is_named_tuple or (isinstance(kind, type) and dataclasses.is_dataclass(kind))


def _find_class(module: str, name: str) -> Any:
    """Look up a named tuple or a dataclass among the loaded modules. Nothing is imported."""
    found = functools.reduce(
        lambda owner, part: getattr(owner, "__dict__", {}).get(part),
        name.split("."),
        sys.modules.get(module),
    )
    return found if _is_record(found) else None


def _encode_array(value: Any, arrays: dict[str, Any], place: str) -> Any:
    name = f"array_{len(arrays)}"
    if not is_user_defined(value.dtype):
        arrays[name] = value
        return name
    try:
        description = checkpoint_dtypes.describe(value.dtype)
    except TypeError as cause:
        raise TypeError(f"a checkpoint cannot hold {place}, since {cause}") from None
    arrays[name] = np.asarray(value).view(f"V{value.dtype.itemsize}")
    return [name, description]


def _decode_array(content: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(content, str):
        return arrays[content]
    name, description = content
    return arrays[name].view(checkpoint_dtypes.rebuild(description))


def _encode(value: Any, arrays: dict[str, Any], place: str, depth: int) -> Any:
    def inner(item: Any, step: str = "") -> Any:
        return _encode(item, arrays, place + step, depth + 1)

    kind = type(value)
    if depth > _DEEPEST:
        raise ValueError(
            f"a checkpoint's state holds itself, or is nested more than {_DEEPEST} deep"
        )
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is complex:
        return {"complex": [value.real, value.imag]}
    if (
        kind in (np.ndarray, np.memmap) or isinstance(value, np.generic)
    ) and not value.dtype.hasobject:
        form = "array" if isinstance(value, np.ndarray) else "scalar"
        return {form: _encode_array(value, arrays, place)}
    if kind is np.random.Generator and type(value.bit_generator).__name__ in _BIT_GENERATORS:
        seeds = getattr(value.bit_generator.seed_seq, "state", {})
        return {"Generator": inner((value.bit_generator.state, seeds))}
    if kind is np.random.RandomState:
        return {"RandomState": inner(value.get_state(legacy=False))}
    if kind is random.Random:
        return {"Random": inner(value.getstate())}
    if kind in (tuple, list):
        return {kind.__name__: [inner(item, f"[{index}]") for index, item in enumerate(value)]}
    if kind is dict:
        return {"dict": [[inner(key), inner(item, f"[{key!r}]")] for key, item in value.items()]}
    if _is_record(kind) and _find_class(kind.__module__, kind.__qualname__) is kind:
        return {"record": [kind.__module__, kind.__qualname__, inner(trees.parts(value))]}
    hint = ", since its class is local" if _is_record(kind) else ""
    raise TypeError(f"a checkpoint cannot hold {place}, of type {kind.__qualname__}{hint}")


def encode(state: object) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    node = _encode(state, arrays, "state", 0)
    manifest = {"version": VERSION, "saved": time.time_ns(), "state": node}
    return {MANIFEST: np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays}


def _bit_generator(state: dict[str, Any], seeds: dict[str, Any]) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError(f"the generator {state['bit_generator']!r} is unknown")
    generator = getattr(np.random, state["bit_generator"])(np.random.SeedSequence(**seeds))
    generator.state = state
    return generator


def _record(module: str, name: str, items: dict[Any, Any]) -> Any:
    if (kind := _find_class(module, name)) is None:
        raise ValueError(f"it holds a {module}.{name}, which must be defined first")
    fields = (
        range(len(kind._fields))
        if issubclass(kind, tuple)
        else [field.name for field in dataclasses.fields(kind)]
    )
    if not set(fields) <= set(items) or (issubclass(kind, tuple) and len(fields) != len(items)):
        raise ValueError(f"its {module}.{name} has other fields than the class has now")
    return trees.build(kind, items)


def _decode(node: Any, arrays: Mapping[str, Any]) -> Any:
    if not isinstance(node, dict):
        return node
    inner = functools.partial(_decode, arrays=arrays)
    [(form, content)] = node.items()
    match form:
        case "complex":
            return complex(*content)
        case "array":
            return _decode_array(content, arrays)
        case "scalar":
            return _decode_array(content, arrays)[()]
        case "tuple":
            return tuple(map(inner, content))
        case "list":
            return list(map(inner, content))
        case "dict":
            return {inner(key): inner(item) for key, item in content}
        case "record":
            return _record(content[0], content[1], inner(content[2]))
        case "Generator":
            return np.random.Generator(_bit_generator(*inner(content)))
        case "RandomState":
            state = inner(content)
            legacy = np.random.RandomState(_bit_generator(state, {}))
            legacy.set_state(state)
            return legacy
        case "Random":
            plain = random.Random()
            plain.setstate(inner(content))
            return plain
    raise ValueError(f"it holds an unknown {form!r}")


def time_of_save(arrays: Mapping[str, Any]) -> int:
    """Return when the file was saved, in nanoseconds, or raise `KeyError` if it does not say."""
    return int(json.loads(arrays[MANIFEST].tobytes())["saved"])


def decode(arrays: Mapping[str, Any]) -> Any:
    if MANIFEST not in arrays:
        raise ValueError("it was not written by checkpoint.save")
    manifest = json.loads(arrays[MANIFEST].tobytes())
    if manifest["version"] != VERSION:
        raise ValueError(
            f"it has format {manifest['version']}, and this release reads only {VERSION}"
        )
    return _decode(manifest["state"], arrays)
