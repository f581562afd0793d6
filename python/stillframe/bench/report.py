"""The table and the JSON form of a run."""

import dataclasses
import math
import statistics
from dataclasses import dataclass
from typing import Any

from stillframe.bench.engines import BASELINE, NUMPY, OWN
from stillframe.bench.worker import Measurement

_HEADINGS = (
    "program",
    "engine",
    "check",
    "time",
    "speed-up",
    "compile",
    "break even",
    "peak memory",
)


@dataclass
class Result:
    name: str
    measurements: list[Measurement]
    """NumPy's comes first."""

    def speed_up(self, measurement: Measurement) -> float | None:
        baseline = self.measurements[0].seconds
        if not baseline or not measurement.seconds:
            return None
        return measurement.alternating_ratio or baseline / measurement.seconds

    def speed_up_of(self, engine: str) -> float | None:
        return next((self.speed_up(m) for m in self.measurements if m.engine == engine), None)

    def best_of_baseline(self) -> float:
        return max(self.speed_up_of(engine) or 1 for engine in BASELINE)

    def calls_to_break_even(self, measurement: Measurement) -> int | None:
        baseline, seconds = self.measurements[0].seconds, measurement.seconds
        if (
            not baseline
            or not seconds
            or measurement.compile_seconds is None
            or seconds >= baseline
        ):
            return None
        return max(math.ceil(measurement.compile_seconds / (baseline - seconds)), 1)


def summary(results: list[Result]) -> dict[str, dict[str, Any]]:
    """For each engine. A program that it fails on counts as running at NumPy's speed."""
    engines = dict.fromkeys(m.engine for result in results for m in result.measurements[1:])
    summaries: dict[str, dict[str, Any]] = {}
    baseline = statistics.geometric_mean(result.best_of_baseline() for result in results)
    for engine in engines:
        pairs = [(r, m) for r in results for m in r.measurements if m.engine == engine]
        speed_ups = [result.speed_up(measurement) or 1 for result, measurement in pairs]
        compiles = [m.compile_seconds for _, m in pairs if m.compile_seconds is not None]
        summaries[engine] = {
            "programs": len(pairs),
            "right": len(compiles),
            "geometric_mean": statistics.geometric_mean(speed_ups),
            "lowest": min(speed_ups),
            "median_compile_seconds": statistics.median(compiles) if compiles else None,
        }
        if engine in OWN and any(peer in BASELINE for peer in engines):
            summaries[engine]["over_best_peer"] = summaries[engine]["geometric_mean"] / baseline
    return summaries


def as_json(results: list[Result]) -> dict[str, Any]:
    programs = {
        result.name: {
            measurement.engine: dataclasses.asdict(measurement)
            | {
                "speed_up": result.speed_up(measurement),
                "calls_to_break_even": result.calls_to_break_even(measurement),
            }
            for measurement in result.measurements
        }
        for result in results
    }
    return {"programs": programs, "summary": summary(results)}


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = next(
        (s, u) for s, u in ((1, "s"), (1e3, "ms"), (1e6, "us")) if seconds * s >= 1 or u == "us"
    )
    return f"{seconds * scale:.4g} {unit}"


def _row(result: Result, measurement: Measurement) -> tuple[list[str], str]:
    """The cells, and a remark after them."""
    is_baseline = measurement.engine == NUMPY
    cells = [result.name if is_baseline else "", measurement.engine]
    if measurement.seconds is None:
        if measurement.error:
            return [*cells, "failed"], measurement.error
        return [*cells, "WRONG"], "differs from NumPy's run (is all randomness seeded?)"
    speed_up = result.speed_up(measurement)
    cells += [
        measurement.check or "",
        _duration(measurement.seconds),
        "" if is_baseline else f"{speed_up:.2f}x",
        _duration(measurement.compile_seconds),
        "" if is_baseline else str(result.calls_to_break_even(measurement) or "never"),
        f"{(measurement.peak_bytes or 0) / 2**20:.0f} MiB",
    ]
    if measurement.hand_backs:
        return cells, "handed back; see sf.explain"
    return cells, "graph breaks; see sf.explain" if measurement.graph_breaks else ""


def as_table(results: list[Result]) -> str:
    rows = [(list(_HEADINGS), ""), *(_row(r, m) for r in results for m in r.measurements)]
    widths = [
        max(len(cells[i]) for cells, _ in rows if i < len(cells)) for i in range(len(_HEADINGS))
    ]
    lines = []
    for cells, remark in rows:
        aligned = [f"{cell:{'<' if i < 3 else '>'}{widths[i]}}" for i, cell in enumerate(cells)]
        lines.append("  ".join([*aligned, remark]).rstrip())
    lines.append("")
    rivals = ", ".join(name for name in BASELINE if name == NUMPY or name in summary(results))
    for engine, facts in summary(results).items():
        line = f"{engine}: {facts['right']} of {facts['programs']} right"
        if facts["right"]:
            line += (
                f", geometric mean {facts['geometric_mean']:.2f}x NumPy, lowest "
                f"{facts['lowest']:.2f}x, median compile "
                + _duration(facts["median_compile_seconds"])
            )
        if "over_best_peer" in facts:
            line += f", {facts['over_best_peer']:.2f}x the best of {rivals}"
        lines.append(line)
    return "\n".join(lines).rstrip()
