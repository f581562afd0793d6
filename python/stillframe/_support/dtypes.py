"""Tells NumPy's own dtypes from those that other libraries, such as ml_dtypes, define."""

from typing import Any

import numpy as np

_FIRST_USER_TYPE = 256  # NPY_USERDEF


def is_user_defined(dtype: np.dtype[Any]) -> bool:
    """Whether the dtype or one of its fields is another library's. `kind` does not show that."""
    if dtype.names is not None:
        return any(is_user_defined(dtype[name]) for name in dtype.names)
    if dtype.subdtype is not None:
        return is_user_defined(dtype.base)
    return not 0 <= dtype.num < _FIRST_USER_TYPE
