"""A seeded share of what `./dev fuzz` runs."""

import pytest

from fuzz.aliases import run_alias_program
from fuzz.calls import run_call_program
from fuzz.nests import run_nest
from fuzz.runner import run_program, run_with_hand_backs
from support.modes import forced_heat

BATCH = 50
HAND_BACK_BATCH = 12
# This program has a `dot` of one term with infinities, whose warnings only NumPy's own call knows.
LEFT_TO_NUMPY = {196: "handed back"}


@pytest.mark.parametrize("first", range(0, 5 * BATCH, BATCH))
@pytest.mark.sampled(1)
def test_random_programs_agree_and_compile(first):
    outcomes = {seed: run_program(seed) for seed in range(first, first + BATCH)}
    tidy = {seed: outcome.kind for seed, outcome in outcomes.items() if not outcome.families}
    assert {
        seed: kind for seed, kind in tidy.items() if kind not in ("compiled", "raised", "warned")
    } == {seed: kind for seed, kind in LEFT_TO_NUMPY.items() if seed in outcomes}
    # The others raise or catch exceptions on purpose.
    assert sum(outcome.kind == "compiled" for outcome in outcomes.values()) >= 0.6 * BATCH
    assert any(outcome.graph_breaks for outcome in outcomes.values())


@pytest.mark.parametrize("first", range(1000, 1000 + 3 * HAND_BACK_BATCH, HAND_BACK_BATCH))
@pytest.mark.sampled(1)
def test_a_hand_back_at_any_snapshot_changes_nothing(first):
    outcomes = [run_with_hand_backs(seed) for seed in range(first, first + HAND_BACK_BATCH)]
    assert sum(outcome.forced_hand_backs > 0 for outcome in outcomes) >= 0.75 * HAND_BACK_BATCH


@pytest.mark.parametrize(
    ("cpu", "first"), [("", 0), ("x86-64-v3", 30), ("x86-64", 60)], indirect=["cpu"]
)
@pytest.mark.sampled(2)
def test_random_nests_agree_and_are_reordered(cpu, first):
    outcomes = [run_nest(seed) for seed in range(first, first + 30)]
    assert {"vectorised", "tiled_kernels"} <= {
        name for found in outcomes for name in found.families
    }


@pytest.mark.parametrize(("cpu", "first"), [("x86-64-v3", 300), ("x86-64", 330)], indirect=["cpu"])
@pytest.mark.sampled(1)
def test_random_programs_on_lesser_processors(cpu, first):
    assert sum(run_program(seed).kind == "compiled" for seed in range(first, first + 30)) >= 15


@pytest.mark.parametrize(
    "seeds", [range(425, 450), pytest.param(range(400, 450), marks=pytest.mark.long)]
)
def test_random_programs_in_hot_regions(seeds):
    with forced_heat():
        assert sum(run_program(seed).kind == "compiled" for seed in seeds) >= 0.6 * len(seeds)


@pytest.mark.parametrize("first", [0, 10, 20])
@pytest.mark.sampled(1)
def test_random_rebinding_keeps_identities(first):
    assert {run_alias_program(seed).kind for seed in range(first, first + 10)} == {"compiled"}


@pytest.mark.parametrize("first", [0, 8, 16])
@pytest.mark.sampled(1)
def test_random_functions_on_shared_objects(first):
    assert sum(run_call_program(seed).kind == "compiled" for seed in range(first, first + 8)) >= 5
