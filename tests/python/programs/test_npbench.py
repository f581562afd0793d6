"""NPBench's kernels, from the checkout of it that the variable NPBENCH names."""

import os
from pathlib import Path

import numpy as np
import pytest

import stillframe as sf
from stillframe.bench.checking import judge, leaves
from stillframe.bench.workloads import npbench_kernels
from support.modes import text_forms_checked

CHECKOUT = os.environ.get("NPBENCH")
KERNELS = npbench_kernels(Path(CHECKOUT), "S", []) if CHECKOUT else []


@pytest.mark.skipif(not CHECKOUT, reason="NPBENCH names no checkout of NPBench")
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_has_numpys_bits_and_graphs_that_parse(kernel):
    function, make_arguments = kernel.load()

    def outcome(called):
        np.random.seed(0)  # One kernel's inputs come from the global generator.
        arguments = make_arguments()
        return list(leaves((called(*arguments), arguments)))

    decorated = sf.to_static(function)
    with text_forms_checked() as graphs:
        assert judge(outcome(function), outcome(decorated)) == "exact"
    assert sf.stats(decorated).compiled_calls == 1
    assert graphs.count > 0
