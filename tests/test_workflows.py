"""The example workflows: linted, and their scripts run against stand-ins for gh and pytest."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pytest_spyre_perf.report.markdown import MARKER

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples" / "ci"
WORKFLOWS = sorted(EXAMPLES.glob("*.yml"))
gates = pytest.mark.parametrize("workflow", ["hosted.yml", "spyre.yml", "compiler.yml"])
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="the stand-in for gh needs jq")

FAKE_GH = """
import json, os, subprocess, sys
from pathlib import Path

args = sys.argv[1:]
store = Path(os.environ["RUNNER_TEMP"], "github.json")
items = json.loads(store.read_text())

def after(flag):
    return args[args.index(flag) + 1]

if "--jq" in args:
    query = ["jq", "-r", after("--jq")]
    sys.exit(subprocess.run(query, input=json.dumps(items).encode()).returncode)
if os.environ.get("READ_ONLY"):
    sys.exit("gh: HTTP 403")
if args[0] == "pr":
    body = Path(after("--body-file")).read_text()
    if args[1] == "create":
        items.append({"number": 7, "isCrossRepository": False, "base": after("--base")})
    items[-1]["body"] = body
else:
    body = Path(after("-F").removeprefix("body=@")).read_text()
    if after("-X") == "POST":
        assert after("POST") == "repos/team/models/issues/7/comments"
        items.append({"id": len(items), "user": {"login": "github-actions[bot]"}, "body": body})
    else:
        number = after("PATCH").removeprefix("repos/team/models/issues/comments/")
        items[int(number)]["body"] = body
store.write_text(json.dumps(items))
"""


def steps(workflow):
    jobs = yaml.safe_load((EXAMPLES / workflow).read_text())["jobs"]
    return [{**step, "job": name} for name, job in jobs.items() for step in job["steps"]]


def step(workflow, name):
    return next(step for step in steps(workflow) if step.get("name") == name)


class Runner:
    """A checkout, and enough of GitHub's environment to run one step in it."""

    def __init__(self, folder):
        self.checkout, self.temp = folder / "checkout", folder / "temp"
        self.checkout.mkdir()
        self.temp.mkdir()
        self.environment = {
            "PATH": f"{self.temp}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_REPOSITORY": "team/models",
            "GITHUB_RUN_ID": "1",
            "GITHUB_REF_NAME": "main",
            "PR": "7",
        }
        self.install("gh", f"#!{sys.executable} -S\n{FAKE_GH}")
        self.store([])
        (venv := folder / "venv/bin").mkdir(parents=True)
        (venv / "activate").write_text(f"export VIRTUAL_ENV={venv.parent}")
        (folder / "setup.sh").write_text("false\nexport CARD=ready")
        self.environment |= {
            "SPYRE_VENV": str(venv.parent),
            "SPYRE_SETUP": str(folder / "setup.sh"),
        }

    def install(self, name, script):
        (self.temp / name).write_text(script)
        (self.temp / name).chmod(0o755)

    def store(self, items):
        (self.temp / "github.json").write_text(json.dumps(items))

    def stored(self):
        return json.loads((self.temp / "github.json").read_text())

    def shell(self, script, **variables):
        command, environment = ["bash", "-ec", script], self.environment | variables
        return subprocess.run(
            command, cwd=self.checkout, env=environment, capture_output=True, text=True
        )

    def run(self, workflow, name, **variables):
        found = step(workflow, name)
        return self.shell(found["run"], GITHUB_JOB=found["job"], **variables)

    def comment(self, workflow, report, **variables):
        (self.checkout / "spyre-report.md").write_text(f"{MARKER}\n{report}\n")
        return self.run(workflow, "Comment", **variables)

    def commit_twice(self):
        commit = "git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m"
        assert not self.shell(f"git init -qb main; {commit} base; {commit} head").returncode


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflows_pass_actionlint():
    linted = subprocess.run(["actionlint", *WORKFLOWS], capture_output=True, text=True)
    assert (bool(WORKFLOWS), linted.stdout, linted.returncode) == (True, "", 0)


