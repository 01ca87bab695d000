"""An open verdict is settled in turns against the code that the baseline was recorded from."""

import json
import shutil

import pytest

SUITE = """
    import model
    @pytest.mark.parametrize("case", "ab")
    def test_it(spyre_profile, case):
        print(os.getpid(), file=open(os.environ["PROCESSES"], "a"))
        spyre_profile(model.step)
"""
MODEL = """
    import os
    from virtual_time import work
    def step():
        work({} * float(os.environ.get("MACHINE", 1)))
"""


@pytest.fixture
def repo(project):
    """MACHINE slows the baseline's code as much as today's, as a machine does that has aged."""
    # Reading an unset variable takes other Python calls, which would count as changed work.
    project.set(PROCESSES=project.outside / "processes", MACHINE=1)
    project.write(SUITE)
    project.write(MODEL.format(2), "model.py")
    return project


def recorded_and_committed(repo):
    repo.commit()
    repo.record()
    commit = repo.git("rev-parse", "HEAD").strip()
    repo.commit()
    return commit


def test_a_slower_machine_is_cleared_and_slower_code_is_not(repo):
    commit = recorded_and_committed(repo)
    (repo.outside / "processes").unlink()
    aged = repo.run("--junitxml=junit.xml", MACHINE=1.2)
    assert (aged.code, set(aged.verdicts.values())) == (0, {"ok"})
    assert {result["confirmed_against"] for result in aged.results.values()} == {commit}
    # This process, and two pairs that serve both tests.
    assert len(set((repo.outside / "processes").read_text().split())) == 5
    assert (repo.path / "junit.xml").read_text().count('"spyre_verdict" value="ok"') == 2

    repo.write(MODEL.format(2.4), "model.py")
    slower = repo.with_plugins("xdist.plugin").run("-n2", "-k", "a]")
    assert (slower.code, slower.only["verdict"]) == (1, "regressed")
    assert slower.only["confirmed_against"] == commit


def test_a_plain_slowdown_and_a_plain_pass_need_no_other_process(repo):
    recorded_and_committed(repo)
    for machine, verdict in ((1, "ok"), (5, "regressed")):
        result = repo.run("-k", "a]", MACHINE=machine).only
        assert (result["verdict"], result["processes"]) == (verdict, 1)


def test_a_machine_that_has_become_twice_as_slow_fails_no_test(repo):
    recorded_and_committed(repo)
    run = repo.run("-k", "a]", MACHINE=2)
    assert (run.code, run.only["verdict"], "confirmed_against" in run.only) == (0, "ok", True)


def test_a_slowdown_that_no_ageing_explains_stands_although_both_sides_share_it(repo):
    recorded_and_committed(repo)
    run = repo.run("-k", "a]", MACHINE=3)
    assert run.only["verdict"] == "regressed"
    assert "the cause lies outside the repository" in run.text


def test_a_dirty_recording_is_found_by_the_commit_that_brought_its_file(repo):
    repo.write(MODEL.format(1), "model.py")
    repo.commit()
    repo.write(MODEL.format(2), "model.py")
    repo.record()
    repo.commit()
    result = repo.run("-k", "a]", MACHINE=1.2).only
    assert result["verdict"] == "ok"
    assert result["confirmed_against"] == repo.git("rev-parse", "HEAD").strip()


def test_a_commit_that_brought_a_slowdown_along_with_the_baseline_is_not_its_code(repo):
    repo.git("init", "-q")
    repo.record()
    repo.write(MODEL.format(2.4), "model.py")
    repo.commit()
    run = repo.run("-k", "a]")
    assert (run.only["verdict"], "confirmed_against" in run.only) == ("regressed", False)
    assert "no commit has the files as they were recorded" in run.text


def test_the_edge_of_a_shallow_clone_is_never_taken_for_the_baseline_s_code(repo):
    repo.write("FACTOR = 1", "settings.py")
    repo.write(MODEL.format("2 * __import__('settings').FACTOR"), "model.py")
    recorded_and_committed(repo)
    repo.write("FACTOR = 1.2", "settings.py")
    repo.commit()
    clone = repo.outside / "clone"
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), clone)
    run = repo.run("-k", "a]", cwd=clone)
    assert (run.only["verdict"], run.only["processes"]) == ("regressed", 3)
    assert "fetch-depth: 0" in run.text


def test_an_upgraded_package_keeps_the_baseline_s_code_from_clearing_a_test(repo):
    library = repo.outside / "library"
    library.mkdir()
    (library / "kernels.py").write_text("MS = 2")
    repo.write(MODEL.format("__import__('kernels').MS"), "model.py")
    repo.set(PYTHONPATH=f"{repo.support}:{library}")
    recorded_and_committed(repo)
    assert "kernels" in json.loads(next(iter(repo.baselines().values())))["code"]["packages"]
    (library / "kernels.py").write_text("MS = 2.4")
    shutil.rmtree(library / "__pycache__", ignore_errors=True)
    run = repo.run("-k", "a]")
    assert (run.only["verdict"], "confirmed_against" in run.only) == ("regressed", False)
    assert "kernels changed from" in run.text


def test_the_time_for_confirming_can_be_capped(repo):
    recorded_and_committed(repo)
    run = repo.run("-k", "a]", "--spyre-confirm-time=0", MACHINE=1.2)
    assert (run.code, run.only["processes"]) == (1, 1)
    assert "raise --spyre-confirm-time" in run.text
