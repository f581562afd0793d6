"""Defines every setting, and reads values from arguments, the environment and `pyproject.toml`.

The command-line flags, the environment variables and the documented table all come from `SETTINGS`.
"""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from stillframe._config import disk_cache
from stillframe._errors import SettingsError
from stillframe._options import MOST_THREADS

_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_LEVELS = ("debug", "info", "warning", "error")


class Kind(NamedTuple):
    expected: str
    read: Callable[[Any], Any]
    """Converts a string or a TOML value, and returns None if it is invalid."""
    words: tuple[str, ...] = ()


def _switch(value: object) -> bool | None:
    word = str(value).lower()
    return word in _ON if word in _ON + _OFF else None


def _level(value: object) -> str | None:
    word = str(value).lower()
    return word if word in _LEVELS else {True: "info", False: "", None: None}[_switch(value)]


def _count(least: int, most: int) -> Kind:
    def read(value: object) -> int | None:
        is_fine = re.fullmatch("[0-9]{1,18}", text := str(value)) and least <= int(text) <= most
        return int(text) if is_fine else None

    return Kind(f"a whole number from {least} to {most}", read)


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value and "\0" not in value else None


def _names(value: object) -> tuple[str, ...] | None:
    items: Iterable[Any] = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) for item in items):
        return None
    names = tuple(name.strip() for item in items for name in item.split(","))
    return names if all(part.isidentifier() for n in names for part in n.split(".")) else None


SWITCH = Kind("true or false", _switch, ("true", "false"))
MODULES = Kind("a list of packages or modules", _names)
_FOLDER = Kind("a folder", _text)


class Setting(NamedTuple):
    name: str
    kind: Kind
    default: object
    effect: str

    @property
    def variable(self) -> str:
        return f"STILLFRAME_{self.name.upper()}"

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"


SETTINGS = (
    Setting(
        "disable", SWITCH, False, "Decorated functions run as plain Python, even under `to_static`."
    ),
    Setting(
        "num_threads",
        _count(1, MOST_THREADS),
        0,
        "The number of threads for large kernels and long loops. The default is `OMP_NUM_THREADS` "
        "if that is set, and otherwise the number of CPUs that the process may use.",
    ),
    Setting(
        "cpu",
        Kind("LLVM's name of a processor", _text),
        "",
        "Code is compiled for that processor, such as `x86-64-v3`. This machine must have all of "
        "its features.",
    ),
    Setting(
        "device_timeout",
        _count(1, 1_000_000),
        10,
        "The NPU counts as hung if it does not answer for this many seconds. The default is 10, "
        "and a long kernel is given more time.",
    ),
    Setting("cache_dir", _FOLDER, "", "The disk cache is kept in this folder."),
    Setting(
        "cache_size",
        _count(0, 1_000_000),
        disk_cache.DEFAULT_MEBIBYTES,
        f"The size of the disk cache in MiB. The default is {disk_cache.DEFAULT_MEBIBYTES}, and 0 "
        "turns the cache off.",
    ),
    Setting(
        "log",
        Kind("debug, info, warning or error", _level, _LEVELS),
        "",
        "The logger `stillframe` shows messages from this level up.",
    ),
    Setting("perf", SWITCH, False, "Linux `perf` is told the names of compiled code."),
    Setting(
        "disabled_passes",
        Kind("a list of passes", _names),
        (),
        "The compiler leaves out these optimisations, which helps to find the cause of a fault.",
    ),
    Setting(
        "include",
        MODULES,
        (),
        "`stillframe run` accelerates these even if they are excluded or in the standard library. "
        "With `eager`, it compiles no other installed package.",
    ),
    Setting("exclude", MODULES, (), "`stillframe run` and `accelerate` leave these alone."),
    Setting("report", SWITCH, False, "`stillframe run` says at the end where the time went."),
    Setting(
        "eager", SWITCH, False, "Accelerated code is compiled at once, even if that is slower."
    ),
    Setting(
        "fastmath", SWITCH, False, "Accelerated code may give results that differ from NumPy's."
    ),
)
_BY_NAME = {setting.name: setting for setting in SETTINGS}


