"""docs/numpy.md says what the compiler's table does, and real code is covered."""

import re

import numpy as np

from numpy_coverage import table
from support.paths import ROOT

PAGE = (ROOT / "docs" / "numpy.md").read_text()


def listed(page):
    kinds = {}
    for section in page.split("\n### ")[1:]:
        prefix = section.split("`")[1]
        for kind, names in re.findall(r"\*\*(.+?):\*\*([^*]+)", section):
            kinds |= {f"{prefix}.{name}": kind.lower() for name in re.findall("`(.+?)`", names)}
    return kinds


def test_page_is_current():
    """Run `./dev numpy-table` if it is not."""
    version = re.search(r"with NumPy (\d+\.\d+)", PAGE)[1]
    if np.__version__.startswith(f"{version}."):
        assert table.page() == PAGE
    written = listed(PAGE)
    present = [f"{prefix}.{name}" for prefix, names in table.public_names() for name in names]
    common = {name: written[name] for name in present if name in written}
    assert len(common) > 500
    assert common == {name: table.support_of(name) for name in common}


def test_real_code_is_covered():
    counts = table.shares()
    assert counts["native"] >= 0.85 * counts.total()
    assert counts["native"] + counts["library call"] >= 0.95 * counts.total()
