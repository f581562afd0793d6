"""Explains code that has no decorator."""

from collections.abc import Callable, Iterable

from stillframe import _native
from stillframe._acceleration import report
from stillframe._acceleration.watcher import Watcher
from stillframe._explain.model import Mark, Model, Place

_VERDICTS = {"no gain": "it has nothing to gain", "cold": "it did too little to repay compiling"}


def record(
    run: Callable[[], None], title: str, watchers: Iterable[Watcher]
) -> tuple[Model, BaseException | None]:
    """Call `run` under the recorder, and return the model and any exception that it raised."""
    recording, raised = _native.record(run)
    model = Model(recording, title)
    for entry in report.entries(code for watcher in watchers for code in watcher.codes.values()):
        if entry.outcome in _VERDICTS:
            text = "; ".join([f"not compiled: {_VERDICTS[entry.outcome]}", *entry.remarks])
            kind = "interpreter" if entry.outcome == "no gain" else "exit"
            model.add(Place(entry.file, entry.name, entry.line), Mark(kind, text))
    return model, raised
