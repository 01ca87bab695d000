"""Long calls: a cost if they recur, and never dropped for being long."""

import numpy as np
import pytest
from pytest import approx

from pytest_spyre_perf.rules.thresholds import DEFAULTS
from pytest_spyre_perf.stats.recurring import per_call
from pytest_spyre_perf.stats.windows import Samples, Window, timings


def windows(times, queued=lambda ms: 0):
    return [Window({"wall": [ms]}, {"canary": 1}, queued(ms)) for ms in times]


def centre(windows):
    return timings(windows, DEFAULTS, threaded=False).metrics["wall"].value


@pytest.mark.parametrize("period", [2, 3, 7, 10, 33, 50])
@pytest.mark.parametrize("share", [0.2, 1, 10])
@pytest.mark.parametrize("phase", [0, 1])
def test_any_period_and_length_counts_in_full_whatever_the_phase(period, share, phase):
    times = [1 + share * period * ((i + phase) % period == 0) for i in range(160)]
    assert centre(windows(times)) == approx(1 + share, rel=0.03)
    assert per_call(times, DEFAULTS) == approx(1 + share, rel=0.03)


def test_a_cost_that_comes_at_random_counts_too():
    times = 1 + 10 * (np.random.default_rng(0).random(1000) < 0.1)
    assert centre(windows(times.tolist())) == approx(times.mean(), rel=0.03)


def test_one_long_call_is_no_cost_but_is_left_open():
    taken = windows([1] * 50 + [100] + [1] * 50)
    assert centre(taken) == approx(1)
    assert Samples(taken, "wall", DEFAULTS, threaded=False).undecided == approx(0.98, abs=0.01)


def test_waiting_for_a_cpu_is_no_cost():
    assert centre(windows([1, 1, 1, 5] * 40, lambda ms: ms - 1)) == approx(1)


def test_long_calls_that_were_preempted_still_count():
    taken = windows(([1] * 7 + [18]) * 20, lambda ms: 9 * (ms > 1))
    assert centre(taken) == approx(2)
    assert np.quantile(Samples(taken, "wall", DEFAULTS, threaded=False).unqueued, 0.95) == approx(9)
