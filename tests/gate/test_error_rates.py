"""The rates that docs/method.md states, by the simulation of benchmarks/gate."""

import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks/gate/simulate.py"


@pytest.mark.parametrize(("spread", "most"), [(0.02, 0), (0.05, 0.005), (0.08, 0.01), (0.1, 0.02)])
def test_the_whole_procedure_seldom_makes_a_false_claim(spread, most):
    simulate, trials = runpy.run_path(str(SCRIPT))["simulate"], 200
    (unchanged, _), (slower, _) = (simulate(spread, change, trials) for change in (0, 0.2))
    allowed = trials * most + 2 * (trials * most) ** 0.5
    assert max(unchanged["regressed"], slower["ok"]) <= allowed
    assert min(unchanged["ok"], slower["regressed"]) > trials * (0.9 if spread <= 0.05 else 0.3)