def test_every_action_runs_on_node_24():
    first_on_node_24 = {
        "checkout": 5,
        "setup-python": 6,
        "cache": 5,
        "upload-artifact": 6,
        "download-artifact": 7,
        "upload-pages-artifact": 5,
        "deploy-pages": 5,
    }
    used = re.findall(r"actions/([\w-]+)@v(\d+)", "".join(path.read_text() for path in WORKFLOWS))
    assert used
    assert [name for name, version in used if int(version) < first_on_node_24[name]] == []


@pytest.mark.parametrize(("target", "base"), [("", "fork"), ("tip", "tip")])
def test_gitlab_compares_a_merged_result_with_the_tip_of_its_target(runner, target, base):
    recipe = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)[1]
    runner.install("pytest", '#!/bin/sh\nprintf "%s\\n" "$@"')
    done = runner.shell(
        yaml.safe_load(recipe)["performance"]["script"][-1],
        CI_MERGE_REQUEST_DIFF_BASE_SHA="fork",
        CI_MERGE_REQUEST_TARGET_BRANCH_SHA=target,
    )
    assert f"--spyre-against={base}" in done.stdout.splitlines()


def test_every_option_in_the_workflows_and_their_docs_exists(tmp_path):
    command = [sys.executable, "-m", "pytest", "--help"]
    usage = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    option = re.compile(r"--spyre-[a-z-]+")
    files = [*WORKFLOWS, ROOT / "docs" / "ci.md", ROOT / "docs" / "reports.md"]
    used = {name for file in files for name in option.findall(file.read_text())}
    assert "--spyre-against" in used
    assert used <= set(option.findall(usage))


@pytest.mark.parametrize("workflow", [path.name for path in WORKFLOWS])
def test_no_expression_is_pasted_into_a_script(workflow):
    assert [s["name"] for s in steps(workflow) if "${{" in s.get("run", "")] == []


@gates
@pytest.mark.parametrize("labelled", ["true", "false"])
def test_only_the_label_accepts_slowdowns_and_pytest_decides_the_step(runner, workflow, labelled):
    runner.commit_twice()
    runner.install("python", '#!/bin/sh\nprintf "%s\\n" "$@"\nexit 1\n')
    done = runner.run(workflow, "Measure", ACCEPT=labelled)
    arguments = done.stdout.splitlines()
    assert ("--spyre-accept=*" in arguments) == (labelled == "true")
    assert "" not in arguments
    assert done.returncode == 1


@pytest.mark.parametrize("workflow", ["spyre.yml", "refresh-baselines.yml"])
@pytest.mark.parametrize(
    ("name", "program"), [("Install", "uv"), ("Install", "python"), ("Measure", "python")]
)
def test_each_step_on_spyre_has_the_runner_s_setup_and_environment(runner, workflow, name, program):
    runner.install(program, '#!/bin/sh\necho "$CARD in ${VIRTUAL_ENV##*/}"')
    done = runner.run(workflow, name, PATH=f"{runner.temp}:/usr/bin:/bin", ACCEPT="false")
    assert done.stdout == "ready in venv\n"


@needs_jq
@gates
def test_a_second_run_updates_the_comment_of_the_first(runner, workflow):
    runner.comment(workflow, "first")
    assert "first" in runner.stored()[0]["body"]
    runner.comment(workflow, "second")
    (comment,) = runner.stored()
    assert comment["body"].startswith(f"{MARKER}\nsecond\n")


@needs_jq
def test_comments_of_people_and_of_the_other_workflow_are_left_alone(runner):
    runner.comment("hosted.yml", "hosted")
    (posted,) = runner.stored()
    quoted = {**posted, "id": 1, "user": {"login": "reviewer"}}
    runner.store([posted, quoted])
    runner.comment("spyre.yml", "card")
    runner.comment("hosted.yml", "hosted again")
    reports = [comment["body"].splitlines()[1] for comment in runner.stored()]
    assert reports == ["hosted again", "hosted", "card"]


