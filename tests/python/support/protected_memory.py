"""Arrays with pages that cannot be written, so that a stray store ends the process."""

import ctypes
import mmap

import numpy as np

_mprotect = ctypes.CDLL(None).mprotect


def partly_writeable(values, before, inside):
    """Copy a contiguous array so that only `inside` pages, after the first `before` items, can be
    written. Return the copy and the mask of its writeable elements.
    """
    lead = -before * values.itemsize % mmap.PAGESIZE
    size = (lead + values.nbytes) // mmap.PAGESIZE * mmap.PAGESIZE + mmap.PAGESIZE
    block = np.frombuffer(mmap.mmap(-1, size), np.uint8)
    copy = block[lead : lead + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    begin = lead + before * values.itemsize
    end = min(begin + inside * mmap.PAGESIZE, size)
    for start, stop in (0, begin), (end, size):
        address = ctypes.c_void_p(block.ctypes.data + start)
        assert _mprotect(address, ctypes.c_size_t(stop - start), mmap.PROT_READ) == 0
    allowed = np.zeros(values.size, bool)
    allowed[before : before + (end - begin) // values.itemsize] = True
    return copy, allowed.reshape(values.shape)


def protected_arguments(rng):
    """Such an array and its mask, as arguments of a random program."""
    dtype = np.dtype(rng.choice(["int8", "uint16", "int32", "int64", "float32", "float64"]))
    columns = rng.choice([1, 2, 3, 7, 33])
    before = rng.randint(1, 40)
    rows = (before + mmap.PAGESIZE // dtype.itemsize + 40) // columns + 1
    values = (np.arange(rows * columns) % 11).astype(dtype).reshape(rows, columns)
    pages, allowed = partly_writeable(values.ravel() if columns == 1 else values, before, 1)
    return {"_pages": pages, "_allowed": allowed}
