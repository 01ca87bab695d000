"""What the rules for times say about a slowdown."""

from pytest_spyre_perf.gate.budget import Budget
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.explain.rates import rates
from pytest_spyre_perf.gate.judge import Case, judge
from pytest_spyre_perf.gate.summary import summarised
from pytest_spyre_perf.model import Entry, Environment, Op, Process, Profile, Run, Work
from pytest_spyre_perf.stats.series import exactly


def run(ms, **fields):
    timings = Process({"wall": exactly(ms), "cpu": exactly(ms)})
    return Run(timings, Environment("cpu", {}, {}, {}), "", **fields)


def test_wall_and_cpu_time_share_one_note():
    budget = Budget({"wall": 0.1, "cpu": 0.1}, limits={"wall": 3.0})
    result = judge(Case("t", budget, Evidence([run(8)], summarised([run(2)])))).result
    assert (result.verdict, result.metrics["cpu"].verdict) == ("over-budget", "regressed")
    assert [note.partition(" (")[0] for note in result.notes] == ["regressed: wall time +300.0%"]


def test_no_op_takes_longer_than_its_call():
    work = Work({}, (Op("aten::mm", calls=1, flops=1e6, traffic=1e6),))
    profile = Profile(1, (Entry("aten::mm", "op", 1, 5, 5),))
    assert [rate.ms for rate in rates(Evidence([run(2, work=work, profile=profile)]))] == [2, 2]
