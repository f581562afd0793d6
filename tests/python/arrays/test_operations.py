"""Every native function of NumPy, across dtypes, layouts, ranks, empty axes and special values."""

import os
import re

import numpy as np
import pytest

from operations.listing import LINES, NATIVE, UFUNCS, ufunc_case
from operations.running import run_case
from support.modes import retiring_off


@pytest.mark.parametrize("case", [*LINES, *map(ufunc_case, UFUNCS)])
@pytest.mark.sampled(30)
def test_agrees_with_numpy_and_runs_natively(case):
    with retiring_off():
        ways = run_case(case, examples=int(os.environ.get("EXAMPLES", "20")))
    assert ways["break"] == 0
    assert ways["native"] > 0, ways


def test_every_native_function_has_a_case():
    """Draws have tests of their own, as has `errstate`."""
    text = " ".join(LINES)

    def is_covered(name):
        function = getattr(np, name[3:], None) if name.startswith("np.") else None
        if function is not None:
            same = [other for other in NATIVE if getattr(np, other[3:], None) is function]
            return function in UFUNCS.values() or any(
                f"{other}(" in text or f"{other}[" in text for other in same
            )
        spelling = name if name.startswith("np.") else "." + name.rpartition(".")[2]
        return f"{spelling}(" in text

    wanted = [name for name in NATIVE if not re.match(r"np.random|Generator|np.errstate", name)]
    assert [name for name in wanted if not is_covered(name)] == []
