"""Results follow the NumPy that is loaded, also if it is newer than any that was tested."""

import numpy as np
import pytest

from operations import recording
from stillframe._jit.trials import releases
from support.modes import retiring_off
from support.oracle import compare
from support.processes import run_python

SINGLES, PLACES = np.array([1.5, -2.25, 0.1], "f4"), np.array([0, 1, 1])


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a ** np.float64(2),
        lambda a: (abs(a) ** np.float64(0.5), a ** np.int64(-1), a.astype("i1") ** 2.0),
        lambda a: np.power(a * np.array([np.inf, -0.0, -np.inf]), 0.5),
        lambda a: (a * 1j + 1) ** 1.0,
        lambda a: np.cov(a[None], rowvar=False, ddof=0),
        lambda a: np.clip(a, min=0.5),
        lambda a: np.reshape(a, shape=(3, 1)),
        lambda a: np.maximum(a, 1, a),
        lambda a: (np.multiply.outer(a, 0.1), np.add.outer(10, a.astype("i1"))),
        lambda a: np.multiply.at(a, PLACES, 0.7),
        lambda a: np.add.at(a.astype("i1"), PLACES, 300),
        lambda a: np.linspace(a[0] * np.inf, np.inf, 3),
        lambda a: (np.append(a, 0.1), np.append(a.astype(float), 0.1)),
    ],
)
def test_what_has_changed_between_releases(function):
    with retiring_off():
        stats = compare(function, SINGLES, owners=False)
    assert stats.compiled_calls + stats.hand_backs == 1


# It stands in for a release whose `np.diff` has changed, by a digest that no longer fits.
NEWER = """
import numpy as np
np.__version__ = "2.99.0"
import stillframe as sf
from stillframe._jit.trials import releases

for name in "np.diff", "np.cumsum", "__mul__", "getitem":
    cases = releases.recorded()[name]
    cases.update({source: releases.digest_of(source) for source in cases})
for name in "np.diff", "__pow__":
    cases = releases.recorded()[name]
    cases[min(cases)] = "changed"

def function(a):
    return np.cumsum(np.diff(a[1:] * a[0])) ** 2

a, decorated = np.arange(9.0) / 7 + 1, sf.to_static(function)
assert decorated(a).tobytes() == function(a).tobytes()
lines = sf.preview(decorated, a).graph.splitlines()
print(*[line.split('"')[1] for line in lines if "role=library_call" in line])
"""


def test_a_function_that_a_newer_release_has_changed_is_a_library_call():
    calls = run_python("-c", NEWER).split()
    assert [name in call for name, call in zip(["np.diff", "__pow__"], calls, strict=True)] == [
        True
    ] * 2


def test_a_digest_shows_a_change_of_dtype_bits_or_warnings():
    sources = ["a + b", "(a + b).astype(float)", "a + b * 3 / 3", "(a + b, np.float64(1) / 0)[0]"]
    assert len({releases.digest_of(f"result = {source}") for source in sources}) == len(sources)


def test_the_recorded_cases_are_those_of_the_table():
    """`./dev numpy-cases 3.15` records them again."""
    recorded = {name: set(cases) for name, cases in releases.recorded().items()}
    wanted = {name: set(sources) for name, sources in recording.sources_by_function().items()}
    assert {name: recorded.get(name) for name in wanted} == wanted


@pytest.mark.skipif(not np.__version__.startswith("2.6."), reason="they are of NumPy 2.6")
def test_the_newest_tested_release_gives_the_recorded_digests():
    assert [name for name in releases.recorded() if not releases.behaves_as_tested(name)] == []