@needs_jq
@gates
def test_a_run_without_a_report_replaces_a_green_comment(runner, workflow):
    runner.comment(workflow, "Passed")
    (runner.checkout / "spyre-report.md").unlink()
    runner.run(workflow, "Comment")
    (comment,) = runner.stored()
    assert "wrote no report" in comment["body"]


@needs_jq
@gates
def test_a_read_only_token_leaves_the_verdict_to_pytest(runner, workflow):
    done = runner.comment(workflow, "1 regressed", READ_ONLY="1")
    assert (done.returncode, runner.stored()) == (0, [])
    assert "see the job summary" in done.stdout
    assert "continue-on-error" not in step(workflow, "Measure")
    assert "!cancelled()" in step(workflow, "Comment")["if"]


@needs_jq
def test_refreshing_twice_keeps_one_pull_request_with_the_latest_baselines(runner):
    runner.commit_twice()
    runner.shell("git clone -q --bare . ../origin; git remote add origin ../origin")
    runner.install(
        "python",
        '#!/bin/sh\nmkdir -p baselines\necho "$MS" | tee baselines/a.json > spyre-report.md',
    )
    hand_over = 'mkdir -p "$RUNNER_TEMP/recorded"; mv baselines.patch spyre-report.md "$_"'
    for ms in ("10", "12"):
        runner.run("refresh-baselines.yml", "Measure", MS=ms)
        runner.shell(f"{hand_over}; git reset -q --hard")
        done = runner.run("refresh-baselines.yml", "Propose")
        assert done.returncode == 0, done.stderr
        runner.shell("git reset -q --hard HEAD^")
    assert [(pull["base"], pull["body"]) for pull in runner.stored()] == [("main", "12\n")]
    pushed = runner.shell("git -C ../origin show refresh-baselines/main:baselines/a.json")
    assert pushed.stdout == "12\n"


@needs_jq
@pytest.mark.parametrize(("commit", "bisects"), [("tonight", True), ("last week", False)])
def test_the_nightly_job_bisects_only_a_new_slowdown_and_fails_for_any(runner, commit, bisects):
    change = {"test": "t.py::a[$x y]", "worse": True, "status": "open", "previous": "good"}
    (runner.temp / "found").write_text(json.dumps({"changes": [change | {"commit": commit}]}))
    script = '[ "$1" = bisect ] && printf "<%s>" "$@" || cat "$RUNNER_TEMP/found"\nexit 1'
    runner.install("spyre-perf", f"#!/bin/sh\n{script}")
    done = runner.run("nightly.yml", "Look for changes, and bisect a new one", GITHUB_SHA="tonight")
    asked = "<bisect><good><tonight><--json><bisect.json><--><t.py::a[$x y]>"
    assert (done.returncode, asked in done.stdout) == (1, bisects)


@needs_jq
@pytest.mark.parametrize("tests", [[], ["t.py::a[$x y]", 't.py::b["z"]']])
def test_the_card_times_exactly_the_tests_whose_plans_changed(runner, tests):
    (runner.temp / "listed").write_text("".join(f"{test}\n" for test in tests))
    runner.install("spyre-perf", '#!/bin/sh\ncat "$RUNNER_TEMP/listed"')
    runner.install("python", '#!/bin/sh\ncat "${3#@}"')
    output = runner.temp / "output"
    runner.run("compiler.yml", "List the tests whose plans changed", GITHUB_OUTPUT=str(output))
    changed = output.read_text().strip().removeprefix("tests=")
    card = yaml.safe_load((EXAMPLES / "compiler.yml").read_text())["jobs"]["card"]
    start = re.search(r"startsWith\(needs.plans.outputs.changed, '(.*?)'\)", card["if"])[1]
    assert changed.startswith(start) == bool(tests)
    measure = next(each for each in card["steps"] if each.get("name") == "Measure")
    assert runner.shell(measure["run"], CHANGED=changed).stdout.splitlines() == tests
