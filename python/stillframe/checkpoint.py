"""Saves and loads the state of a computation, as `.npz` files that use no pickle."""

import contextlib
import operator
import os
import re
import time
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stillframe._errors import CheckpointError
from stillframe._training import checkpoint_format, listeners, summaries

__all__ = ["latest", "load", "save"]

_PARTIAL = ".stillframe-partial-"
_SECONDS_OF_A_SAVE = 3600  # An older partial file must have been left by a killed process.
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)", re.DOTALL)


def save(path: str | os.PathLike[str], state: Any, *, keep: int | None = None) -> None:
    """Save `state`, a nest of arrays, scalars and random generators, as a checkpoint.

    The file is either written completely or left as it was.

    With `keep=N`, older checkpoints are deleted so that only this one and the `N - 1` before it
    remain. The older ones are those in the same folder whose names differ only in having a lower
    last number, as `step-100.npz` does from `step-200.npz`.
    """
    target = Path(path)
    numbered = _NUMBERED.fullmatch(target.name)
    if keep is not None and (operator.index(keep) < 1 or numbered is None):
        raise ValueError(
            f"checkpoint.save: keep must be 1 or more, and needs a name with a number, such as "
            f"step-100.npz; it got {keep} and {target.name!r}"
        )
    arrays = checkpoint_format.encode(state)
    summaries.flush()
    _write(target, arrays)
    if keep is not None and numbered is not None:
        _prune(target.parent, numbered, keep)
    listeners.notify(listeners.of_checkpoints, target)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the state saved in a checkpoint, or raise `CheckpointError` if it is unreadable."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if (member := archive.testzip()) is not None:
                    raise ValueError(f"{member} is damaged")
            file.seek(0)
            with np.load(file, allow_pickle=False) as arrays:
                return checkpoint_format.decode(arrays)
        except zipfile.BadZipFile as cause:
            reason = f"it is cut short, damaged, or no checkpoint ({cause})"
        except ValueError as cause:
            reason = str(cause)
        except Exception as cause:  # Damage can make the readers raise nearly anything.
            reason = f"it is damaged ({cause!r})"
    raise CheckpointError(f"{os.fsdecode(path)} cannot be loaded: {reason}")


def latest(folder: str | os.PathLike[str]) -> Path | None:
    """Return the path of the checkpoint in `folder` to resume from, or None if there is none.

    Only files with a number in their names are considered. If the names differ only in their last
    number, the highest number wins. Otherwise the checkpoint that was saved last wins, and
    `CheckpointError` is raised if that is ambiguous. A damaged `.npz` file counts as a checkpoint,
    so that `load` can say what is wrong with it.
    """
    found = sorted(
        _numbered(Path(folder)), key=lambda pair: (int(pair[0][2]), pair[1]), reverse=True
    )
    series: dict[tuple[str, ...], list[Path]] = {}
    for match, path in found:
        if _is_checkpoint(path) or _is_damaged(path):
            series.setdefault(match.group(1, 3), []).append(path)
    if len(series) <= 1:
        return next((paths[0] for paths in series.values()), None)
    times = {path: _time_of_save(path) for paths in series.values() for path in paths}
    last = max(times.values())
    candidates = {path for path, saved in times.items() if saved == last}
    candidates |= {paths[0] for paths in series.values() if candidates.intersection(paths)}
    if len(candidates) > 1:
        names = ", ".join(sorted(path.name for path in candidates))
        raise CheckpointError(
            f"the latest checkpoint in {os.fsdecode(folder)} is ambiguous: the names differ in "
            f"more than their last number, and it could be any of {names}"
        )
    return candidates.pop()


def _time_of_save(path: Path) -> int:
    """Prefer the time recorded in the file, which survives copying, to the file system's."""
    # Damage can make the readers raise nearly anything.
    with contextlib.suppress(Exception), path.open("rb") as file, np.load(file) as arrays:
        return checkpoint_format.time_of_save(arrays)
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:  # Another process has just pruned it.
        return 0


def _write(target: Path, arrays: dict[str, Any]) -> None:
    folder = target.parent
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{_PARTIAL}*"):
        with contextlib.suppress(OSError):
            if time.time() - left.stat().st_mtime > _SECONDS_OF_A_SAVE:
                left.unlink()
    partial = folder / f"{_PARTIAL}{uuid.uuid4().hex}"
    try:
        with partial.open("xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    # Older checkpoints may be deleted only once the new name would survive a power cut.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _numbered(folder: Path) -> Iterator[tuple[re.Match[str], Path]]:
    for path in folder.glob("*"):
        if (match := _NUMBERED.fullmatch(path.name)) and not path.name.startswith(_PARTIAL):
            yield match, path


def _is_checkpoint(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{checkpoint_format.MANIFEST}.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _is_damaged(path: Path) -> bool:
    return path.suffix == ".npz" and path.is_file() and not zipfile.is_zipfile(path)


def _prune(folder: Path, newest: re.Match[str], keep: int) -> None:
    older = sorted(
        (int(match[2]), path)
        for match, path in _numbered(folder)
        if match.group(1, 3) == newest.group(1, 3)
        and int(match[2]) < int(newest[2])
        and _is_checkpoint(path)
    )
    for _, path in older[::-1][keep - 1 :]:
        path.unlink(missing_ok=True)
