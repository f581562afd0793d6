"""Arrays at the edges of what memory allows."""

import ctypes
import mmap

import numpy as np
import pytest

import stillframe as sf
from support.oracle import assert_same, check, noise
from support.processes import run_python


def fenced(array, at_end):
    """A copy that begins or ends at a page that cannot be touched."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    for offset in 0, size + mmap.PAGESIZE:
        address = ctypes.c_void_p(pages.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (size - array.nbytes if at_end else 0)
    copy = pages[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def many_kernels(a, m):
    a[1:] = a[::-1][1:] + a[:-1]
    m[:, ::2] = m[::-1, ::2] * 2
    for i in range(len(a)):
        if a[i] > 3:
            a[i] = a[i] - 1
    for j in range(m.shape[1] - 1, -1, -1):
        for i in range(1, len(m)):
            m[i, j] = m[i, j] + m[i - 1, j]
    return a.max(), m.sum(axis=0), m.min(axis=1), np.roll(a, 1) + 1, a[a > 50], m.T + 1


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@np.errstate(over="ignore")
@pytest.mark.sampled(4)
def test_nothing_is_touched_past_either_end(dtype):
    f = sf.to_static(many_kernels)
    for length in *range(2, 70), 1027:
        for at_end in False, True:
            arrays = [noise(shape, int).astype(dtype) for shape in (length, (3, length))]
            guarded = [fenced(array, at_end) for array in arrays]
            assert_same(many_kernels(*arrays), f(*guarded))
            assert all(map(np.array_equal, arrays, guarded))
    assert sf.stats(f).compiled_calls == sf.stats(f).calls


def stencil(out, a):
    out[1:] = a[1:] * 2 - a[:-1]
    for i in range(len(a)):
        out[i] += a[i]
    return a.max()


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    copy[:] = array
    return copy


def test_unaligned_read_only_and_broadcast():
    check(stencil, make=lambda: (unaligned(noise(999)), unaligned(noise(999, seed=1))))
    check(stencil, make=lambda: (noise(999), np.frombuffer(noise(999).tobytes())))
    check(stencil, make=lambda: (noise(999), np.broadcast_to(2.5, 999)))


def test_mapped_file(tmp_path):
    mapped = np.memmap(tmp_path / "data", float, "w+", shape=999)
    want, f = np.zeros(999), sf.to_static(stencil)
    assert f(np.asarray(mapped), noise(999)) == stencil(want, noise(999))
    mapped.flush()
    assert np.array_equal(np.fromfile(tmp_path / "data"), want)
    assert sf.stats(f).compiled_calls == 1


def test_more_than_two_billion_elements():
    def f(a):
        a[-5:] += 3
        for i in range(len(a) - 20, len(a)):
            a[i] += 1
        return a.sum(), np.count_nonzero(a[::-1] > 1), a.reshape(2, -1).max(axis=1)

    decorated = sf.to_static(f)
    # Pages that are only read take no memory.
    total, count, largest = decorated(np.zeros(2**31 + 1000, np.uint8))
    assert (total, count, list(largest), sf.stats(decorated).compiled_calls) == (35, 5, [0, 4], 1)


def test_failed_allocation_is_a_memory_error():
    program = """
import resource, numpy as np, stillframe as sf
@sf.to_static
def f(a, n):
    a[0] = 1
    big = np.arange(n) * a[0]
    a[1] = 2
    return big
f(np.zeros(2), 9)
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (1 << 36),) * 2)
a = np.zeros(2)
try:
    f(a, 1 << 34)
except MemoryError:
    print(a, sf.stats(f).hand_backs)
"""
    assert run_python("-c", program) == "[1. 0.] 1"
