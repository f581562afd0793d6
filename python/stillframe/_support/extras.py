"""Imports the optional libraries that only some features need."""

import importlib
from typing import Any


def require(module: str, feature: str, package: str | None = None) -> Any:
    """Import `module`, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as missing:
        if missing.name != module.partition(".")[0]:
            raise
        package = package or missing.name
        raise ModuleNotFoundError(
            f"{feature} needs {package}: pip install {package}", name=missing.name
        ) from None
