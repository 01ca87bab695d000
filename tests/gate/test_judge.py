"""When a verdict asks for another process."""

import pytest

from pytest_spyre_perf.gate.budget import Budget
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.judge import wants_more
from pytest_spyre_perf.model import Environment, Process, Run
from pytest_spyre_perf.stats.series import exactly


@pytest.mark.parametrize(
    ("steady", "more"),
    [([True, False], True), ([True, False, True], False), ([False, False], False)],
)
def test_processes_that_disagree_on_steadiness_get_another(steady, more):
    timings, environment = Process({"wall": exactly(1)}), Environment("cpu", {}, {}, {})
    runs = [Run(timings, environment, "", None, steady=each) for each in steady]
    assert wants_more(Evidence(runs), Budget({}, {})) is more
