"""Nothing that was added is lost, whoever else writes and however a write ends."""

import errno
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pytest_spyre_perf.cli import main

FORMATS = Path(__file__).parent.parent / "formats"
ADD = [sys.executable, "-c", "import sys; from pytest_spyre_perf.cli import main; sys.exit(main())"]
ADD += ["history", "add"]
stores = pytest.mark.parametrize("store", ["--store=folder", "--store=git:perf"])


@pytest.fixture
def remote(project):
    project.commit()
    project.git("commit", "-qm", "More", "--allow-empty")
    project.git("clone", "-q", "--bare", ".", bare := project.outside / "remote.git")
    project.git("remote", "add", "origin", bare)
    return bare


@stores
def test_adding_twice_changes_nothing_and_format_1_needs_a_commit(cli, project, store):
    project.commit()
    old = FORMATS / "results-1.json"
    assert "add --commit" in cli("add", old, store).err
    said = [cli("add", old, "--commit=HEAD", store).out for _ in range(2)]
    assert ("added 1 run" in said[0], "added 0 runs" in said[1]) == (True, True)
    commits = [p["commit"] for one in cli.series(store) for p in one["points"]]
    assert set(commits) == {project.git("rev-parse", "HEAD").strip()}
    assert len(commits) == len(cli.series(store))


def test_a_store_of_format_1_opens_whole(cli):
    store = f"--store={FORMATS / 'history-1'}"
    assert cli.values(store) == [100, 120]
    assert [change["status"] for change in cli.changes(store)] == ["accepted"]


def test_shallow_clones_add_at_once_and_their_trees_are_untouched(cli, project, remote):
    clones = [project.outside / f"clone{n}" for n in range(5)]
    for clone in clones:
        project.git("clone", "-q", "--depth=1", remote.as_uri(), clone)
    files = [cli.table({"a": [n]}, [f"c{n}"], name=f"{n}.csv") for n in range(5)]
    jobs = [
        subprocess.Popen([*ADD, f, "--store=git:perf"], cwd=c)
        for f, c in zip(files, clones, strict=True)
    ]
    assert [job.wait() for job in jobs] == [0] * 5
    assert cli.values("--store=git:perf") == [0, 1, 2, 3, 4]
    assert project.git("-C", remote, "rev-list", "--count", "perf").strip() == "5"
    assert {project.git("-C", c, "status", "--porcelain", "--ignored") for c in clones} == {""}


def test_a_rejected_push_says_so_and_leaves_the_branch(cli, project, remote):
    cli.add({"a": [1]}, "--store=git:perf")
    (hook := remote / "hooks/pre-receive").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho protected >&2\nexit 1")
    hook.chmod(0o755)
    done = cli("add", cli.table({"a": [1, 2]}), "--store=git:perf")
    assert (done.code, "protected" in done.err, cli.values("--store=git:perf")) == (2, True, [1])


def test_the_branch_that_is_checked_out_is_refused(cli, project):
    project.commit()
    store = "--store=git:" + project.git("branch", "--show-current").strip()
    assert "is checked out" in cli("add", cli.table({"a": [1]}), store).err


def test_ancestry_overrules_dates(cli, project):
    project.commit()
    for _ in range(3):
        project.git("commit", "-qm", "More", "--allow-empty")
    newest_first = project.git("rev-list", "HEAD").split()
    cli.add({"a": [4, 3, 2, 1, 5]}, commits=[*newest_first[:3], newest_first[3][:8], "unknown"])
    assert cli.values() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("damage", [b"", b'{"format": 1', b'{"format": 2}', b"<<<<<<< ours\n"])
def test_a_damaged_record_is_named_and_the_rest_open(cli, damage):
    cli.add({"a": [1, 2, 3]})
    (record := next(cli.path.glob("spyre-history/runs/*/*"))).write_bytes(damage)
    assert (record.name in cli("show").err, len(cli.values())) == (True, 2)
    done = cli("changes")
    assert (done.code, record.name in done.err) == (2, True)
    cli.add({"a": [1, 2, 3]})
    assert (cli.values(), cli("changes").code) == ([1, 2, 3], 0)


def test_a_folder_of_records_that_cannot_be_listed_is_not_taken_for_empty(cli, monkeypatch):
    def refusing(path, listing=os.scandir):
        if path == str(hidden):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        return listing(path)

    cli.add({"a": [1, 2, 3]})
    hidden = next(cli.path.glob("spyre-history/runs/*"))
    monkeypatch.setattr(os, "scandir", refusing)
    done = cli("changes")
    assert (done.code, "Permission denied" in done.err) == (2, True)


