"""Explains code that has no decorator."""

from collections.abc import Callable, Iterable

from stillframe import _native
from stillframe._acceleration import report
from stillframe._acceleration.watcher import Watcher
from stillframe._explain.model import Mark, Model, Place
from stillframe._support import origins


def record(
    run: Callable[[], None], title: str, watchers: Iterable[Watcher]
) -> tuple[Model, BaseException | None]:
    """Call `run` under the recorder, and return the model and any exception that it raised."""
    recording, raised = _native.record(run)
    model = Model(recording, title)
    for entry in report.of_watchers(watchers).entries:
        if entry.outcome == "cold" and origins.is_users(entry.file):
            text = "; ".join(remark.text for remark in entry.remarks)
            model.add(
                Place(entry.file, entry.name, entry.line), Mark("exit", f"not compiled: {text}")
            )
    return model, raised
