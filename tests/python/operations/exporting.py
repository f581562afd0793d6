"""The table of operations, as functions that can be exported."""

import copy

import numpy as np

from operations.listing import LINES, UFUNCS, ufunc_case, variables
from operations.running import MARKS, function_of, names_in

_STRUCTURAL = ("ax", "n", "k", "dtype")
# They give dtypes, or lists of open length.
_NOT_ARRAYS = ("np.empty(n)", "np.iscomplexobj", "np.result_type", "[item for", "[(p, q) for")
CASES = [
    case
    for case in [*LINES, *map(ufunc_case, UFUNCS)]
    if not MARKS.fullmatch(case)["source"].startswith(_NOT_ARRAYS)
]


def exportable(case, dtype):
    """The function and its arguments, or None if NumPy refuses that dtype."""
    marks, kind = MARKS.fullmatch(case), np.dtype(dtype).kind
    names = names_in(marks["source"])
    values = dict(
        zip(
            names, variables(names, *{"f": (-2, 2), "u": (0, 90)}.get(kind, (-90, 90))), strict=True
        )
    )
    function = function_of(marks["source"], [name for name in names if name not in _STRUCTURAL])
    function.__globals__.update({name: values.pop(name) for name in names if name in _STRUCTURAL})
    arguments = tuple(
        own.astype(dtype) if getattr(own, "dtype", None) == "f8" else own for own in values.values()
    )
    try:
        with np.errstate(all="ignore"):
            function(*copy.deepcopy(arguments))
    except (TypeError, ValueError, OverflowError, IndexError):
        return None
    return (function, arguments) if kind in (marks["kinds"] or "biufc") else None
