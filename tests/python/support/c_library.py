"""The installed C library, through ctypes."""

import ctypes
import functools
import os
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_int64, c_size_t, c_uint8, c_void_p
from pathlib import Path

import numpy as np
import pytest

PREFIX = os.environ.get("RUNTIME_PREFIX")
needs_library = pytest.mark.skipif(PREFIX is None, reason="RUNTIME_PREFIX names no C library")
BAD_ARGUMENT, BAD_PACKAGE, UNSUPPORTED, FAILED = range(1, 5)
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int * 2),
        ("ndim", c_int),
        ("dtype", c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_size_t),
    )


class Managed(Structure):
    _fields_ = (
        ("tensor", Tensor),
        ("context", c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, c_void_p)),
    )


class Signature(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("input_count", c_size_t),
        ("inputs", c_void_p),
        ("output_count", c_size_t),
        ("outputs", c_void_p),
    )


class Failure(Exception):
    """Its arguments are the status and the message."""


def library_path():
    return next(Path(PREFIX).glob("lib*/**/libstillframe_runtime.so"))


@functools.cache
def library():
    loaded = ctypes.CDLL(library_path())
    loaded.sf_last_error.restype = loaded.sf_package_target.restype = c_char_p
    return loaded


def _check(status):
    if status:
        raise Failure(status, library().sf_last_error().decode(errors="replace"))


def _tensor(array):
    sizes = c_int64 * array.ndim
    dtype = _CODES[array.dtype.kind], 8 * array.itemsize, 1, 0
    return Tensor(
        array.ctypes.data,
        (1, 0),
        array.ndim,
        dtype,
        sizes(*array.shape),
        sizes(*(stride // array.itemsize for stride in array.strides)),
    )


def _take(managed):
    tensor = managed.contents.tensor
    kind = {code: kind for kind, code in _CODES.items()}[tensor.dtype[0]]
    array = np.empty(tensor.shape[: tensor.ndim], f"{kind}{tensor.dtype[1] // 8}")
    ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    managed.contents.deleter(managed)
    return array


class Package:
    def __init__(self, path, target=None):
        self.handle = c_void_p()
        _check(
            library().sf_package_open(
                os.fsencode(path), target and target.encode(), byref(self.handle)
            )
        )
        self.target = library().sf_package_target(self.handle).decode()

    def __del__(self):
        library().sf_package_close(self.handle)

    def __call__(self, *arguments, signature=None):
        name, facts = signature and signature.encode(), Signature()
        _check(library().sf_package_signature(self.handle, name, byref(facts)))
        arrays = list(map(np.asarray, arguments))
        tensors = list(map(_tensor, arrays))
        outputs = (POINTER(Managed) * facts.output_count)()
        _check(
            library().sf_package_run(
                self.handle,
                name,
                (Tensor * len(arrays))(*tensors),
                c_size_t(len(arrays)),
                outputs,
                c_size_t(len(outputs)),
            )
        )
        return list(map(_take, outputs))
