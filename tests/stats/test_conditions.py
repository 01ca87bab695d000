"""Comparing like with like: simulated processes on a machine whose speed changes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from pytest import approx

from pytest_spyre_perf.gate.assessment import assess
from pytest_spyre_perf.gate.budget import Budget
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.summary import summarised
from pytest_spyre_perf.model import Environment, Process, Run
from pytest_spyre_perf.stats.series import exactly

CALM, RESTLESS = [1] * 5, [1, 1.1, 1.25, 1.5, 1.6]


def run(machine=1.0, *, follows=1.0, code=1.0, probe="memory", **fields):
    """The workload slows as `machine ** follows`, and the probe sees `machine`."""
    speeds = machine * np.exp(np.linspace(-0.01, 0.01, 8))
    times = tuple(code * speeds**follows)
    time = exactly(float(np.mean(times)))
    blocks = {"wall": times, probe: tuple(speeds)}
    process = Process({"wall": time, "cpu": time}, blocks=blocks, **fields)
    return Run(process, Environment("cpu", {}, {}, {}), "", first_call_ms=1)


def wall(before, after, **limits):
    evidence = Evidence(after, summarised(before), stored=True)
    return assess(evidence, Budget({"wall": 0.1}, limits)).metrics["wall"]


@pytest.mark.parametrize("follows", [0, 0.5, 1])
@pytest.mark.parametrize(("code", "verdict"), [(1, "ok"), (1.4, "regressed")])
def test_a_workload_is_corrected_only_as_far_as_its_baseline_followed(follows, code, verdict):
    before = [run(machine, follows=follows) for machine in RESTLESS]
    found = wall(before, [run(1.25, follows=follows, code=code)] * 6)
    assert (1 + found.change, found.verdict) == (approx(code, rel=0.03), verdict)
    assert found.raw == approx(code * 1.25**follows, rel=0.01)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.floats(-3, 5), st.floats(0.4, 3))
def test_a_correction_is_never_against_its_probe_or_larger_than_it(follows, machine):
    before = [run(each, follows=follows) for each in RESTLESS]
    found = wall(before, [run(machine, follows=0)] * 3)
    low, high = sorted((1, machine))
    assert low / 1.03 <= found.raw / found.value <= high * 1.03


def test_a_steep_response_cannot_excuse_two_and_a_half_times():
    before = [run(each, follows=4) for each in (1, 1.05, 1.1, 1.2, 1.26)]
    assert wall(before, [run(1.26, follows=0, code=2.5)] * 3).verdict not in ("ok", "improved")


@pytest.mark.parametrize("probe", ["memory", "stream"])
def test_a_probe_that_the_baseline_never_saw_move_leaves_the_verdict_open(probe):
    before = [run(probe=probe)] * 5
    assert wall(before, [run(2, probe=probe)] * 6).verdict == "suspect"
    assert wall(before, [run(0.75, follows=0, probe=probe)] * 6).verdict != "regressed"


def probed(time, **probes):
    """One process, whose stretches all took `time` beside these probes."""
    blocks = {name: (value,) * 8 for name, value in (probes | {"wall": time}).items()}
    return replace(run(), timings=Process({"wall": exactly(time)}, blocks=blocks))


@pytest.mark.parametrize("slowed", ["python", "python memory"])
def test_slow_probes_that_the_baseline_never_met_are_doubt_even_as_a_minority(slowed):
    calm = dict.fromkeys(["python", "memory", "scatter", "dispatch", "arithmetic"], 1)
    slow = calm | dict.fromkeys(slowed.split(), 2)
    assert wall([probed(1, **calm)] * 5, [probed(1.2, **slow)] * 3).verdict == "suspect"


@pytest.mark.parametrize(("code", "verdict"), [(1, "ok"), (1.2, "regressed")])
@pytest.mark.parametrize("probe", [1, 1.6, 2.6])
def test_a_response_that_no_line_fits_is_followed(probe, code, verdict):
    time = {1: 1, 1.6: 1.55, 2.6: 1.6}
    before = [probed(ms, dispatch=each) for each, ms in time.items()] * 3
    found = wall(before, [probed(code * time[probe], dispatch=probe)] * 3)
    assert (1 + found.change, found.verdict) == (approx(code, rel=0.02), verdict)


def test_no_correction_turns_a_time_within_the_tolerance_into_a_regression():
    before = [run(each) for each in (1, 1.01, 1.3, 1.3, 1.3)]
    before[0] = run(0.8)
    for machine in (0.6, 0.75, 0.9):
        found = wall(before, [run(machine, follows=0, code=0.85)] * 3)
        assert found.raw < 1.1 * found.baseline
        assert found.verdict != "regressed"


def test_a_limit_is_held_against_the_raw_time():
    before = [run(each, code=10) for each in (1, 1.2, 1.5, 1.8, 2)]
    found = wall(before, [run(2, code=10)] * 3, wall=12)
    assert (found.verdict, found.raw) == ("over-budget", approx(20, rel=0.01))
    assert found.value < 12


@pytest.mark.parametrize(
    ("trouble", "explained"),
    [({"machine": 1.5}, 1.4), ({"queueing": 0.5}, 1.6)],
    ids=["slow memory", "queueing"],
)
def test_unseen_conditions_excuse_a_little_and_never_a_lot(trouble, explained):
    def verdict(code, **conditions):
        return wall([run()] * 5, [run(follows=0, code=code, **conditions)] * 3).verdict

    assert verdict(explained) == "regressed"
    assert verdict(explained, **trouble) == "suspect"
    assert verdict(3, **trouble) == "regressed"


def test_one_clear_process_is_not_outvoted_by_disturbed_ones():
    assert wall([run()] * 5, [run(), *[run(code=2, queueing=0.7)] * 2]).change < 0.05
