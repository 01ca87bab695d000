"""Steps and drifts are found, and nothing else is."""

import random

import msgspec
import pytest
from pytest import approx

from pytest_spyre_perf.history.trends import Trends
from pytest_spyre_perf.model import Environment, Metric, Result, Results


def noisy(*levels, noise=0.01, seed=0):
    """`levels` are pairs of a length and a value."""
    draw = random.Random(seed)
    return [v * draw.lognormvariate(0, noise) for length, v in levels for _ in range(length)]


def found(cli, *args):
    return [(c["kind"], c["commit"], c["status"]) for c in cli.changes(*args)]


def test_a_step_names_its_first_commit_and_fails_until_it_is_accepted(cli):
    cli.add({"t.py::a": noisy((30, 10), (20, 12)), "t.py::b": noisy((30, 1), (20, 2), seed=1)})
    worst, step = cli.changes()
    assert (worst["test"], step["commit"], step["previous"]) == ("t.py::b", "c30", "c29")
    assert (step["before"], step["after"], step["change"]) == approx((10, 12, 0.2), rel=0.05)
    done = cli("changes")
    assert (done.code, "c30: 2 tests moved" in done.out) == (1, True)
    assert cli("changes", "--tolerance=150%").code == 0
    for commit, glob, code in (("c29", "*", 1), ("c30", "a", 1), ("c30", "t.py::b", 0)):
        assert (cli("accept", commit, glob).code, cli("changes").code) == (0, code)
    assert cli("accept", "c99").code == 2


@pytest.mark.parametrize("seed", range(5))
def test_spikes_two_modes_and_gaps_are_no_change(cli, seed):
    draw, calm = random.Random(seed), noisy((200, 10), seed=seed)
    cli.add(
        {
            "one spike": [*calm[:199], 30],
            "two in a row": [*calm[:50], 30, 31, *calm[52:]],
            "a rare mode": [v * (1.5 if draw.random() < 0.07 else 1) for v in calm],
            "two modes": [v * (1.5 if draw.random() < 0.4 else 1) for v in calm],
            "gaps": [v if draw.random() < 0.5 else None for v in calm],
        }
    )
    assert found(cli) == []


def test_a_step_shows_through_two_modes_and_in_a_short_series(cli):
    draw = random.Random(3)
    modes = [v * draw.choice([1, 1.1]) for v in noisy((60, 10), (60, 14))]
    cli.add({"modes": modes, "short": noisy((4, 10), (3, 13))})
    assert sorted(found(cli)) == [("step", "c4", "open"), ("step", "c60", "open")]


def test_a_change_that_was_undone_no_longer_fails(cli):
    cli.add({"a": noisy((20, 10), (8, 13), (20, 10))})
    assert found(cli) == [("step", "c20", "undone"), ("step", "c28", "open")]
    assert cli("changes").code == 0


def test_a_creep_under_the_tolerance_is_a_drift_that_reopens_if_it_goes_on(cli):
    values = [v * 1.001**i for i, v in enumerate(noisy((300, 10)))]
    cli.add({"a": values[:150]})
    (drift,) = cli.changes()
    assert (drift["kind"], drift["change"]) == ("drift", approx(0.16, abs=0.02))
    assert (cli("accept", drift["commit"]).code, cli("changes").code) == (0, 0)
    cli.add({"a": values})
    assert cli("changes").code == 1


def test_counts_are_exact_and_their_small_steps_add_up(cli):
    counts = {"last": [100] * 9 + [120], "zero": [0] * 9 + [1], "creep": range(100, 110)}
    cli.add(counts, metric="ops", unit="count")
    changes = {c["test"]: (c["kind"], c["commit"], c["after"]) for c in cli.changes()}
    assert changes == {
        "zero": ("step", "c9", 1),
        "last": ("step", "c9", 120),
        "creep": ("drift", "c1", approx(109, rel=0.01)),
    }


@pytest.mark.parametrize(("after", "code"), [(800, 1), (1300, 0)])
def test_higher_is_better_for_a_rate(cli, after, code):
    cli.add({"a": noisy((20, 1000), (20, after))}, metric="decode", unit="tokens/s")
    assert (cli("changes").code, len(cli.changes())) == (code, 1)


