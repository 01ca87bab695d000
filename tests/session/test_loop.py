"""When a test is measured again."""

import pytest

from pytest_spyre_perf.gate.budget import Budget
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.judge import Case, is_open
from pytest_spyre_perf.model import Environment, Process, Run
from pytest_spyre_perf.session.loop import settle
from pytest_spyre_perf.stats.series import exactly
from pytest_spyre_perf.workers.worker import OutOfTimeError


@pytest.mark.parametrize(("decided_after", "rounds"), [(0, 0), (1, 2), (2, 2), (3, 5), (99, 5)])
def test_a_verdict_is_read_only_at_a_look(decided_after, rounds):
    asked = []

    def again(tests):
        asked.append(tests)
        return tests

    settle(["open", "plain"], lambda t: t == "open" and len(asked) < decided_after, again, (2, 3))
    assert asked == [["open"]] * rounds


def test_running_out_of_time_ends_all_rounds():
    asked = []

    def again(tests):
        asked.append(tests)
        raise OutOfTimeError

    settle(["open"], bool, again, (2, 3))
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("drifts", "more"),
    [([0], False), ([1], True), ([0, 1], True), ([0, 1, 0], False), ([1, 1, 1], False)],
)
def test_it_takes_a_majority_of_three_to_say_that_time_drifts(drifts, more):
    timings, environment = Process({"wall": exactly(1)}), Environment("cpu", {}, {}, {})
    runs = [Run(timings, environment, "", first_call_ms=1, drift=each) for each in drifts]
    assert is_open(Case("", Budget(), Evidence(runs))) is more
