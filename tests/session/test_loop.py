"""When a test is measured again."""

import pytest

from pytest_spyre_perf.gate.budget import Budget
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.judge import undecided
from pytest_spyre_perf.model import Environment, Process, Run
from pytest_spyre_perf.session.loop import Known, gather
from pytest_spyre_perf.stats.series import exactly


@pytest.mark.parametrize(("decided_after", "rounds"), [(1, 1), (2, 3), (3, 3), (4, 6), (99, 6)])
def test_a_comparison_is_read_only_at_a_look(decided_after, rounds):
    asked = []

    def executor(tests):
        asked.append(tests)
        return {"a": Known(len(asked), True, len(asked) < decided_after), "b": Known(1, True)}

    gather(executor(["a"]), executor, (1, 3, 6))
    assert asked == [["a"]] * rounds


@pytest.mark.parametrize(
    ("steady", "more"),
    [([True, False], True), ([True, False, True], False), ([False, False], False)],
)
def test_processes_that_disagree_on_steadiness_get_another(steady, more):
    timings, environment = Process({"wall": exactly(1)}), Environment("cpu", {}, {}, {})
    runs = [Run(timings, environment, "", first_call_ms=1, steady=each) for each in steady]
    assert undecided(Evidence(runs), Budget({}, {})) is more
