"""Writes summaries for TensorBoard, through tensorboardX."""

import io
import os
import time
import uuid
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from stillframe import callbacks
from stillframe._support import extras

_BINS = 30


def _library(module: str) -> Any:
    return extras.require(module, "summary.Writer", "stillframe[tensorboard]")


def _histogram(data: Any) -> dict[str, Any]:
    finite = data[np.isfinite(data)].astype(np.float64)
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    limits = np.unique(np.linspace(low / 2, high / 2, _BINS + 1) * 2)
    places = np.searchsorted(limits[:-1], finite, side="right")
    with np.errstate(over="ignore", invalid="ignore"):
        sums = {"sum": finite.sum(), "sum_squares": finite @ finite}
    counts = np.bincount(places, minlength=len(limits))
    return sums | {
        "min": low,
        "max": high,
        "num": finite.size,
        "bucket_limit": limits,
        "bucket": counts,
    }


def _image(data: Any) -> dict[str, Any]:
    scale = 1 if data.dtype.kind in "iu" else 255
    pixels = np.atleast_3d(np.nan_to_num(data).astype(np.float64).clip(0, 255 / scale) * scale)
    height, width, channels = pixels.shape
    pixels = pixels.round().astype(np.uint8)
    encoded = io.BytesIO()
    _library("PIL.Image").fromarray(pixels[..., 0] if channels == 1 else pixels).save(
        encoded, "PNG"
    )
    sizes = {"height": height, "width": width, "colorspace": channels}
    return sizes | {"encoded_image_string": encoded.getvalue()}


def _tensor(data: Any) -> dict[str, Any]:
    if data.dtype.kind == "f" and data.dtype != np.float32:
        data = data.astype(np.float64)
    name = {"float32": "float", "float64": "double"}.get(data.dtype.name, data.dtype.name)
    return {
        "dtype": f"DT_{name.upper()}",
        "tensor_shape": {"dim": [{"size": extent} for extent in data.shape]},
        "tensor_content": data.astype(data.dtype.newbyteorder("<")).tobytes(),
    }


_FIELDS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "scalar": ("simple_value", float),
    "histogram": ("histo", _histogram),
    "image": ("image", _image),
    "tensor": ("tensor", _tensor),
}


class Writer:
    """A context manager that writes summaries for TensorBoard.

    Inside its `with` block, every summary goes to a new event file in `folder`. It needs the extra
    `stillframe[tensorboard]`.
    """

    __module__ = "stillframe.summary"

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = os.path.abspath(folder)
        self._event = _library("tensorboardX.proto.event_pb2").Event
        self._file: Any = None

    def __enter__(self) -> Self:
        if self._file is not None:
            raise RuntimeError("this Writer is open already")
        os.makedirs(self._folder, exist_ok=True)
        self._file = _library("tensorboardX.event_file_writer").EventsWriter(
            os.path.join(self._folder, "events"), f".{uuid.uuid4().hex[:8]}"
        )
        callbacks.on_summary(self._write)
        return self

    def __exit__(self, *_: object) -> None:
        callbacks.remove(self._write)
        self._file.close()
        self._file = None

    def _write(self, records: list[dict[str, Any]]) -> None:
        for record in records:
            field, convert = _FIELDS[record["kind"]]
            value = {"tag": record["name"], field: convert(record["data"])}
            self._file.write_event(
                self._event(wall_time=time.time(), step=record["step"], summary={"value": [value]})
            )
        self._file.flush()
