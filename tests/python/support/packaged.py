"""Exports a function, and compares the package and the ONNX model with it."""

import copy
import hashlib
import json
import zipfile

import numpy as np
import pytest

import stillframe as sf
from stillframe._support.trees import leaves
from support import c_library
from support.oracle import Tolerance, assert_same_numbers


def specs_of(arguments, is_open=True):
    def spec(value):
        if type(value) in (bool, int, float):
            return sf.InputSpec((), type(value))
        return sf.InputSpec(
            [None if is_open and size != 1 else size for size in np.shape(value)],
            np.asarray(value).dtype,
        )

    return list(map(spec, arguments))


def assert_alike(want, got, ulps):
    want = [leaf for leaf in leaves(want) if leaf is not None]
    got = [leaf for leaf in leaves(got) if leaf is not None]
    for wanted, given in zip(map(np.asarray, want), map(np.asarray, got), strict=True):
        assert (given.dtype, given.shape) == (wanted.dtype, wanted.shape)
        assert_same_numbers(wanted, given, Tolerance(ulps, of_largest=True), "result")


def _compare(function, other, arguments, ulps, writes=True):
    own, given = copy.deepcopy(arguments), copy.deepcopy(arguments)
    with np.errstate(all="ignore"):
        want = function(*own)
    assert_alike(want, other(*given), ulps)
    if writes:
        assert_alike(own, given, ulps)


def check_package(function, path, *calls, ulps=0, is_open=True, in_c=True):
    """Each call is a tuple of arguments. `ulps` is for the C library. Returns the module."""
    in_c &= c_library.PREFIX is not None
    sf.export(function, path, specs_of(calls[0], is_open), targets=["x86-64-v3"] if in_c else [])
    module = sf.load(path)
    for arguments in calls:
        _compare(function, module, arguments, 0)
        if in_c:
            _compare(function, c_library.Package(path), arguments, ulps)
    return module


def onnx_function(path):
    onnx, runtime = map(pytest.importorskip, ("onnx", "onnxruntime"))
    onnx.checker.check_model(path)
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = runtime.InferenceSession(path, options)
    names = [entry.name for entry in session.get_inputs()]
    return lambda *arguments: session.run(
        None, {name: np.array(own, order="C") for name, own in zip(names, arguments, strict=True)}
    )


def check_onnx(function, path, *calls, ulps=64, static=False):
    pytest.importorskip("onnx")
    sf.export(function, path, specs_of(calls[0], not static), static=static)
    model = onnx_function(path)
    for arguments in calls:
        _compare(function, model, arguments, ulps, writes=False)
    return model


def repack(path, change, listed=True):
    """`change` takes the manifest and the members. With `listed`, the hashes are mended."""
    with zipfile.ZipFile(path) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    text = change(manifest, members)
    if listed:
        manifest["members"] = {
            name: {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
            for name, data in members.items()
        }
    text = text if isinstance(text, bytes) else json.dumps(manifest).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in {"manifest.json": text, **members}.items():
            packed.writestr(name, data)
        packed.comment = hashlib.sha256(text).hexdigest().encode()


def change_graph(path, change):
    def in_archive(manifest, members):
        signature = manifest["signatures"][manifest["default"]]
        del signature["graphs"][1:]
        signature.pop("with_numpy", None)
        graph = json.loads(members[signature["graphs"][0]])
        change(graph)
        members[signature["graphs"][0]] = json.dumps(graph).encode()

    repack(path, in_archive)
