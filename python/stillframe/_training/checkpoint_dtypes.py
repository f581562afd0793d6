"""Describes in JSON the dtypes that `.npy` has no name for, such as bfloat16."""

import contextlib
import importlib
import sys
from typing import Any

import numpy as np

from stillframe._support.dtypes import is_user_defined


def _find(module: str, name: str) -> np.dtype[Any] | None:
    """Look up a dtype. Only ml_dtypes is imported, since a file must not choose code to run."""
    if module == "ml_dtypes":
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if isinstance(found, type) and issubclass(found, np.generic):
        return np.dtype(found)
    return None


def describe(dtype: np.dtype[Any]) -> Any:
    """Return a dtype as JSON data, or raise `TypeError` if `rebuild` would not find it again."""
    if dtype.names is not None and dtype.fields is not None:
        # A field without a title gets None.
        fields: list[Any] = [(name, *dtype.fields[name], None) for name in dtype.names]
        return {
            "fields": [[own[0], describe(own[1]), own[2], own[3]] for own in fields],
            "itemsize": dtype.itemsize,
            "aligned": dtype.isalignedstruct,
        }
    if dtype.subdtype is not None:
        return {"base": describe(dtype.base), "shape": dtype.shape}
    if not is_user_defined(dtype):
        return dtype.str
    module, name = dtype.type.__module__, dtype.type.__qualname__
    found = _find(module, name)
    if found is None or dtype not in (found, found.newbyteorder()):
        raise TypeError(f"its dtype {dtype} cannot be found again as {module}.{name}")
    return {"module": module, "name": name, "byteorder": dtype.str[0]}


def rebuild(description: Any) -> np.dtype[Any]:
    if isinstance(description, str):
        return np.dtype(description)
    if "fields" in description:
        names, formats, offsets, titles = zip(*description["fields"], strict=True)
        layout: Any = {
            "names": names,
            "formats": list(map(rebuild, formats)),
            "offsets": offsets,
            "titles": titles,
            "itemsize": description["itemsize"],
        }
        record: np.dtype[Any] = np.dtype(layout, align=description["aligned"])
        return record
    if "base" in description:
        return np.dtype((rebuild(description["base"]), tuple(description["shape"])))
    module, name = description["module"], description["name"]
    if (found := _find(module, name)) is None:
        raise ValueError(f"it holds a {module}.{name}, whose module must be imported first")
    return found if found.str[0] == description["byteorder"] else found.newbyteorder()
