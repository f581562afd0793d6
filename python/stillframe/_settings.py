"""The settings in the environment, which are read once, on import."""

import os
import re
import warnings
from collections.abc import Mapping
from typing import TypeVar

from stillframe import _cache, _native
from stillframe._options import MOST_THREADS

T = TypeVar("T")

NAMES = (
    "STILLFRAME_CACHE_DIR",
    "STILLFRAME_CACHE_SIZE",
    "STILLFRAME_CPU",
    "STILLFRAME_DISABLE",
    "STILLFRAME_LOG",
    "STILLFRAME_NUM_THREADS",
    "OMP_NUM_THREADS",
)

_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)
_LEVELS = {level: level.upper() for level in ("debug", "info", "warning", "error")} | {
    word: "INFO" if on else "" for word, on in _SWITCH.items()
}


def _read(name: str, choices: Mapping[str, T], expected: str) -> T | None:
    """A bad value is reported and ignored: the program must run as it would without Stillframe."""
    text = os.environ.get(name, "").strip()
    if text and text.lower() not in choices:
        warnings.warn(f"{name}={text!r} is ignored: it must be {expected}", stacklevel=1)
    return choices.get(text.lower())


def _read_count(name: str, least: int, most: int) -> int | None:
    text = os.environ.get(name, "").strip()
    is_fine = re.fullmatch("[0-9]{1,18}", text) and least <= int(text) <= most
    return _read(
        name, {text: int(text)} if is_fine else {}, f"a whole number from {least} to {most}"
    )


def _log_to_stderr(level: str) -> None:
    import logging  # It takes as long as all the rest of `import stillframe`.

    logger = logging.getLogger("stillframe")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("stillframe: %(message)s"))
    # Once the program has set up logging, its own handlers show the records.
    handler.addFilter(lambda _: not logging.getLogger().handlers)
    logger.addHandler(handler)
    logger.setLevel(level)


disabled = bool(_read("STILLFRAME_DISABLE", _SWITCH, "1 or 0"))

if _level := _read("STILLFRAME_LOG", _LEVELS, "debug, info, warning or error"):
    _log_to_stderr(_level)

if _threads := _read_count("STILLFRAME_NUM_THREADS", 1, MOST_THREADS):
    _native.set_thread_count(_threads)
# It may list further counts, for nested teams. If it is wrong, that is for OpenMP to say.
elif _openmp := re.fullmatch(
    r"\s*0*([1-9][0-9]{0,8})\s*(,.*)?", os.environ.get("OMP_NUM_THREADS", "")
):
    _native.set_thread_count(int(_openmp[1]))

if _cpu := os.environ.get("STILLFRAME_CPU", "").strip():
    try:
        _native.set_cpu(_cpu)
    except ValueError as refusal:
        warnings.warn(f"STILLFRAME_CPU={_cpu!r} is ignored: {refusal}", stacklevel=1)

cache_folder = _cache.find_folder()
_size = _read_count("STILLFRAME_CACHE_SIZE", 0, 1_000_000)
cache_mebibytes = _cache.DEFAULT_MEBIBYTES if _size is None else _size
if cache_folder is not None:
    _native.set_cache(os.fsencode(cache_folder), cache_mebibytes << 20)