def test_three_runs_of_the_last_commit_confirm_it(cli):
    commits = [f"c{min(i, 20)}" for i in range(23)]
    cli.add({"a": noisy((20, 10), (1, 13))}, commits=commits)
    assert found(cli) == []
    cli.add({"a": noisy((20, 10), (3, 13))}, commits=commits)
    assert (found(cli), len(cli.values())) == ([("step", "c20", "open")], 23)


def test_noise_gives_the_tightest_tolerance(cli):
    cli.add({"a": noisy((100, 10), (100, 20), noise=0.02)})
    (series,) = cli.series()
    assert (series["noise"], series["tightest_tolerance"]) == approx((0.02, 0.076), rel=0.2)
    assert "\N{FULL BLOCK}" in cli("show").out or "\N{LOWER ONE EIGHTH BLOCK}" in cli("show").out


def add_result(cli, day, value, metric="wall", source=None, **shown):
    """Add a file as --spyre-json writes it, and return its one result."""
    where = Environment("cpu", {}, {}, shown)
    metrics = {metric: Metric(value, "ms", "ok", source=source)}
    result = Result("a", None, "ok", "", metrics, (), (), (), False, environment=where)
    (cli.path / "r.json").write_bytes(msgspec.json.encode(Results(1, (result,))))
    assert cli("add", "r.json", f"--commit=c{day}", f"--date=2025-01-{day}").code == 0
    return result


def test_a_step_says_what_was_upgraded_with_it(cli):
    for day, value in enumerate(noisy((6, 10), (6, 13)), 10):
        add_result(cli, day, value, torch="2.14" if day > 15 else "2.13")
    assert "coincides with: torch 2.13 -> 2.14" in cli("changes").out


@pytest.mark.parametrize("field", ["python", "torch"])
def test_versions_that_run_side_by_side_have_a_series_and_a_trend_each(cli, field):
    for day in range(10, 20):
        add_result(cli, day, 10, **{field: "3.1.0"})
        latest = add_result(cli, day, 32 if day > 14 else 20, **{field: f"3.2.{day}"})
    (step,) = cli.changes()
    assert (step["commit"], step["change"]) == ("c15", approx(0.6))
    assert step["key"].endswith(f", {field} 3.2")
    assert "10 runs, 20.0 ms to 32.0 ms" in Trends("spyre-history", cli.path).added(latest).trend


def test_a_prediction_is_exact_labelled_and_kept_apart_from_measurements(cli):
    add_result(cli, 10, 7, "device", "traced")
    for day, value in ((11, 1), (12, 1), (13, 1.2)):
        latest = add_result(cli, day, value, "device", "predicted")
    assert [(c["metric"], c["commit"]) for c in cli.changes()] == [("predicted device", "c13")]
    trend = Trends("spyre-history", cli.path).added(latest).trend
    assert trend.startswith("predicted device ") and "3 runs, 1.00 ms to 1.20 ms" in trend


def test_an_acceptance_covers_only_the_changes_at_its_commit_and_names_them(cli):
    drifting = [v * 1.003**i for i, v in enumerate(noisy((60, 10), noise=0.002))]
    seldom = [None if 25 < i < 35 else v for i, v in enumerate(noisy((30, 1), (30, 2), seed=3))]
    faint = noisy((32, 10), (28, 11), noise=0.02, seed=1)
    cli.add({"step": noisy((30, 1), (30, 2)), "drift": drifting, "seldom": seldom, "faint": faint})
    heading, *named = cli("accept", "c30").out.splitlines()
    assert (heading, [line.split(":")[0] for line in named]) == ("accepted c30:", ["  step"])
    statuses = {change["test"]: change["status"] for change in cli.changes()}
    assert statuses == {"step": "accepted", "drift": "open", "seldom": "open", "faint": "open"}


def test_a_commit_in_the_middle_of_a_drift_does_not_accept_it(cli):
    cli.add({"a": [v * 1.003**i for i, v in enumerate(noisy((60, 10), noise=0.002))]})
    assert "no slowdown yet" in cli("accept", "c30").out
    assert cli("changes").code == 1


def test_a_step_can_be_accepted_before_it_shows(cli):
    values = noisy((30, 10), (10, 13))
    cli.add({"a": values[:31]})
    assert "no slowdown yet" in cli("accept", "c30").out
    cli.add({"a": values})
    assert found(cli) == [("step", "c30", "accepted")]


def test_an_empty_answer_is_never_green(cli):
    assert "holds no run" in cli("changes").err
    cli.add({"a": [1, 2]})
    assert cli("changes", "typo*").code == 2
