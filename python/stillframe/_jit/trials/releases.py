"""Checks that a function still behaves as expected, in a NumPy newer than any we have tested.

`recorded.json` has edge cases for each native function, and a digest of what the newest tested
release makes of them. A function that now gives something else becomes a library call.
"""

import functools
import hashlib
import importlib.resources
import json
import operator
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from stillframe._jit.trials.builds import scattered

# The dtypes of the first and the other operands, the shape of `a`, the Python number `x`, the
# length of the vectors, and whether there are infinities, NaNs and negative zeros.
_SETTINGS = (
    ("f8", "f8", (5, 3, 4), 0.3, 150, False),
    ("f8", "i2", (4, 150), 2, 70, False),
    ("f8", "f4", (3, 4), 0.5, 7, True),
    ("f4", "f4", (4, 1), -1, 7, False),
    ("f4", "f8", (), float("inf"), 1, True),
    ("f8", "f8", (0, 3), 0, 0, False),
    ("i8", "u1", (3, 4), 3, 7, False),
    ("u1", "i1", (6,), 300, 7, False),
    ("?", "?", (3, 4), True, 7, False),
    ("c16", "f4", (3, 4), 0.3, 7, False),
    ("f8", "f4", (130, 143), 0.3, 20_000, False),
    ("f2", "f2", (2, 9000), 0.3, 9000, False),
)
# The last settings are longer than NumPy's buffer. They are for sums, and an outer product of them
# would be huge.
_LARGE_SETTINGS = 2
_SUMS = re.compile(
    r"np\.(nan)?(sum|mean|var|std|average)\(|\.(sum|mean|var|std|reduce|reduceat)\(|einsum\('(i,i|ij,ij)'"
)
# The last bits and the warnings of these depend on the processor. Compiled code gets them from
# NumPy's own loops or from BLAS.
_BY_PROCESSOR = re.compile(
    r"exp|log(?!ical)|sin|cos|tan|pow|\*\*|hypot|cbrt|angle|"
    r"@|dot|inner|matmul|cov|linalg|fft|convolve|correlate|max|min|ptp|\dj"
)


def _array(shape: tuple[int, ...], dtype: str, is_special: bool, shift: int) -> Any:
    numbers = np.roll(scattered(2, *shape), shift)
    if is_special:
        numbers.flat[shift::3] = np.resize([np.nan, -0.0, np.inf, 0.0, -np.inf], numbers.size)
    if dtype == "c16":
        return np.asarray(numbers[0] + 1j * numbers[1])
    kind = np.dtype(dtype).kind
    whole = np.floor(4 * numbers[0]) if kind in "iu" else numbers[0]
    return np.asarray(whole > 0 if kind == "b" else abs(whole) if kind == "u" else whole).astype(
        dtype
    )


@functools.cache
def _variables(number: int) -> dict[str, Any]:
    """Return one setting's variables, as tests/python/operations/arguments.py defines them."""
    first, other, shape, x, length, is_special = _SETTINGS[number]
    return {
        "a": _array(shape, first, is_special, 0),
        "b": _array(shape[-1:], other, is_special, 1),
        "c": _array(shape[::-1], first, is_special, 2).T,
        "mask": _array(shape, "?", False, 3),
        "i": np.array([0, -1, 1, 1]),
        "j": np.array([0, -1, 0, 0]),
        "v": _array((length,), first, is_special, 4),
        "w": _array((length,), other, is_special, 5),
        "u": np.sort(_array((min(length, 4),), other, False, 6)),
        "m": _array((3, 4), first, is_special, 7),
        "p": _array((4, 2), other, False, 8),
        "s": (np.eye(4) * 4 + 1).astype(first),
        "ax": number % 2 - 1,
        "x": x,
        "n": number % 4,
        "k": number % 3 - 1,
        "dtype": np.dtype(other),
    }


def _describe(value: Any, is_rough: bool) -> Iterator[object]:
    yield type(value).__name__
    if isinstance(value, tuple | list):
        for item in value:
            yield from _describe(item, is_rough)
    elif isinstance(value, np.ndarray | np.generic | float | complex):
        array = np.asarray(value)
        yield array.dtype.str, array.shape, array.flags.fnc, array.flags.writeable
        if array.dtype.kind in "fc":
            array = np.stack([array.real, array.imag]).astype(float)
            # These odd constants keep round numbers away from the edges of the rounding steps.
            array = np.floor(np.arcsinh(array) * 13.37 + 0.618) if is_rough else array
            array = np.where(np.isnan(array), np.nan, array)
        yield array.tobytes()
    else:
        yield str(value)


def _outcome(source: str, number: int) -> list[object]:
    names = set(re.findall(r"\w+", source))
    variables = {
        name: value.copy("K") if isinstance(value, np.ndarray) else value
        for name, value in _variables(number).items()
        if name in names
    }
    scope = {"np": np, "operator": operator, **variables}
    is_rough = bool(_BY_PROCESSOR.search(source)) or _SETTINGS[number][0] == "c16"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            with np.errstate(all="ignore" if is_rough else "warn", under="ignore"):
                exec(source, scope)
        except Exception as error:
            scope["result"] = type(error).__name__
    with np.errstate(all="ignore"):
        seen = list(_describe([scope.get("result"), *variables.values()], is_rough))
    return [*seen, sorted({warning.category.__name__ for warning in caught})]


@functools.cache
def digest_of(source: str) -> str:
    """Return a digest of what the statements do to their variables and `result` in each setting."""
    digest = hashlib.sha256()
    for number in range(len(_SETTINGS) - (0 if _SUMS.search(source) else _LARGE_SETTINGS)):
        for part in _outcome(source, number):
            digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:8]


@functools.cache
def recorded() -> dict[str, dict[str, str]]:
    text = importlib.resources.files(__package__).joinpath("recorded.json").read_text("utf-8")
    cases: dict[str, dict[str, str]] = json.loads(text)
    return cases


@functools.cache
def behaves_as_tested(name: str) -> bool:
    return all(digest_of(source) == digest for source, digest in recorded().get(name, {}).items())