class Choice(NamedTuple):
    value: Any
    origin: str
    """Where the value came from, as messages name it. It is empty for a default."""


def _nearest(word: str, words: Iterable[str]) -> str:
    import difflib

    return difflib.get_close_matches(word, list(words), 1, 0)[0]


def _objection(setting: Setting, value: object) -> str:
    words = setting.kind.words
    hint = f"; the nearest is {_nearest(str(value).lower(), words)}" if words else ""
    return f"it must be {setting.kind.expected}{hint}"


def _checked(setting: Setting, value: object, origin: str) -> Choice:
    found = setting.kind.read(value)
    if found is None:
        raise SettingsError(f"{origin} cannot be {value!r}: {_objection(setting, value)}")
    return Choice(found, origin)


def defaults() -> dict[str, Choice]:
    return {setting.name: Choice(setting.default, "") for setting in SETTINGS}


def from_arguments(arguments: Mapping[str, object]) -> dict[str, Choice]:
    """Read the settings among parsed arguments. Other names, and values of None, are skipped."""
    return {
        setting.name: _checked(setting, value, setting.flag)
        for setting in SETTINGS
        if (value := arguments.get(setting.name)) is not None
    }


def from_environment() -> dict[str, Choice]:
    """Read the `STILLFRAME_` variables.

    A bad one only causes a warning, because every program started from that shell must still run.
    """
    settings = {setting.variable: setting for setting in SETTINGS}
    choices = {}
    for name in [name for name in os.environ if name.startswith("STILLFRAME_")]:
        if not (text := os.environ[name].strip()):
            continue
        if name not in settings:
            objection = f"there is no such setting; the nearest is {_nearest(name, settings)}"
        elif (value := settings[name].kind.read(text)) is None:
            objection = _objection(settings[name], text)
        else:
            choices[settings[name].name] = Choice(value, name)
            continue
        warnings.warn(f"{name}={text!r} is ignored: {objection}", stacklevel=1)
    return choices


def find_project(folder: str) -> str | None:
    """Return the path of the nearest `pyproject.toml` in that folder or above, if there is one."""
    while not os.access(path := os.path.join(folder, "pyproject.toml"), os.R_OK):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return path if os.path.isfile(path) else None


def from_project(path: str) -> dict[str, Choice]:
    with open(path, "rb") as file:
        data = file.read()
    # The parser is imported only if needed, as that takes a third as long as `import stillframe`.
    if b"stillframe" not in data or not re.search(rb"tool\W{1,6}stillframe|tool\W{0,3}[\]=]", data):
        return {}
    import tomllib

    try:
        tools = tomllib.loads(data.decode("utf-8-sig")).get("tool")
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not TOML in UTF-8: {error}") from None
    table = tools.get("stillframe", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise SettingsError(f"{path}: tool.stillframe must be a table")
    choices = {}
    table.pop("package", None)  # It is for `stillframe package create`.
    for key, value in table.items():
        setting = _BY_NAME.get(key.replace("-", "_"))
        if setting is None:
            nearest = _nearest(key.lower(), _BY_NAME)
            raise SettingsError(
                f"{path}: [tool.stillframe] has no {key!r}; the nearest is {nearest}"
            )
        if setting.kind is _FOLDER and _text(value):
            value = os.path.join(os.path.dirname(path), os.path.expanduser(value))
        choices[setting.name] = _checked(setting, value, f"{path}: {key}")
    return choices


def documentation() -> Iterator[str]:
    """Yield the lines of a Markdown table of all the settings."""
    yield "| Key | Variable | Value | Effect |"
    yield "|---|---|---|---|"
    for setting in SETTINGS:
        cells = f"`{setting.name}`", f"`{setting.variable}`", setting.kind.expected, setting.effect
        yield f"| {' | '.join(cells)} |"
