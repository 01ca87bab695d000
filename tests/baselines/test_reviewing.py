"""What a reviewer sees of a baseline: its file, and the words for how it changed."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from pytest_spyre_perf.baselines import changes
from pytest_spyre_perf.baselines.store import Store, decode
from pytest_spyre_perf.cli import main
from pytest_spyre_perf.model import Plan, Process, Series, SpyrePlan, Work

STORED = decode((Path(__file__).parents[1] / "formats/baseline-1.json").read_bytes(), "")


def timed(test="t.py::a", **values):
    process = Process({name: Series(v, 0.01, v, v, v, 9) for name, v in values.items()})
    return replace(STORED, test=test, processes=(process,) * 5, profile=None)


def predicted(ms):
    plan = Plan(f"plan{ms}", "", "", 1, SpyrePlan(ms, "model", ""))
    return replace(timed(wall=1), work=Work({}, plan=plan))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (timed(wall=2), timed(wall=2.02), ""),
        (timed(wall=2), timed(wall=1), "tightened: wall 2.00 ms -> 1.00 ms (-50.0%)"),
        (timed(wall=2, memory=5), timed(wall=2), "loosened: memory is no longer recorded"),
        (
            timed(throughput=10),
            timed(throughput=5),
            "loosened: throughput 10.0 items/s -> 5.00 items/s (-50.0%)",
        ),
        (predicted(1), predicted(1.01), "loosened: predicted device 1.00 ms -> 1.01 ms (+1.0%)"),
    ],
)
def test_a_change_is_worded_with_its_direction(old, new, said):
    assert changes.describe(old, new) == said


def test_the_file_starts_with_its_figures_and_an_update_changes_few_lines(tmp_path):
    before = Store(tmp_path).save(timed(wall=2)).read_text()
    after = Store(tmp_path).save(timed(wall=3)).read_text()
    assert json.loads(after)["summary"]["wall"] == "3.00 ms"
    assert after.splitlines()[6].strip().startswith('"wall": "3.00 ms"')
    assert len(set(after.splitlines()) - set(before.splitlines())) == 2


def test_the_diff_names_loosened_baselines_first_and_counts_those_that_did_not_move(
    project, capsys
):
    store = Store(project.path / "baselines")
    paths = [store.save(timed(f"t.py::{name}", wall=2)) for name in "abcdefz"]
    project.commit()
    for name in "bcdef":
        store.save(timed(f"t.py::{name}", wall=2.01))
    store.save(timed("t.py::z", wall=4))
    paths[0].unlink()
    assert main(["baselines", "diff", "--dir=baselines"]) == 0
    device = STORED.environment.device
    assert capsys.readouterr().out.splitlines() == [
        f"t.py::z on {device} loosened: wall 2.00 ms -> 4.00 ms (+100.0%)",
        f"t.py::a on {device} deleted",
        "5 measurements recorded again, with no change",
    ]


def test_on_gitlab_a_review_starts_from_the_commit_that_was_merged_into(project):
    project.commit()
    for _ in range(2):
        project.git("commit", "-qm", "More", "--allow-empty")
    _, target, fork = project.git("rev-list", "HEAD").split()
    project.set(CI_MERGE_REQUEST_DIFF_BASE_SHA=fork, CI_MERGE_REQUEST_TARGET_BRANCH_SHA="")
    assert changes.reviewed_since(project.path) == fork
    project.set(CI_MERGE_REQUEST_TARGET_BRANCH_SHA=target)
    assert changes.reviewed_since(project.path) == target
