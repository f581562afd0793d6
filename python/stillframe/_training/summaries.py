"""Gathers summaries into batches for the callbacks.

Plain Python calls `deliver`, which passes each record on at once. Capture recognises that function
and calls `collect` instead, so that compiled code delivers its records in batches.
"""

import operator
import threading
import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from stillframe._support.dtypes import is_user_defined
from stillframe._training import listeners

_MOST_RECORDS = 256
_MOST_BYTES = 16 << 20
_LONGEST_WAIT = 0.1

sink: Callable[[str, str, Any, int | None], None] | None = None
"""This is None while there is no callback. Compiled code checks it once, on entry."""

_steps: dict[str, Iterator[int]] = {}


class _Batch(threading.local):
    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self.bytes = 0
        self.begun = 0.0


_batch = _Batch()


def follow_listeners() -> None:
    global sink
    sink = deliver if listeners.of_summaries else None
    if sink is None:
        _steps.clear()


def _checked(kind: str, tag: object, value: object) -> Any:
    if not isinstance(tag, str):
        raise TypeError(f"summary.{kind}: the tag must be a string, not {tag!r}")
    data = np.array(value)
    if is_user_defined(data.dtype) and np.can_cast(data.dtype, np.float32):
        data = data.astype(np.float32)  # This is exact for bfloat16 and the like.
    if data.dtype.kind not in "biuf":
        raise TypeError(f"summary.{kind}: {tag!r} must be real numbers, not {data.dtype}")
    is_image = data.size and (data.ndim == 2 or (data.ndim == 3 and data.shape[2] in (1, 3, 4)))
    if (kind == "scalar" and data.size != 1) or (kind == "image" and not is_image):
        wanted = "one number" if kind == "scalar" else "(rows, columns), with 1, 3 or 4 channels"
        raise ValueError(f"summary.{kind}: {tag!r} must be {wanted}, not of shape {data.shape}")
    return data


def collect(kind: str, tag: str, value: Any, step: int | None) -> None:
    data = _checked(kind, tag, value)
    step = next(_steps.setdefault(tag, count())) if step is None else operator.index(step)
    batch, now = _batch, time.monotonic()
    if not batch.records:
        batch.begun = now
    batch.records.append(
        {"name": tag, "data": data.item() if kind == "scalar" else data, "kind": kind, "step": step}
    )
    batch.bytes += data.nbytes
    is_full = len(batch.records) >= _MOST_RECORDS or batch.bytes >= _MOST_BYTES
    if is_full or now - batch.begun >= _LONGEST_WAIT:
        flush()


def flush() -> None:
    """Pass this thread's records to the callbacks. Compiled code also calls this when it ends."""
    records, _batch.records, _batch.bytes = _batch.records, [], 0
    if records:
        listeners.notify(listeners.of_summaries, records)


def deliver(kind: str, tag: str, value: Any, step: int | None) -> None:
    collect(kind, tag, value, step)
    flush()
