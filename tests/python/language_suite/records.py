"""What became of a test, as a worker writes it down."""

import json
from typing import NamedTuple


class Record(NamedTuple):
    status: str
    """passed, failed, skipped, crashed or missing."""
    detail: str = ""
    compiled: bool = False
    """A call computed natively and finished without a hand-back."""
    left: bool = False
    """A call had a graph break or a hand-back."""


def read_records(path):
    """A test is written down as crashed when it starts, and its later line replaces that."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {name: Record(*fields) for name, fields in map(json.loads, lines)}