def test_a_run_says_why_git_gave_it_no_commit(one_test):
    one_test.commit()
    one_test.set(GIT_TEST_ASSUME_DIFFERENT_OWNER=1, GIT_CONFIG_GLOBAL=os.devnull)
    run = one_test.gate("--spyre-history=h", GIT_CONFIG_NOSYSTEM=1)
    assert [note for note in run.report["notes"] if "safe.directory" not in note] == []
    assert (run.code, "these results have no commit" in run.text) == (1, True)


def test_a_repository_that_git_refuses_is_named_with_the_remedy(cli, project, capsys):
    project.commit()
    table = cli.table({"a": [1]})
    cli.add({"a": [1]})
    project.set(GIT_TEST_ASSUME_DIFFERENT_OWNER=1, GIT_CONFIG_GLOBAL=os.devnull)
    project.set(GIT_CONFIG_NOSYSTEM=1)
    remedy = f"git config --global --add safe.directory {project.path}"
    for args in (("add", table, "--commit=HEAD"), ("add", table, "--store=git:perf")):
        done = cli(*args)
        assert (done.code, remedy in done.err) == (2, True)
    assert remedy in cli("changes").err
    for args in (["bisect", "HEAD^", "HEAD"], ["baselines", "diff"]):
        assert (main(args), remedy in capsys.readouterr().err) == (2, True)


@stores
def test_a_kill_at_any_moment_leaves_the_store_whole(cli, project, store):
    project.commit()
    cli.add({"a": [0]}, store)
    table, draw, start = cli.table({"a": range(300)}), random.Random(0), time.monotonic()
    subprocess.run([*ADD, table, store + "-timed"], check=True)
    whole_s = time.monotonic() - start
    for _ in range(3):
        with subprocess.Popen([*ADD, table, store]) as job:
            time.sleep(whole_s * draw.uniform(0.5, 1))
            job.kill()
        assert (cli("show", store).err, cli.values(store)[0]) == ("", 0)
    assert (cli("add", table, store).code, cli.values(store)) == (0, list(range(300)))


def test_a_full_disk_is_named_and_costs_nothing(cli, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    cli.add({"a": [1]})
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in cli("add", cli.table({"a": [1, 2]})).err
    assert (cli.values(), list(cli.path.rglob("*.partial"))) == ([1], [])


def test_pytest_adds_its_run_and_a_failure_shows_the_trend(cli, one_test):
    assert "no commit here" in one_test.gate("--spyre-history=h").text
    one_test.record()
    one_test.commit()
    run = one_test.gate("--spyre-history=h")
    assert (len(run.report["commit"]), "date" in run.report, "dirty" in run.report) == (
        40,
        True,
        False,
    )
    shutil.copy(one_test.outside / "results.json", "before.json")
    assert "added 0 runs" in cli("add", "before.json", "--store=h").out
    one_test.commit()
    red = one_test.gate("--spyre-trend=h", "--spyre-markdown=r.md", MS=4)
    assert "trend:    wall \N{LOWER ONE EIGHTH BLOCK} \N{FULL BLOCK}" in red.text
    assert "**Trend:**" in Path("r.md").read_text()
    assert {len(series["points"]) for series in cli.series("--store=h")} == {1}

    after = one_test.outside / "results.json"
    diff = one_test.command("diff", "before.json", after)
    assert (diff.code, "wall time +100.0%" in diff.text) == (1, True)
    assert one_test.command("diff", after, after).code == 0
    merged = one_test.command("report", "before.json", after).text
    for report in (run.report, red.report):
        assert f"at {report['commit'][:12]}, {report['date'][:10]}" in merged


def test_a_branch_that_holds_code_is_refused_and_no_hook_runs(cli, project, remote):
    project.git("push", "-q", "origin", "HEAD:refs/heads/code")
    hook = project.write("#!/bin/sh\nexit 1\n", ".git/hooks/pre-push")
    hook.chmod(0o755)
    before = project.git("ls-remote", "origin", "code")
    refused = cli("add", cli.table({"a": [1]}), "--store", "git:code")
    assert (refused.code, "is no history" in refused.err) == (2, True)
    assert project.git("ls-remote", "origin", "code") == before
    cli.add({"a": [1]}, "--store", "git:history")


def test_a_token_in_the_remote_is_never_printed(cli, project, remote):
    project.git("remote", "set-url", "origin", f"file://s3cret@{project.outside}/none.git")
    failed = cli("add", cli.table({"a": [1]}), "--store", "git:history")
    assert failed.code == 2
    assert "s3cret" not in failed.err


def test_the_page_is_written_through_a_link(cli, project):
    cli.add({"a": [1]})
    (project.path / "link.html").symlink_to("page.html")
    assert cli("show", "--html", "link.html").code == 0
    assert (project.path / "link.html").is_symlink()
    assert "<html" in (project.path / "page.html").read_text()
