"""Where the tests find the checkout and the files of earlier releases."""

from pathlib import Path

ROOT = Path(__file__).parents[3]
STORED_FILES = ROOT / "tests/python/stored"
