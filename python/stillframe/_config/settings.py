"""Holds the settings that are in force, and passes them to the extension.

They are read on import, and again by the commands, which know the program's folder and flags.
"""

import contextlib
import functools
import os
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from stillframe import _native
from stillframe._config import configuration, disk_cache
from stillframe._config.configuration import Choice
from stillframe._errors import SettingsError

_ENVIRONMENT = configuration.from_environment()

choices = configuration.defaults()
cache_folder: str | None = None
_mistake: SettingsError | None = None


def get(name: str) -> Any:
    """Return a setting's value.

    A mistake in `pyproject.toml` is raised here, so that it cannot make the import fail.
    """
    if _mistake is not None:
        raise _mistake.with_traceback(None)
    return choices[name].value


def load(folder: str | None = None, arguments: Mapping[str, object] | None = None) -> None:
    """Read and apply all settings.

    `pyproject.toml` is looked for from `folder`, and failing that from the working directory.
    """
    project = configuration.find_project(folder) if folder else None
    with contextlib.suppress(FileNotFoundError):  # The working directory may be gone.
        project = project or configuration.find_project(os.getcwd())
    stored = configuration.from_project(project) if project else {}
    apply(stored | _ENVIRONMENT | configuration.from_arguments(arguments or {}))


def apply(given: Mapping[str, Choice]) -> None:
    global cache_folder, _mistake
    before = dict(choices)
    choices.update(configuration.defaults() | dict(given))
    _mistake = None
    if get("log"):
        _logger().setLevel(get("log").upper())
    if threads := get("num_threads") or _openmp_threads():
        _native.set_thread_count(threads)
    _native.set_perf_map(get("perf"))
    cache_folder = disk_cache.find_folder(get("cache_dir"))
    if cache_folder is not None:
        _native.set_cache(os.fsencode(cache_folder), get("cache_size") << 20)
    for name, setter in ("cpu", _native.set_cpu), ("disabled_passes", _native.set_disabled_passes):
        if choices[name] != before[name]:
            _set_in_compiler(name, setter)


@functools.cache
def _logger() -> Any:
    import logging  # This import takes as long as all the rest of `import stillframe`.

    logger = logging.getLogger("stillframe")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("stillframe: %(message)s"))
    # Once the program has set up logging, its own handlers show the records.
    handler.addFilter(lambda _: not logging.getLogger().handlers)
    logger.addHandler(handler)
    return logger


def _openmp_threads() -> int:
    """Return the first count in `OMP_NUM_THREADS`, or 0.

    The variable may list further counts, for nested teams. A bad value is for OpenMP to report.
    """
    found = re.fullmatch(r"\s*0*([1-9][0-9]{0,8})\s*(,.*)?", os.environ.get("OMP_NUM_THREADS", ""))
    return int(found[1]) if found else 0


def _set_in_compiler(name: str, setter: Callable[[Any], None]) -> None:
    """Apply a setting whose value only the compiler can check."""
    value, origin = choices[name]
    try:
        setter(value)
    except ValueError as refusal:
        shown = value if isinstance(value, str) else ",".join(value)
        if choices[name] != _ENVIRONMENT.get(name):
            choices[name] = configuration.defaults()[name]
            raise SettingsError(f"{origin} cannot be {shown!r}: {refusal}") from None
        warnings.warn(f"{origin}={shown!r} is ignored: {refusal}", stacklevel=1)


try:
    load()
except SettingsError as error:
    _mistake = error
