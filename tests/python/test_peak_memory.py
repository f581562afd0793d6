"""Compiled code needs no more memory than NumPy."""

import pytest

from processes import run_python

PROGRAM = """
import sys, numpy as np, stillframe as sf

def narrowing(n):
    a, b, c = np.ones(n), np.ones(n), np.ones(n)
    for _ in range(3):
        keep = a > 0
        keep[0] = False
        a = a[keep]
        b = b[keep]
        c = c[keep]
    return a, b, c

def batched_product(n):
    return np.ones((n // 256, 1, 256)) @ np.ones((256, 256))

def mebibytes(name):
    return int(open("/proc/self/status").read().partition(name)[2].split()[0]) >> 10

def growth(function):
    function(256 * 64)
    open("/proc/self/clear_refs", "w").write("5")
    before = mebibytes("VmRSS:")
    results = function(6_000_000)
    return mebibytes("VmHWM:") - before, results

plain = globals()[sys.argv[1]]
(ours, got), (numpys, want) = growth(compiled := sf.to_static(plain)), growth(plain)
assert np.array_equal(got, want) and sf.stats(compiled).compiled_calls == 2
print(ours - numpys)
"""


@pytest.mark.parametrize("name", ["narrowing", "batched_product"])
def test_peak_is_numpys(name):
    assert int(run_python("-c", PROGRAM, name)) < 12
