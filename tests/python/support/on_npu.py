"""Compares a function on the NPU with the same function undecorated."""

import numpy as np

import stillframe as sf
from support.oracle import compare

on_npu = sf.try_ast(device="npu")


def check_on_npu(function, *arguments, **options):
    """The call behaves as it does undecorated, and is one launch. Returns the stats."""
    stats = compare(function, *arguments, decorator=sf.to_static(device="npu"), **options)
    assert (stats.compiled_calls, stats.hand_backs, stats.device_launches) == (1, 0, 1)
    return stats


def placement(function, *arguments):
    """What `preview` says of where its kernels and loops run."""
    marks = (
        line.partition("-> ")[2] for line in sf.preview(on_npu(function), *arguments).splitlines()
    )
    return {mark for mark in marks if "NPU" in mark or "CPU" in mark}


def integers(shape, dtype, seed=0):
    """Of the whole range, with both of its ends."""
    limits = np.iinfo(dtype)
    numbers = np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, True)
    numbers.flat[seed % 3 :: 11] = limits.min
    numbers.flat[5::13] = limits.max
    return numbers
