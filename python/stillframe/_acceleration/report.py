"""Reports where the time of accelerated code has gone, and why each hot place is not faster."""

import inspect
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from stillframe import _native
from stillframe._acceleration.watcher import Watcher, is_within
from stillframe._config import settings
from stillframe._support.text import printable, short_path

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_MOST_SHOWN = 10
# A place with a smaller share of the time is listed only if something in it was compiled.
_LEAST_SHARE = 0.02
_LEAST_OMITTED_SECONDS = 0.1


class Remark(NamedTuple):
    text: str
    remedy: str = ""


_RUN_AGAIN = "Run it again, or for longer. A later run goes on from what this one has found."
_DECORATE = "Have it in a function with @sf.try_ast, which compiles it whatever that takes."

# They are in the order of `Obstacle` in frame_eval/tiering/site.h.
_OBSTACLES = (
    None,
    Remark(
        "ran faster in CPython than compiled",
        "`stillframe explain` shows which of its lines work on Python objects.",
    ),
    Remark("is too short to be compiled by itself"),
    Remark("was not reached again soon enough to be timed", _DECORATE),
    Remark("was about to end when it was found"),
    Remark(
        "was not compiled, to keep the program from losing more time",
        "Run it again, or for longer. Failing that, have it in a function with @sf.try_ast.",
    ),
    Remark("would have stopped the program for too long to compile", _DECORATE),
    Remark(
        "has several graph breaks, and so was unlikely to gain",
        "`sf.preview` shows them for a function.",
    ),
    Remark("has nothing that can be compiled", "`sf.preview` shows why for a function."),
    Remark("recurses too deeply", "Write the recursion as a loop."),
)


class _Site(NamedTuple):
    is_loop: bool
    line: int
    is_chosen: bool
    obstacle: int
    is_compiling: bool
    waits_for_processor: bool
    speed_up: float
    """It is 0 if no trial has ended."""


class Entry(NamedTuple):
    """A function, or the top-level code of a file."""

    file: str
    line: int
    name: str
    outcome: str
    """One of "compiled", "inlined", "no gain", "cold" and "generator"."""
    calls: int
    """The calls that were intercepted or entered."""
    regions: int
    compiled_seconds: float
    library_seconds: float
    interpreter_seconds: float
    remarks: Sequence[Remark]

    @property
    def seconds(self) -> float:
        return self.compiled_seconds + self.library_seconds + self.interpreter_seconds


class Report(NamedTuple):
    entries: list[Entry]
    """The hottest is first."""
    seconds: tuple[float, ...]
    """The time in compiled code, in library calls and in the interpreter."""
    seconds_in_compiler: float


def _about_site(site: _Site, has_code: bool) -> Remark | None:
    subject = f"the loop at line {site.line}" if site.is_loop else "the function"
    if site.is_chosen and site.speed_up > 1:
        return Remark(f"{subject} runs compiled, {site.speed_up:.1f} times as fast as in CPython")
    if site.is_chosen and site.waits_for_processor and not has_code:
        return Remark(
            f"{subject} was waiting for a free processor to be compiled on",
            "Run it once while a processor is idle, or have it in a function with @sf.try_ast.",
        )
    if site.is_chosen and not has_code:
        state = "compiled" if site.is_compiling else "timed"
        return Remark(f"{subject} ended while it was being {state}", _RUN_AGAIN)
    obstacle = _OBSTACLES[site.obstacle]
    return obstacle and obstacle._replace(text=f"{subject} {obstacle.text}")


def _about_callee(module: str) -> Remark:
    if "importlib" in module:
        return Remark("most of its time goes to importing modules")
    if is_within(module, ["numpy"]):
        return _IN_LIBRARIES
    cause = "excluded" if is_within(module, settings.get("exclude")) else "not accelerated"
    return Remark(
        f"most of its time goes to `{module}`, which is {cause}",
        f"Pass `--include {module}` to `stillframe run`, or that name to `sf.accelerate`.",
    )


_IN_LIBRARIES = Remark(
    "most of its time is inside the functions of libraries",
    "Fewer calls, smaller arrays or another algorithm would shorten that time.",
)


def _about_cold_code(watch: Mapping[str, Any]) -> Remark:
    if watch["was_traced"]:
        return Remark(
            "it was not compiled, since a debugger, a profiler or a coverage tool was active",
            "Run it without that tool.",
        )
    if watch["was_left_to_caller"]:
        return Remark("it was not compiled by itself, since its caller was tried instead")
    return Remark("its time is spread so thinly that no loop or call of it became hot")


def _remarks(watch: Mapping[str, Any], outcome: str, is_hot: bool) -> Iterator[Remark]:
    sites = [_Site(*site) for site in watch["sites"]]
    is_compiled = outcome == "compiled"
    # The obstacles of other sites no longer matter once one has won.
    winners = [site for site in sites if site.is_chosen and site.speed_up > 1]
    # Nor does it matter that a function was not timed, if a loop in it was.
    if any(site.is_loop and site.speed_up for site in sites):
        sites = [site for site in sites if site.is_loop or site.speed_up]
    about_sites = [
        remark
        for site in (winners if is_compiled and winners else sites)
        if (remark := _about_site(site, is_compiled)) is not None
    ]
    # An inlined function has samples only from before it was compiled, so they say nothing.
    if outcome == "inlined":
        return
    seconds, in_libraries = sum(watch["times"]), watch["times"][1]
    # A few samples say little. If there are enough, this is the main reason, so it comes first.
    is_in_libraries = is_hot and 2 * in_libraries > seconds
    if is_in_libraries:
        module, in_module = max(watch["callees"], key=lambda callee: callee[1], default=("", 0))
        yield _about_callee(module) if 2 * in_module > seconds else _IN_LIBRARIES
    yield from about_sites
    yield from (Remark(*remark) for remark in watch["remarks"])
    if is_in_libraries:
        return
    if outcome == "generator":
        yield Remark(
            "a coroutine is not compiled, and a generator only with the loop that uses it, or if it"
            " has a loop that does not yield",
            "Move its numerical work into an ordinary function.",
        )
    elif outcome == "cold" and not about_sites:
        yield _about_cold_code(watch) if is_hot else Remark("it ran too briefly to be compiled")


