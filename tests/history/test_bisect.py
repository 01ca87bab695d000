"""The search on a made-up bench, and the command on real repositories."""

import json
import os
import random
import signal
import subprocess
import sys
from unittest.mock import MagicMock, Mock

import pytest

from pytest_spyre_perf.cli import main
from pytest_spyre_perf.history.bisect import culprits, trials
from pytest_spyre_perf.history.bisect.search import Search
from pytest_spyre_perf.model import Metric, Result
from pytest_spyre_perf.workers.worker import Invocation


class Bench:
    """`steps` are the slowdowns by commit, and `work` the commits at which the ops double.

    `flukes` are the changes that the first comparison of two commits finds by chance.
    """

    def __init__(self, steps, broken=(), work=(), noise=0.0, seed=0, flukes=None):
        self.steps, self.broken, self.work, self.noise = steps, broken, work, noise
        self.draw, self.seen, self.left = random.Random(seed), {}, []
        self.seen |= {(*pair, False): change for pair, change in (flukes or {}).items()}

    def counts(self, commit):
        return (
            None if commit in self.broken else {"ops": 2.0 ** sum(c <= commit for c in self.work)}
        )

    def narrowed(self, commits):
        self.left.append(commits)

    def compare(self, old, new, again=False):
        if old in self.broken or new in self.broken:
            return None
        change = sum(size for commit, size in self.steps.items() if old < commit <= new)
        change = self.seen.setdefault((old, new, again), change + self.draw.gauss(0, self.noise))
        verdict = (
            "regressed" if change > 0.05 + self.noise else "ok" if change < 0.05 else "inconclusive"
        )
        metrics = {
            "wall": Metric(1 + change, "ms", verdict, 1, change, tolerance=0.05),
            "ops": Metric(self.counts(new)["ops"], "count", "ok", self.counts(old)["ops"]),
        }
        return Result("t", None, verdict, "", metrics, (), (), (), False)

    def culprits(self):
        return [list(found.commits) for found in Search(self, range(33)).run()]


@pytest.mark.parametrize(
    ("bench", "expected"),
    [
        (Bench({}), []),
        (Bench({1: 0.2}), [[1]]),
        (Bench({32: 0.2}), [[32]]),
        (Bench({3: 0.2, 4: 0.1, 29: 0.3}), [[3], [4], [29]]),
        (Bench({20: 0.2}, broken=(16, 15, 24)), [[20]]),
        (Bench({20: 0.2}, broken=(19, 20)), [[19, 20, 21]]),
        (Bench({9: 0.2, 25: 0.2}, work=(25,)), [[9], [25]]),
        (Bench({9: 0.2}, work=(25,)), [[9]]),
        (Bench({25: 0.2}, flukes={(0, 16): 0.2}), [[25]]),
        (Bench({2: 0.2}, flukes={(0, 1): 0.2}), [[2]]),
        (Bench({9: 0.2}, flukes={(0, 32): 0.3, (16, 32): 0.1}), [[9]]),
    ],
)
def test_each_slowdown_is_led_to_its_commit(bench, expected):
    assert bench.culprits() == expected


def test_small_slowdowns_that_add_up_are_named_as_a_range():
    (commits,) = Bench({13: 0.03, 14: 0.03, 15: 0.03}).culprits()
    assert len({13, 14, 15} & set(commits)) >= 2 and len(commits) <= 8


def test_counts_spare_most_comparisons():
    plain, counted = Bench({21: 0.2}), Bench({21: 0.2}, work=(21,))
    assert plain.culprits() == counted.culprits() == [[21]]
    assert (len(counted.seen), len(plain.seen) > 5) == (2, True)


def test_the_search_says_how_many_commits_are_left():
    bench = Bench({21: 0.2})
    bench.culprits()
    assert bench.left == [32, 16, 8, 4, 2]


@pytest.mark.parametrize(
    ("verdict", "change", "said"),
    [
        ("regressed", 0.15, "slower (wall time +15.0%)"),
        ("ok", 0.01, "not slower (wall time +1.0%)"),
        ("suspect", 0.07, "cannot tell (wall time +7.0%)"),
    ],
)
def test_progress_gives_the_figure_behind_the_answer_and_not_the_largest(verdict, change, said):
    metrics = {
        "wall": Metric(1 + change, "ms", verdict, 1, change, tolerance=0.05),
        "first_call": Metric(32, "ms", "ok", 10, 2.2, tolerance=1.0),
    }
    result, progress = Result("t", None, verdict, "", metrics, (), (), (), False), Mock()
    culprits._TestComparer(
        Mock(**{"compare.return_value": [result]}), result, progress, ""
    ).compare("a", "b")
    progress.say.assert_called_once_with(f"t, a to b: {said}")


def test_noise_seldom_costs_the_answer():
    found = [Bench({n % 32 + 1: 0.15}, noise=0.012, seed=n).culprits() for n in range(100)]
    assert found == [[[n % 32 + 1]] for n in range(100)]


def history(project, *sources):
    """A commit for each source of model.py. The test is written afterwards, and not committed."""
    for number, source in enumerate(sources):
        project.write(f"from virtual_time import work\n{source}\n# {number}", "model.py")
        project.commit()
    project.write(
        "import model\ndef test_it(spyre_profile): spyre_profile(model.step, torch.ones(9))"
    )
    return project.git("rev-list", "--reverse", "HEAD").split()


