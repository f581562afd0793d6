"""Draws the variables of a case. A variable's name says what it is.

a      an array of rank 0 to 4        c      one of the same shape and dtype
b      one that broadcasts with `a`   mask   booleans of the shape of `a`
ax     an axis of `a`                 i, j   indices into the first and last axis of `a`
v, w   vectors of one length          u      a shorter vector, sorted
m, p   matrices that multiply         s      a stack of square matrices
x      a Python number                n, k   small ints, `k` of either sign
dtype  any dtype
"""

import numpy as np
from hypothesis import strategies as st

NAMES = (
    "a",
    "b",
    "c",
    "mask",
    "ax",
    "i",
    "j",
    "v",
    "w",
    "u",
    "m",
    "p",
    "s",
    "x",
    "n",
    "k",
    "dtype",
)
DTYPES = [np.dtype(code) for code in "dddffllD?bhiBHILeF"]
LAYOUTS = ["C", "C", "F", "permuted", "stepped", "reversed", "inner"]
EXTENTS = st.sampled_from([3, 2, 4, 5, 3, 1, 9, 17, 0])


def values(rng, shape, dtype, special):
    """Half of the floats are quarters, for the sake of ties. The others show every rounding."""
    if dtype.kind == "c":
        numbers = np.empty(shape, dtype)
        numbers.real = values(rng, shape, np.dtype("d"), special)
        numbers.imag = values(rng, shape, np.dtype("d"), special)
        return numbers
    numbers = np.asarray(rng.integers(0 if dtype.kind in "ub" else -8, 9, shape))
    if dtype.kind != "f":
        return np.asarray(numbers % 2 if dtype.kind == "b" else numbers).astype(dtype)
    rare = rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.0], shape)
    usual = np.where(rng.random(shape) < 0.5, numbers / 4, rng.uniform(-2, 2, shape))
    return np.where(rng.random(shape) < 0.25 * special, rare, usual).astype(dtype)


def laid_out(array, layout, rng):
    if layout == "C" or array.ndim == 0:
        return array.copy()
    if layout in ("F", "permuted"):
        order = rng.permutation(array.ndim) if layout == "permuted" else range(array.ndim)[::-1]
        return array.transpose(order).copy().transpose(np.argsort(order))
    step = {
        "stepped": slice(None, None, 2),
        "reversed": slice(None, None, -1),
        "inner": slice(1, -1),
    }
    larger = {"stepped": lambda n: 2 * n, "reversed": lambda n: n, "inner": lambda n: n + 2}
    view = np.zeros([larger[layout](n) for n in array.shape], array.dtype)
    view = view[(step[layout],) * array.ndim]
    view[...] = array
    return view


@st.composite
def variables(draw, names, kinds, least_rank):
    """Return a function that makes the named variables afresh."""
    dtypes = st.sampled_from([dtype for dtype in DTYPES if dtype.kind in kinds])
    dtype = draw(dtypes)
    other = draw(st.just(dtype) | dtypes)
    least_rank = max(least_rank, int(not {"ax", "i", "j"}.isdisjoint(names)))
    rank = draw(st.sampled_from([rank for rank in (2, 1, 3, 4, 0) if rank >= least_rank]))
    shape = [draw(EXTENTS) for _ in range(rank)]
    length, rows, inner = draw(st.sampled_from([7, 3, 20, 150, 1, 0])), draw(EXTENTS), draw(EXTENTS)
    index_shape = [draw(EXTENTS) for _ in range(draw(st.integers(1, 2)))]
    arrays = {
        "a": (shape, dtype),
        "b": (
            [draw(st.sampled_from([n, n, 1])) for n in shape[draw(st.integers(0, rank)) :]],
            other,
        ),
        "c": (shape, dtype),
        "mask": (shape, np.dtype(bool)),
        "v": ([length], dtype),
        "w": ([length], other),
        "u": ([min(length, rows)], other),
        "m": ([rows, inner], dtype),
        "p": ([inner, draw(EXTENTS)], other),
        "s": ([*shape[:-2], inner, inner], dtype),
    }
    layouts = {name: draw(st.sampled_from(LAYOUTS)) for name in names}
    plain = {
        "ax": draw(st.integers(-rank, max(rank - 1, 0))),
        "x": draw(st.sampled_from([2, 0.5, 3, -1.25, 0, 1.0])),
        "n": draw(st.sampled_from([3, 2, 5, 1, 0])),
        "k": draw(st.sampled_from([1, -1, 0, 2, -3])),
        "dtype": draw(st.sampled_from(DTYPES)),
    }
    seed, special, wraps = draw(st.integers(0, 999)), draw(st.booleans()), draw(st.booleans())

    def variable(name, rng):
        if name in plain:
            return plain[name]
        if name in ("i", "j"):
            extent = shape[0 if name == "i" else -1]
            array = rng.integers(-extent * wraps, max(extent, 1), index_shape)
        else:
            array = values(rng, *arrays[name], special and name != "s")
        if name == "s":
            array = array @ array.conj().swapaxes(-1, -2) + np.eye(inner, dtype=dtype)
        return laid_out(np.sort(array) if name == "u" else array, layouts[name], rng)

    def make():
        rng = np.random.default_rng(seed)
        return tuple(variable(name, rng) for name in names)

    return make