def _outcome(watch: Mapping[str, Any], inlined: Mapping[tuple[str, str], set[int]]) -> str:
    counts, sites = watch["counts"], [_Site(*site) for site in watch["sites"]]
    has_lost = any(0 < site.speed_up <= 1 for site in sites)
    has_won = any(site.speed_up > 1 for site in sites)
    if (counts["compiled_calls"] or watch["times"][0]) and (has_won or not has_lost):
        return "compiled"
    # Several functions in a file may have the same name, so their lines are compared too.
    first, last = watch["line"], watch["last_line"]
    if any(first <= line <= last for line in inlined.get((watch["file"], watch["name"]), ())):
        return "inlined"
    if has_lost:
        return "no gain"
    return "generator" if watch["flags"] & _SUSPENDS else "cold"


def of_watchers(watchers: Iterable[Watcher]) -> Report:
    watches: list[Mapping[str, Any]] = []
    times: list[Sequence[float]] = []
    in_compiler, decorated = 0.0, (0.0, 0.0, 0.0)
    for watcher in watchers:
        if described := _native.describe_acceleration(watcher.token):
            in_compiler, decorated, unlisted, listed = described
            watches += [watch for watch in listed if watch not in watches]
            times.append(unlisted)
    times += [decorated, *(watch["times"] for watch in watches)]
    inlined: dict[tuple[str, str], set[int]] = {}
    for watch in watches:
        if _outcome(watch, {}) == "compiled":
            for file, function, line in watch["parts"]:
                inlined.setdefault((file, function), set()).add(line)

    entries = []
    for watch in watches:
        counts = watch["counts"]
        is_function = watch["flags"] & inspect.CO_OPTIMIZED
        outcome = _outcome(watch, inlined if is_function else {})
        if not (sum(watch["times"]) or counts["calls"] or outcome == "inlined"):
            continue
        # The top-level code of a file is known by its first loop that was tried.
        tried = [site[1] for site in watch["sites"] if site[2] or site[3]]
        compiled, in_libraries, in_interpreter = watch["times"]
        entries.append(
            Entry(
                watch["file"],
                watch["line"] if is_function else min(tried, default=watch["line"]),
                watch["name"],
                outcome,
                counts["calls"],
                counts["compilations"] + counts["disk_hits"],
                compiled,
                in_libraries,
                in_interpreter,
                list(_remarks(watch, outcome, sum(watch["times"]) > 0.02)),
            )
        )
    entries.sort(key=lambda entry: -entry.seconds)
    return Report(entries, tuple(map(sum, zip(*times, strict=True))), in_compiler)


def as_json(report: Report) -> list[dict[str, object]]:
    return [
        entry._asdict()
        | {
            "remarks": [remark.text for remark in entry.remarks],
            "remedies": [remark.remedy for remark in entry.remarks],
        }
        for entry in report.entries
    ]


def _describe(entry: Entry) -> Iterator[str]:
    state = {"compiled": "compiled", "inlined": "compiled into a caller"}.get(entry.outcome)
    place = f"{short_path(entry.file)}:{entry.line} {entry.name}"
    yield f"{entry.seconds:7.2f} s  {place}: {state or 'not compiled'}"
    for text, remedy in entry.remarks:
        yield f"{'':13}{text.replace(entry.file, short_path(entry.file))}"
        yield from [f"{'':15}{remedy}"] if remedy else []


def as_text(report: Report) -> str:
    compiled, libraries, interpreter = report.seconds
    lines = [
        f"Time: {compiled:.2f} s in compiled code, {libraries:.2f} s in library calls, "
        f"{interpreter:.2f} s in the interpreter.",
        f"The program stopped for the compiler for {report.seconds_in_compiler:.2f} s.",
    ]
    least = _LEAST_SHARE * sum(report.seconds)
    shown = [e for e in report.entries if e.seconds >= least or e.outcome == "compiled"]
    lines += [line for entry in shown[:_MOST_SHOWN] for line in _describe(entry)]
    if rest := [entry for entry in report.entries if entry not in shown[:_MOST_SHOWN]]:
        count = f"{len(rest)} other place{'s' * (len(rest) != 1)}"
        lines.append(f"{sum(entry.seconds for entry in rest):7.2f} s  {count}")
    return "\n".join(map(printable, lines))


def omissions(report: Report, seconds: float) -> Iterator[str]:
    """Name any large time that the report leaves out. The main thread has run for `seconds`."""
    covered, times = sum(report.seconds), os.times()
    least = max(covered, _LEAST_OMITTED_SECONDS)
    if settings.get("disable"):
        yield "Nothing was compiled, since the setting `disable` is on."
    elif (rest := seconds - covered) > least:
        yield f"Another {rest:.2f} s went to code that is excluded, or in the standard library."
    if (of_children := times.children_user + times.children_system) > least:
        yield f"Child processes ran for {of_children:.2f} s, which this report does not cover."
