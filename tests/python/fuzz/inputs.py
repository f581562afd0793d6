"""Random arguments: every dtype and layout, empty axes, arrays that overlap, and objects."""

import functools
import random
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from support.protected_memory import protected_arguments

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]
COMPLEX = ["complex64", "complex128", "complex128"]
BODIES = ["Plain", "Slotted", "Record", "SlottedRecord", "Watched"]

_EXTENTS = [0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 7, 8, 9, 17, 33, 70, 150]
# NumPy reuses temporaries from 256 KiB, which is 16,384 to 65,536 of their elements.
_LARGE_SHAPES = [
    (17_000,),
    (33_000,),
    (66_000,),
    (130, 130),
    (190, 180),
    (260, 260),
    (11_000, 3),
    (4, 9000),
    (20, 30, 57),
]
_SHARE_OF_LARGE = 0.12
_SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e30, 1e-30]


def _contents(seed, count, dtype):
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return rng.random(count) < 0.5
    if dtype in COMPLEX:
        return _contents(seed, 2 * count, "float64").view("complex128").astype(dtype)
    if dtype in FLOATS:
        values, special = rng.uniform(-4, 4, count).astype(dtype), _SPECIAL
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(max(limits.min, -9), 10, count).astype(dtype)
        special = [limits.min, limits.max]
    if seed % 4 == 0 and count:
        values[rng.integers(0, count, 3)] = rng.choice(np.array(special, dtype), 3)
    return values


_remembered_contents = functools.lru_cache(8)(_contents)


@dataclass
class ArraySpec:
    """A view of a block of memory. Specs with one seed and dtype share their block."""

    seed: int
    dtype: str
    shape: tuple
    order: list
    steps: list
    offset: int

    def make(self, blocks):
        stored = [self.shape[axis] * abs(self.steps[axis]) for axis in self.order]
        count = int(np.prod(stored))
        key = (self.seed, self.dtype)
        if key not in blocks or blocks[key].size < count + self.offset:
            blocks[key] = _remembered_contents(self.seed, count + 8, self.dtype).copy()
        array = blocks[key][self.offset : self.offset + count].reshape(stored)
        array = array.transpose(np.argsort(self.order))
        return array[(*(slice(None, None, step) for step in self.steps), ...)]


def _containers(rng, values):
    """Lists, dicts and a set, which hold the other arguments and may be one another."""
    kinds = [
        lambda: rng.randint(-5, 9),
        lambda: rng.uniform(-3, 3),
        lambda: values[rng.choice("abc")],
        lambda: values[rng.choice(["s", "first", "second"])],
        lambda: (rng.randint(0, 3), values[rng.choice("ax")]),
    ]

    def contents():
        chosen = rng.choice([kinds[:1], kinds[:1], kinds[1:2], kinds[1:2], kinds[2:3], kinds])
        return [rng.choice(chosen)() for _ in range(rng.choice([0, 1, 2, 3, 3, 4, 9]))]

    items = contents()
    keys = rng.choice([["p", "q", "r", "u"], [2, 0, 3, 1]])
    return {
        "items": items,
        "others": items if rng.random() < 0.3 else contents(),
        "table": dict(zip(keys, contents(), strict=False)),
        "seen": {rng.randint(-2, 9) for _ in range(rng.randint(0, 4))},
    }


def _objects(rng, library, values):
    """Instances of every kind of class, some of them reached by more than one way."""

    def body(value, array):
        return getattr(library, rng.choice(BODIES))(value, values[array])

    first = body(1.5, "c")
    second = first if values["first"] is values["second"] else body(2, "b")
    crowd = [first, second, body(0.25, "a"), body(-1.0, "c")]
    return {
        "first": first,
        "second": second,
        "bodies": rng.choices(crowd, k=rng.randint(1, 4)),
        "pair": library.Pair(rng.randint(0, 3), values[rng.choice("ax")]),
    }


def random_arguments(rng: random.Random, families, is_plain=False):
    """Return a function of a library that makes equal arguments each time, by name.

    With `is_plain`, the arrays are small and real.
    """
    shape = [rng.choice(_EXTENTS) for _ in range(rng.choice([1, 1, 2, 2, 2, 3, 4]))]
    while np.prod([n or 1 for n in shape]) > 2000:
        shape[shape.index(max(shape))] //= 2
    if rng.random() < _SHARE_OF_LARGE and not is_plain:
        shape = list(rng.choice(_LARGE_SHAPES))
    dtypes = DTYPES + FLOATS * 5 + COMPLEX * (0 if is_plain else rng.choice([0] * 7 + [1, 9]))
    specs = {}
    for name in "abc":
        own = tuple(shape)
        if name != "a" and rng.random() < 0.25:
            own = tuple(rng.choice([n, n, 1]) for n in shape[rng.randint(0, len(shape)) :])
        order = list(range(len(own)))
        if rng.random() < 0.3:
            rng.shuffle(order)
        steps = [rng.choice([1, 2, -1, -2]) if rng.random() < 0.15 else 1 for _ in own]
        seed, dtype = rng.randrange(10**6), rng.choice(dtypes)
        if specs and rng.random() < 0.25:
            seed, dtype = specs["a"].seed, specs["a"].dtype
        specs[name] = ArraySpec(seed, dtype, own, order, steps, rng.randint(0, 3))
    scalars = {
        "n": rng.randint(0, 5),
        "x": rng.choice([rng.uniform(-3, 3), rng.uniform(0, 1), 0.0]),
        "s": _contents(rng.randrange(10**6), 1, rng.choice(DTYPES))[0],
    }

    is_one_object = rng.random() < 0.3
    heap_seed = rng.random()

    def make(library):
        blocks = {}
        arrays = {name: spec.make(blocks) for name, spec in specs.items()}
        first = SimpleNamespace(value=1.5, array=arrays["c"])
        second = first if is_one_object else SimpleNamespace(value=2, array=arrays["b"])
        values = arrays | scalars | {"first": first, "second": second}
        heap_rng = random.Random(heap_seed)
        if "objects" in families:
            values |= _objects(heap_rng, library, values)
        if "containers" in families:
            values |= _containers(heap_rng, values)
        if "masked writes" in families:
            values |= protected_arguments(heap_rng)
        return values

    return make
