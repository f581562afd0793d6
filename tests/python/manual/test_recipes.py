"""The recipes of docs/callbacks.md, as they stand there."""

import re

import numpy as np
import pytest

import stillframe as sf
from recipes import load, recipes
from support.modes import retiring_off

# An optimiser that takes finite differences magnifies a change in the last bit.
TOLERANCES = {"solve_ivp": 1e-9, "minimize": 1e-3, "curve_fit": 1e-6}
TITLES = [*TOLERANCES, "rolling.apply", "apply_ufunc", "to_numpy"]


def test_every_recipe_is_tested():
    assert list(recipes()) == TITLES


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.sampled(3)
def test_it_compiles_once_and_agrees(title):
    source = recipes()[title]
    if "xarray" in source:
        pytest.importorskip("xarray")
    plain, decorated = load(source, is_decorated=False), load(source, is_decorated=True)
    with retiring_off():
        got = decorated["run"]()
    np.testing.assert_allclose(got, plain["run"](), rtol=TOLERANCES.get(title, 0))
    stats = sf.stats(decorated[re.search(r"try_ast\ndef (\w+)", source)[1]])
    assert (stats.compiled_calls, stats.compilations) == (stats.calls, 1)
    assert (stats.graph_breaks > 0) == (title == "to_numpy")
