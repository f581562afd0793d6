"""A run as a picture: one row for each program, and one mark for each engine."""

from pathlib import Path

from matplotlib.figure import Figure

from stillframe.bench import engines
from stillframe.bench.report import Result, summary

_MARKS = {
    engines.STILLFRAME: ("o", "#0072b2"),
    engines.FASTMATH: ("x", "#56b4e9"),
    engines.NUMBA: ("v", "#e69f00"),
    engines.NUMBA_REWRITE: ("^", "#d55e00"),
    engines.JAX: ("s", "#009e73"),
    engines.TORCH: ("d", "#cc79a7"),
}


def formats() -> list[str]:
    return sorted(Figure().canvas.get_supported_filetypes())


def draw(results: list[Result], path: Path) -> None:
    rows = sorted(results, key=lambda result: result.speed_up_of(engines.STILLFRAME) or 0)
    figure = Figure(figsize=(8, 1.6 + 0.19 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for engine, facts in summary(results).items():
        marker, colour = _MARKS[engine]
        is_own = engine == engines.STILLFRAME
        axes.scatter(
            [row.speed_up_of(engine) or float("nan") for row in rows],
            range(len(rows)),
            s=36 if is_own else 16,
            marker=marker,
            color=colour,
            zorder=3 if is_own else 2,
            label=f"{engine}: {facts['geometric_mean']:.1f}x",
        )
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("speed-up over NumPy")
    axes.set_yticks(range(len(rows)), [row.name for row in rows], fontsize=8, parse_math=False)
    axes.set_ylim(-1, len(rows))
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=3, title="geometric mean", frameon=False)
    figure.savefig(path)
