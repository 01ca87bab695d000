"""The priced change, on tables whose times are known."""

import pytest
from msgspec.structs import replace
from pytest import approx

from pytest_spyre_perf.gate.budget import merge, parse_budget
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.judge import Case, is_open, judge
from pytest_spyre_perf.gate.summary import summarised
from pytest_spyre_perf.model import Environment, Op, Process, Run, Work
from pytest_spyre_perf.stats.series import exactly

BUDGET = merge([parse_budget((), {"tolerance": {"work": "3%"}})], None, 0.1)
MM = Op("aten::mm", "m.py:1", "y = x @ w", "float32[8,8]", calls=3, flops=300, ms=9)
ADD = Op("aten::add", "m.py:2", "y = y + b", "float32[8]", calls=1, ms=1)
CLONE = Op("aten::clone", "m.py:3", "y = y.clone()", "float32[8]", calls=2, ms=0.6)


def run(*ops, machine=1.0, wall_ms=10.0, torch="2"):
    rows = tuple(replace(op, ms=op.ms * machine) for op in ops)
    calls = sum(op.calls for op in ops)
    work = Work({"ops": (calls, calls)}, rows, total_ms=sum(op.ms for op in rows))
    environment = Environment("cpu", {}, {}, {"torch": torch})
    return Run(Process({"wall": exactly(wall_ms)}), environment, "", work=work, first_call_ms=1)


def gate(*now, before=None, touched=()):
    evidence = Evidence(now, summarised(before or [run(MM, ADD)] * 5))
    case = Case("", BUDGET, evidence, touched=dict(touched))
    return judge(case).result, is_open(case)


@pytest.mark.parametrize("machine", [0.6, 1, 1.7])
def test_the_machine_cancels_and_no_other_process_is_needed(machine):
    result, more = gate(run(MM, ADD, CLONE, machine=machine, wall_ms=11.2))
    assert (result.metrics["work"].change, result.verdict, more) == (
        approx(0.06),
        "regressed",
        False,
    )
    (cause,) = result.causes
    assert (cause.source, cause.code, cause.calls) == ("m.py:3", "y = y.clone()", (0, 2))
    assert cause.change_ms == approx(0.6)


def test_lines_that_moved_or_were_renamed_are_exactly_no_change():
    edited = replace(MM, source="n.py:40", code="out = x @ w")
    work = gate(run(ADD, edited, machine=1.5))[0].metrics["work"]
    assert (work.change, work.interval, work.verdict) == (0, (0, 0), "ok")


def test_replaced_ops_and_a_small_control_widen_the_interval():
    def width(*ops):
        low, high = gate(run(*ops, wall_ms=10.6))[0].metrics["work"].interval
        return high - low

    replaced = replace(ADD, inputs="float64[8]", ms=1.6), replace(MM, inputs="float64[8]", ms=9.6)
    assert width(MM, ADD, CLONE) < width(MM, replaced[0]) < width(replaced[1], ADD) / 5


def test_the_stopwatch_overrules_a_price_and_equal_work_excuses_nothing():
    assert gate(*[run(MM, ADD, CLONE, wall_ms=9.5)] * 6)[0].verdict == "ok"
    assert gate(*[run(MM, ADD, wall_ms=13)] * 3)[0].verdict == "regressed"


def test_a_green_test_says_that_its_work_grew():
    result, _ = gate(run(MM, ADD, replace(CLONE, ms=0.1)))
    assert result.verdict == "ok"
    assert result.notes == (
        "work grew by +1.0%: 6 ops, was 4; most by aten::clone at m.py:3: y = y.clone()",
    )


def test_what_varied_when_recording_is_not_gated():
    before = [run(MM, ADD, replace(CLONE, calls=calls)) for calls in (1, 2, 3)]
    result, _ = gate(run(MM, ADD, replace(CLONE, calls=4, ms=5)), before=before)
    assert (result.metrics["work"].change, result.verdict) == (0, "ok")
    assert "ops varies between calls or processes" in result.notes[0]


def test_the_new_line_comes_before_the_costlier_one_that_it_slowed():
    slowed = replace(MM, inputs="float64[8,8]", ms=18)
    causes = gate(run(slowed, ADD, CLONE, wall_ms=19.6))[0].causes
    assert [cause.name for cause in causes] == ["aten::clone", "aten::mm"]
    assert sum(cause.change_ms for cause in causes) == approx(9.6)


def test_a_touched_caller_is_named_in_place_of_its_untouched_helper():
    again = replace(ADD, calls=2, ms=2, callers=("main.py:7", "main.py:9"))
    (cause,) = gate(run(MM, again, wall_ms=11), touched={"main.py:9": "bias(y)"})[0].causes
    assert (cause.source, cause.code, cause.calls) == ("main.py:9", "bias(y)", (1, 2))


def test_an_upgrade_that_changes_the_ops_is_shown_and_a_baseline_without_counts_does_not_pass():
    assert "along with torch (2 -> 3)" in gate(run(MM, ADD, CLONE, torch="3"))[0].notes[-1]
    result, _ = gate(run(MM, ADD, CLONE), before=[replace(run(), work=None)] * 5)
    assert (result.verdict, result.reason) == (
        "not-compared",
        "the baseline has no counts; record again",
    )


@pytest.mark.parametrize(("flops", "verdict"), [(300, "inconclusive"), (600, "regressed")])
def test_the_counts_decide_where_the_price_cannot(flops, verdict):
    def untimed(op):
        whole = run(op)
        work = replace(whole.work, counts={"flops": (op.flops, op.flops)})
        environment = replace(whole.environment, settings={"mode": "work"})
        return replace(whole, timings=Process({}), environment=environment, work=work)

    wider = replace(MM, inputs="float32[16,8]", flops=flops)
    assert gate(untimed(wider), before=[untimed(MM)])[0].verdict == verdict
    assert gate(untimed(replace(wider, ms=11)), before=[untimed(MM)])[0].verdict in (
        "suspect",
        "regressed",
    )
