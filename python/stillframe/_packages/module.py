"""Implements `load`, and the `Module` that it returns."""

import json
import os
from collections.abc import Mapping
from types import MappingProxyType, ModuleType
from typing import Any

import numpy as np

from stillframe import _devices, _interpreter, _native
from stillframe._errors import PackageError
from stillframe._options import DEVICES, Options, require_switch
from stillframe._packages import archive, graphs
from stillframe._packages.archive import Archive, FilePath
from stillframe._packages.calls import Method, conform_parameters
from stillframe._packages.specs import Entry


def require_compiler(name: str) -> None:
    if _interpreter.why_unsupported:
        raise RuntimeError(f"{name} needs the compiler: {_interpreter.why_unsupported}")


def load_program(package: Archive, signature: Entry) -> object:
    """Verify the signature's graphs, and that they are what the manifest says."""
    functions: dict[str, Any] = {}
    texts = [package.members[member] for member in signature["graphs"]]
    exact = [package.members[signature["with_numpy"]]] if "with_numpy" in signature else []
    program = _native.load_signature(
        [entry["name"] for entry in signature["inputs"]], texts, functions, *exact
    )
    count, parameters = len(signature["inputs"]), package.manifest["parameters"]

    def kind(entry: Entry) -> object:
        return entry["dtype"], graphs.fixed_sizes(entry)

    for graph in map(json.loads, texts + exact):
        arguments, rest = graph["inputs"][:count], graph["inputs"][count:]
        wanted = [*signature["inputs"], *(parameters.get(own.get("parameter")) for own in rest)]
        agrees = None not in wanted and list(map(kind, graph["inputs"])) == list(map(kind, wanted))
        agrees &= all(
            "parameter" not in own and own.get("written", False) <= entry.get("written", False)
            for own, entry in zip(arguments, wanted, strict=False)
        )
        if not agrees or len(graph["outputs"]) != len(signature["outputs"]):
            raise ValueError("a graph does not agree with its manifest")
        functions |= graphs.functions_of(graph)
    return program


def parameter_bytes(array: Any, order: list[int]) -> bytes:
    data: bytes = array.transpose(order).tobytes()
    return data


def _parameter(entry: Entry, data: bytes) -> Any:
    order = entry["order"]
    packed = np.frombuffer(data, entry["dtype"]).reshape([entry["shape"][axis] for axis in order])
    return packed.transpose(np.argsort(order)).copy(order="K")


class Module:
    """A package that `load` has opened.

    Calling the module calls its default signature. Each signature is also a method of the module,
    and an entry in `signatures`.
    """

    __module__ = "stillframe"

    def __init__(self, package: Archive, trust: bool, device: str) -> None:
        manifest = package.manifest
        self._package = package
        self._arguments = trust, device
        programs = {
            name: load_program(package, entry) for name, entry in manifest["signatures"].items()
        }
        assets = {name: package.members[member] for name, member in manifest["assets"].items()}
        self._assets = MappingProxyType(assets)
        self._parameters = {
            name: _parameter(entry, package.members[entry["member"]])
            for name, entry in manifest["parameters"].items()
        }
        for entry in manifest["parameters"].values():
            package.members[entry["member"]] = b""
        self._signatures = {}
        for name, entry in manifest["signatures"].items():
            options = Options(
                False, entry["fastmath"], device=DEVICES.index(device), has_no_fallback=True
            )
            self._signatures[name] = Method(
                name, entry, manifest, programs[name], self._parameters, options
            )
            if is_free(name):
                setattr(self, name, self._signatures[name])
        self._default = self._signatures[manifest["default"]]
        self._processor: Any = None

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._default.compiled(None, *arguments, **keywords)

    def apply(self, parameters: Mapping[str, Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Call the default signature with some parameters replaced, for this call only.

        `parameters` maps names to arrays. Use it to take a gradient with respect to them.
        """
        return self._default.compiled(parameters, *arguments, **keywords)

    def process(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Run the processor's `preprocess`, then the default signature, then `postprocess`.

        The package must have a processor, and must have been loaded with `trust=True`.
        """
        if self._processor is None:
            cause = (
                "runs only if it is loaded with trust=True"
                if self.manifest["processor"]
                else "is missing"
            )
            raise PackageError(f"{self.manifest['name']}: its processor {cause}")
        inputs = self._processor.preprocess(*arguments, **keywords)
        if isinstance(inputs, dict):
            return self._processor.postprocess(self(**inputs))
        return self._processor.postprocess(
            self(*inputs if isinstance(inputs, tuple) else (inputs,))
        )

    def save(self, path: FilePath) -> None:
        """Write the package to `path`, with the present values of its parameters."""
        archive.write(self._current(), path)

    @property
    def manifest(self) -> Mapping[str, Any]:
        """A read-only view of the package's manifest."""
        return MappingProxyType(self._package.manifest)

    @property
    def signatures(self) -> Mapping[str, Method]:
        """The package's functions, by name."""
        return MappingProxyType(self._signatures)

    @property
    def compiled(self) -> Any:
        """The compiled function behind the default signature, whose calls `stats` counts."""
        return self._default.compiled

    @property
    def assets(self) -> Mapping[str, bytes]:
        """The contents of the package's other files, by name."""
        return self._assets

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameter arrays, by name.

        Each may be changed in place, or replaced by an array of the same dtype and shape.
        """
        return self._parameters

    @property
    def trainable_parameters(self) -> dict[str, Any]:
        """A new dict of the parameters that are marked as trainable."""
        return {
            name: self._parameters[name]
            for name, entry in self.manifest["parameters"].items()
            if entry["trainable"]
        }

    def __repr__(self) -> str:
        return f"<stillframe.Module {self.manifest['name']!r} {self.manifest['version']!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, (self._current(), *self._arguments)

    def _current(self) -> Archive:
        specs = self.manifest["parameters"]
        arrays = conform_parameters(self.manifest["name"], specs, self._parameters)
        changed = {
            entry["member"]: parameter_bytes(arrays[name], entry["order"])
            for name, entry in specs.items()
        }
        return Archive(self._package.manifest, self._package.members | changed)


def is_free(name: str) -> bool:
    """Whether a signature of this name can be an attribute of a module."""
    return name.isidentifier() and not name.startswith("_") and not hasattr(Module, name)


def _open(package: Archive, trust: bool, device: str, path: FilePath = "a package") -> Module:
    try:
        module = Module(package, trust, device)
    except ValueError as cause:
        raise PackageError(f"{os.fspath(path)} cannot be loaded: {cause}") from None
    if device == "npu":
        _devices.prepare_npu()
    if trust and (member := package.manifest["processor"]):
        processor = module._processor = ModuleType("processor")
        vars(processor)["assets"] = module.assets
        exec(
            compile(package.members[member], f"{os.fspath(path)}/{member}", "exec"), vars(processor)
        )
    return module


def load(path: FilePath, *, trust: bool = False, device: str = "cpu") -> Module:
    """Load a package that `export` has written, and return it as a callable `Module`.

    The package's graphs are verified, and `PackageError` is raised if it is damaged or invalid. No
    code from the file is run, except for its Python processor if you pass `trust=True`. `device` is
    "cpu" or "npu".
    """
    require_compiler("load")
    require_switch("load", "trust", trust)
    if device not in DEVICES:
        raise ValueError(f"load: device must be {' or '.join(map(repr, DEVICES))}, not {device!r}")
    return _open(archive.read(path), trust, device, path)
