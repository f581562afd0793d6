"""A seeded share of what `./dev fuzz` runs."""

import pytest

from fuzz.runner import run_program

BATCH = 50


@pytest.mark.parametrize("first", range(0, 10 * BATCH, BATCH))
def test_random_programs_agree_and_compile(first):
    outcomes = {seed: run_program(seed) for seed in range(first, first + BATCH)}
    assert [seed for seed, compiled in outcomes.items() if compiled is False] == []
    assert sum(map(bool, outcomes.values())) > 0.8 * BATCH