FAST, SLOW = "def step(x): work(2); return x + 1", "def step(x): work(4); return x.clone() + 1"


@pytest.mark.slow
def test_it_builds_steps_over_a_broken_commit_resumes_and_leaves_nothing(project):
    commits = history(project, FAST, FAST, "BROKEN = 1", FAST, SLOW)
    state, found = project.git("status", "--porcelain"), project.outside / "found.json"
    args = ["bisect", commits[0], "HEAD", "--setup=! grep BROKEN model.py", f"--json={found}"]
    args += ["--", "test_it.py", "--spyre-runs=1"]
    program = "import sys; from pytest_spyre_perf.cli import main; sys.exit(main())"
    with subprocess.Popen(
        [sys.executable, "-c", program, *args],
        env=os.environ | {"TMPDIR": str(project.outside / "tmp")},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        next(line for line in first.stderr if "slower" in line)
        first.send_signal(signal.SIGINT)
        assert "goes on from here" in first.stderr.read()
    done = project.command(*args)
    assert (first.returncode, done.code, "resuming" in done.text) == (130, 1, True), done.text
    result = json.loads(found.read_text())
    (culprit,) = result["culprits"]
    assert (culprit["commits"], result["skipped"]) == ([commits[4]], [commits[2]])
    assert "slowdown 1 of 1: 4 commits left, about 2 steps to go" in done.text
    assert culprit["change"] == pytest.approx(1, abs=0.02)
    assert culprit["causes"][0]["source"] == "model.py:2"
    assert project.git("status", "--porcelain") == state
    assert not [*project.path.glob(".git/spyre*"), *project.outside.glob("tmp/spyre*")]


@pytest.mark.slow
def test_it_finds_nothing_where_nothing_changed_and_refuses_a_range_in_reverse(project):
    good, bad = history(project, FAST, FAST)
    done = project.command("bisect", good, bad, "--", "--spyre-runs=1")
    assert (done.code, "no culprit" in done.text) == (0, True), done.text
    assert "not an ancestor" in project.command("bisect", bad, good).text
    assert "no performance test" in project.command("bisect", good, bad, "--", "-k", "typo").text


@pytest.fixture
def scripted(project, monkeypatch, capsys):
    """Bisect two commits, for which `verdicts` has each test's answer, or None if it is broken."""

    def run(**verdicts):
        class Scripted:
            tests, broken = list(verdicts), {}

            def __init__(self, *_):
                pass

            def compare(self, old, _, test, again=False):
                if verdicts[test] is None:
                    self.broken[old] = {test: "the test failed"}
                    return []
                return [Result(test, None, verdicts[test], "too noisy", {}, (), (), (), False)]

            def finish(self):
                pass

        monkeypatch.setattr(culprits, "Checkouts", lambda *_: None)
        monkeypatch.setattr(culprits, "Trials", Scripted)
        code = main(["bisect", *history(project, FAST, FAST), "--json=found.json"])
        return code, capsys.readouterr(), json.loads((project.path / "found.json").read_text())

    return run


@pytest.mark.parametrize(
    ("verdict", "cause"),
    [("inconclusive", "too noisy"), ("suspect", "too noisy"), (None, "the test failed")],
)
def test_a_test_that_stays_undecided_is_no_acquittal(scripted, verdict, cause):
    code, said, found = scripted(clear="ok", unclear=verdict)
    assert (code, "no culprit" in said.out, "undecided" in said.err) == (2, False, True)
    assert [(one["test"], cause in one["reason"]) for one in found["undecided"]] == [
        ("unclear", True)
    ]
    assert cause in said.out


@pytest.mark.parametrize(
    ("given", "used"),
    [([], ["--spyre-work-only"]), (["--spyre-compile-only"], ["--spyre-compile-only"])],
)
def test_counting_a_commit_keeps_a_mode_that_only_compiles(tmp_path, monkeypatch, given, used):
    invocation = Invocation(sys.executable, given, tmp_path, {}, [], tmp_path, 1)
    checkouts = Mock(tests=["t"], side=lambda _: (invocation, tmp_path))
    monkeypatch.setattr(trials, "OnDemand", process := MagicMock())
    trials.Trials(checkouts, 0.05, tmp_path / "notes", MagicMock()).counts("c", "t", None)
    assert process.call_args.args[0].args == used


@pytest.mark.slow
def test_on_one_card_it_follows_a_merge_into_its_branch(project):
    pytest.importorskip("torch", "2.13")
    project.with_card().write("MS = 2", "model.py")
    project.write("""
        import model
        def test_it(spyre_profile):
            x = torch.ones(1).to(spyre_profile.device)
            step = lambda: (x + x, time.sleep(model.MS / 1e3))
            spyre_profile.measure(step, iterations=5, warmup=1)
    """)
    project.commit()
    project.git("checkout", "-qb", "topic")
    project.write("MS = 60", "model.py")
    project.commit()
    project.git("checkout", "-q", "-")
    project.git("merge", "-q", "--no-ff", "topic", "-m", "Merge")
    done = project.command("bisect", "HEAD^", "HEAD", "--tolerance=400%", "--", "--spyre-runs=1")
    assert f"culprit:\n  {project.git('rev-parse', 'topic')[:12]}" in done.text, done.text
