"""The statistics apart from any clock: seeded simulations of processes and their samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_spyre_perf.stats import verdict
from pytest_spyre_perf.stats.interval import (
    CONFIDENCE,
    HOST_SPREAD,
    Estimate,
    Observation,
    between,
    paired,
)
from pytest_spyre_perf.stats.series import LOWER_QUARTILE, summarise
from pytest_spyre_perf.stats.steady import drift, settled

TRIALS = 300
quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
times = st.lists(st.floats(1e-3, 1e4), min_size=1, max_size=8)


def skewed(rng):
    return 1 + rng.lognormal(-3, 1, 96)


def outliers(rng):
    return rng.normal(1, 0.01, 96) * np.where(rng.random(96) < 0.03, 20, 1)


def autocorrelated(rng):
    return np.exp(np.convolve(rng.normal(0, 0.01, 115), np.ones(20), "valid"))


def processes(rng, noise, count, spread, change=0.0):
    offsets = (1 + change) * np.exp(rng.normal(0, spread, count))
    return [summarise(noise(rng) * offset, LOWER_QUARTILE) for offset in offsets]


@pytest.mark.parametrize("noise", [skewed, outliers, autocorrelated])
@pytest.mark.parametrize(("spread", "after"), [(0.025, 1), (0.04, 3), (0.08, 5)])
def test_intervals_cover_at_about_their_stated_rate(noise, spread, after):
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(TRIALS):
        old, new = processes(rng, noise, 5, spread), processes(rng, noise, after, spread, 0.2)
        estimate = between(old, new, HOST_SPREAD)
        covered += estimate.low <= 0.2 <= estimate.high
    sampling_error = 3 * (CONFIDENCE * (1 - CONFIDENCE) / TRIALS) ** 0.5
    assert covered / TRIALS >= CONFIDENCE - sampling_error - 0.01


@pytest.mark.parametrize(("change", "least", "most"), [(0, 0, 0.005), (0.2, 0.95, 1)])
def test_the_rule_spares_unchanged_code_and_catches_twenty_percent(change, least, most):
    rng = np.random.default_rng(1)
    red = 0
    for _ in range(TRIALS):
        old, new = processes(rng, skewed, 5, 0.03), processes(rng, skewed, 3, 0.03, change)
        red += verdict.decide(between(old, new, HOST_SPREAD), 0.1) == "regressed"
    assert least <= red / TRIALS <= most


def test_the_detectable_slowdown_is_caught_about_nine_times_in_ten():
    rng = np.random.default_rng(2)
    alike = [Observation(1.0)]
    change = verdict.detectable(between(alike * 5, alike * 3, HOST_SPREAD), 0.1)
    caught = 0
    for _ in range(TRIALS):
        old, new = processes(rng, skewed, 5, 0.02), processes(rng, skewed, 3, 0.02, change)
        caught += verdict.decide(between(old, new, HOST_SPREAD), 0.1) == "regressed"
    assert 0.85 <= caught / TRIALS < 1


def test_more_processes_are_not_spent_on_the_baseline_s_own_uncertainty():
    wide = [Observation(value) for value in (0.8, 0.9, 1, 1.1, 1.25)]
    for value, hopeless in ((1.05, True), (1.3, False)):
        estimate = between(wide, [Observation(value)] * 3, HOST_SPREAD)
        assert verdict.cannot_fail(estimate, 0.1, 3) == hopeless


def test_a_process_known_to_be_rough_does_not_widen_the_interval():
    steady, now = [Observation(1.0, 0.01)] * 2, [Observation(1.15)] * 3
    rough = [Observation(0.9, 0.1), Observation(1.06, 0.1), Observation(1.12, 0.1)]
    assert verdict.decide(between(steady + rough, now, HOST_SPREAD), 0.1) == "regressed"


def test_paired_intervals_cover():
    rng = np.random.default_rng(3)
    covered = 0
    for _ in range(TRIALS):
        ratios = [Observation(1.1 * np.exp(rng.normal(0, 0.02))) for _ in range(4)]
        estimate = paired(1.0, ratios, 0.015)
        covered += estimate.low <= 0.1 <= estimate.high
    assert covered / TRIALS >= 0.95


@quick
@given(times, times, st.floats(1e-2, 1e2))
def test_an_estimate_lies_in_its_interval_and_has_no_unit(before, after, scale):
    one, scaled = (
        between(*([Observation(t * k) for t in side] for side in (before, after)), HOST_SPREAD)
        for k in (1, scale)
    )
    assert -1 <= one.low <= one.change <= one.high
    assert 1 + scaled.change == pytest.approx(1 + one.change, rel=1e-6)


@quick
@given(times)
def test_the_same_processes_are_always_ok(values):
    side = [Observation(value) for value in values]
    assert verdict.decide(between(side, side, HOST_SPREAD), 0.02) == "ok"


def test_a_cost_paid_on_every_tenth_call_moves_the_centre():
    assert summarise(([1.0] * 9 + [11.0]) * 30, LOWER_QUARTILE).value > 1.5


def test_a_trend_is_a_drift_and_a_step_or_noise_is_not():
    rng = np.random.default_rng(4)
    assert drift(np.linspace(1, 2, 100).tolist()) > 0.5
    assert drift([1.0] * 50 + [2.0] * 50) == 0
    assert not any(drift(skewed(rng).tolist()) for _ in range(100))
    assert not settled(np.linspace(3, 1, 30).tolist())
    assert settled([3.0] * 10 + [1.0] * 20)


def test_an_interval_that_barely_clears_no_change_does_not_end_the_search():
    barely = Estimate(1, 1.21, 0.21, 0.004, 0.46, error=0.07, fixed_error=0.04)
    assert verdict.decide(barely, 0.1) == "regressed"
    assert not verdict.plainly_slower(barely, 0.1)
    assert verdict.plainly_slower(
        Estimate(1, 1.3, 0.3, 0.08, 0.57, error=0.07, fixed_error=0.04), 0.1
    )
