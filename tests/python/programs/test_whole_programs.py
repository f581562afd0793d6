"""The programs of `stillframe bench` that were written without regard to the compiler."""

import logging

import pytest

import stillframe as sf
from stillframe.bench.checking import judge, leaves
from stillframe.bench.workloads import FIELDS, Shipped
from support.modes import retiring_off, text_forms_checked

# They use `Counter`, `groupby`, `cached_property` and the like, which are graph breaks.
WITH_BREAKS = (
    *("monetary_var", "phylogeny_likelihood", "seismic_tomography"),
    *("smog_kinetics", "voronoi_survey", "drug_dosing", "forest_stand", "protein_ensemble"),
    "spectrum_auction",
)
WITH_HAND_BACKS = ("chess_ratings", "powder_pattern")


def run_and_compare(name, caplog):
    function, make_arguments = Shipped(name).load()
    decorated = sf.try_ast(function)
    with (
        caplog.at_level(logging.INFO, "stillframe"),
        retiring_off(),
        text_forms_checked() as graphs,
    ):
        got = decorated(*make_arguments())
    assert judge(list(leaves(function(*make_arguments()))), list(leaves(got))) == "exact"
    stats = sf.stats(decorated)
    assert stats.compilations > 0
    assert graphs.count > 0
    assert (stats.compiled_calls, stats.hand_backs) == (
        (0, 1) if name in WITH_HAND_BACKS else (1, 0)
    )


@pytest.mark.parametrize("name", WITH_BREAKS + WITH_HAND_BACKS)
@pytest.mark.sampled(3)
def test_is_right_across_its_breaks(name, caplog):
    run_and_compare(name, caplog)


@pytest.mark.parametrize(
    "name", [name for name in FIELDS if name not in WITH_BREAKS + WITH_HAND_BACKS]
)
@pytest.mark.sampled(6)
def test_is_right_and_has_no_break(name, caplog):
    run_and_compare(name, caplog)
    assert [text for text in caplog.messages if text.startswith("graph break")] == []
