"""The programs of `stillframe bench` that were written without regard to the compiler."""

import logging

import pytest

import stillframe as sf
from modes import retiring_off
from stillframe.bench.checking import judge, leaves
from stillframe.bench.workloads import FIELDS, Shipped


@pytest.mark.parametrize("name", FIELDS)
def test_is_right_and_breaks_only_on_the_standard_library(name, caplog):
    function, make_arguments = Shipped(name).load()
    decorated = sf.try_ast(function)
    with caplog.at_level(logging.INFO, "stillframe"), retiring_off():
        got = decorated(*make_arguments())
    assert judge(list(leaves(function(*make_arguments()))), list(leaves(got))) != "wrong"
    assert (sf.stats(decorated).compiled_calls, sf.stats(decorated).hand_backs) == (1, 0)
    breaks = [text for text in caplog.messages if text.startswith("graph break")]
    others = ("product`", "pairwise`", "`reduce`")
    assert [text for text in breaks if not any(other in text for other in others)] == []
