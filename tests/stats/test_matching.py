"""Comparing like with like: simulated processes on a machine whose speed changes."""

import numpy as np
import pytest
from pytest import approx

from pytest_spyre_perf.measure.company import Accounts
from pytest_spyre_perf.model import Level, Process
from pytest_spyre_perf.stats import matching
from pytest_spyre_perf.stats.series import exactly
from pytest_spyre_perf.stats.verdict import decide


def process(rng, machine, *, follows=1.0, code=1.0, waiting=0.0, neighbours=0.0):
    """The workload slows as `machine ** follows`, and the memory probe sees `machine`."""
    memory = machine * np.exp(rng.normal(0, 0.01, 8))
    times = tuple(code * memory**follows * np.exp(rng.normal(0, 0.01, 8)))
    value = float(np.median(times))
    level = Level(0.02, {"wall": value, "cpu": value}, waiting=waiting)
    blocks = {"wall": times, "canary": (0.02,) * 8, "memory": tuple(memory)}
    return Process({"wall": exactly(value)}, (level,), blocks=blocks, neighbours=neighbours)


def estimate(machines, machine, follows=1.0, **now):
    rng = np.random.default_rng(0)
    before = [process(rng, each, follows=follows) for each in machines]
    after = [process(rng, machine, follows=follows, **now) for _ in range(3)]
    return matching.stored(before, after, "wall")


@pytest.mark.parametrize("follows", [0, 0.5, 1])
@pytest.mark.parametrize(("code", "verdict"), [(1, "ok"), (1.25, "regressed")])
def test_a_workload_is_corrected_only_as_far_as_its_baseline_followed(follows, code, verdict):
    found = estimate([1, 1.1, 1.25, 1.5, 1.6], 1.55, follows, code=code)
    assert 1 + found.change == approx(code, rel=0.06)
    assert decide(found, 0.1) == verdict


@pytest.mark.parametrize(
    ("trouble", "explained"),
    [({"machine": 2.5}, 1.2), ({"waiting": 0.4}, 1.6), ({"neighbours": 0.9}, 1.2)],
    ids=["slow memory", "queueing", "busy neighbours"],
)
def test_unseen_conditions_excuse_a_little_and_never_a_lot(trouble, explained):
    def verdict(code, **conditions):
        return decide(estimate([1] * 5, **{"machine": 1} | conditions, follows=0, code=code), 0.1)

    assert verdict(explained) == "regressed"
    assert verdict(explained, **trouble) == "inconclusive"
    assert verdict(3, **trouble) == "regressed"


def test_one_clear_process_is_not_outvoted_by_disturbed_ones():
    rng = np.random.default_rng(1)
    after = [process(rng, 1), *(process(rng, 1, code=2, waiting=0.5) for _ in range(4))]
    found = matching.stored([process(rng, 1) for _ in range(5)], after, "wall")
    assert decide(found, 0.1) == "ok"


def test_stolen_time_and_neighbours_are_told_from_our_own_work():
    start = Accounts()
    assert Accounts(ours=100, busy=100, idle=100).shares_since(start) == (0, 0)
    assert Accounts(ours=100, busy=190, idle=10).shares_since(start) == (0, 0.9)
    assert Accounts(ours=75, busy=75, stolen=25, idle=100).shares_since(start) == (0.25, 0)
