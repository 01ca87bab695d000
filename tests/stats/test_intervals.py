"""The statistics apart from any clock: seeded simulations of processes and their samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_spyre_perf.rules.metrics import HOST_FLOOR
from pytest_spyre_perf.rules.thresholds import DEFAULTS
from pytest_spyre_perf.stats import verdict
from pytest_spyre_perf.stats.interval import Observation, between, paired
from pytest_spyre_perf.stats.series import summarise
from pytest_spyre_perf.stats.steady import drift, settled

TRIALS, CONFIDENCE = 300, DEFAULTS.confidence
quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
times = st.lists(st.floats(1e-3, 1e4), min_size=1, max_size=8)


def skewed(rng):
    return 1 + rng.lognormal(-3, 1, 96)


def outliers(rng):
    return rng.normal(1, 0.01, 96) * np.where(np.arange(96) == rng.integers(96), 20, 1)


def autocorrelated(rng):
    return np.exp(np.convolve(rng.normal(0, 0.01, 115), np.ones(20), "valid"))


def processes(rng, noise, count, spread, change=0.0):
    offsets = (1 + change) * np.exp(rng.normal(0, spread, count))
    found = [summarise((noise(rng) * offset).tolist(), DEFAULTS) for offset in offsets]
    return [Observation(one.value, one.error) for one in found]


@pytest.mark.parametrize("noise", [skewed, outliers, autocorrelated])
@pytest.mark.parametrize(("spread", "after"), [(0.025, 1), (0.04, 3), (0.08, 5)])
def test_intervals_cover_at_about_their_stated_rate(noise, spread, after):
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(TRIALS):
        old, new = processes(rng, noise, 5, spread), processes(rng, noise, after, spread, 0.2)
        estimate = between(old, new, HOST_FLOOR, DEFAULTS)
        covered += estimate.low <= 0.2 <= estimate.high
    sampling_error = 3 * (CONFIDENCE * (1 - CONFIDENCE) / TRIALS) ** 0.5
    assert covered / TRIALS >= CONFIDENCE - sampling_error - 0.01


@pytest.mark.parametrize(("change", "least", "most"), [(0, 0, 0.005), (0.2, 0.95, 1)])
def test_the_rule_spares_unchanged_code_and_catches_twenty_percent(change, least, most):
    rng = np.random.default_rng(1)
    red = 0
    for _ in range(TRIALS):
        old, new = processes(rng, skewed, 5, 0.03), processes(rng, skewed, 3, 0.03, change)
        red += verdict.decide(between(old, new, HOST_FLOOR, DEFAULTS), 0.1) == "regressed"
    assert least <= red / TRIALS <= most


def test_the_detectable_slowdown_is_caught_about_nine_times_in_ten():
    rng = np.random.default_rng(2)
    alike = [Observation(1.0)]
    change = verdict.detectable(between(alike * 5, alike * 3, HOST_FLOOR, DEFAULTS), 0.1)
    caught = 0
    for _ in range(TRIALS):
        old, new = processes(rng, skewed, 5, 0.02), processes(rng, skewed, 3, 0.02, change)
        caught += verdict.decide(between(old, new, HOST_FLOOR, DEFAULTS), 0.1) == "regressed"
    assert 0.85 <= caught / TRIALS < 1


def test_ok_needs_an_interval_that_rules_out_twice_the_tolerance():
    now = [Observation(1.0)] * 3
    for values, expected in (([1] * 5, "ok"), ([0.7, 0.85, 1, 1.15, 1.4], "inconclusive")):
        estimate = between([Observation(value) for value in values], now, HOST_FLOOR, DEFAULTS)
        assert verdict.decide(estimate, 0.1) == expected


def test_a_process_known_to_be_rough_does_not_widen_the_interval():
    steady, now = [Observation(1.0, 0.01)] * 2, [Observation(1.15)] * 3
    rough = [Observation(0.9, 0.1), Observation(1.06, 0.1), Observation(1.12, 0.1)]
    assert verdict.decide(between(steady + rough, now, HOST_FLOOR, DEFAULTS), 0.1) == "regressed"


def test_paired_intervals_cover():
    rng = np.random.default_rng(3)
    covered = 0
    for _ in range(TRIALS):
        ratios = [Observation(1.1 * np.exp(rng.normal(0, 0.02))) for _ in range(4)]
        estimate = paired(1.0, ratios, 0.015, DEFAULTS)
        covered += estimate.low <= 0.1 <= estimate.high
    assert covered / TRIALS >= 0.95


@quick
@given(times, times, st.floats(1e-2, 1e2))
def test_an_estimate_lies_in_its_interval_and_has_no_unit(before, after, scale):
    one, scaled = (
        between(
            *([Observation(t * k) for t in side] for side in (before, after)), HOST_FLOOR, DEFAULTS
        )
        for k in (1, scale)
    )
    assert -1 <= one.low <= one.change <= one.high
    assert 1 + scaled.change == pytest.approx(1 + one.change, rel=1e-6)


@quick
@given(times)
def test_the_same_processes_are_never_a_change(values):
    side = [Observation(value) for value in values]
    assert verdict.decide(between(side, side, HOST_FLOOR, DEFAULTS), 0.02) in ("ok", "inconclusive")


def test_a_cost_paid_on_every_tenth_call_moves_the_centre():
    assert summarise(([1.0] * 9 + [11.0]) * 30, DEFAULTS).value == pytest.approx(2)


def test_a_trend_is_a_drift_and_a_step_or_noise_is_not():
    rng = np.random.default_rng(4)
    assert drift(np.linspace(1, 2, 100).tolist(), DEFAULTS.drift) > 0.5
    assert drift([1.0] * 50 + [2.0] * 50, DEFAULTS.drift) == 0
    assert not any(drift(skewed(rng).tolist(), DEFAULTS.drift) for _ in range(100))
    assert not settled(np.linspace(3, 1, 30).tolist(), DEFAULTS)
    assert settled([3.0] * 10 + [1.0] * 20, DEFAULTS)
