"""`project`: a user's test suite in a temporary folder, run by real pytest processes."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import forked_pytest
import pytest
from history_cli import Cli

SUPPORT = Path(__file__).parent / "support"
HEADER = """\
import os, sys, time
import pytest, torch
from pytest_spyre_perf import perf_budget
"""


@dataclass
class Outcome:
    """One pytest run."""

    code: int
    text: str
    report: dict

    @property
    def results(self):
        """By the test's name, with `:name` for a named measurement."""
        return {
            r["test"].partition("::")[2] + (f":{r['name']}" if r["name"] else ""): r
            for r in self.report["results"]
        }

    @property
    def verdicts(self):
        return {name: result["verdict"] for name, result in self.results.items()}

    @property
    def only(self):
        (result,) = self.report["results"]
        return result

    def value(self, test, metric="wall"):
        return self.results[test]["metrics"][metric]["value"]

    def notes(self, test):
        return "\n".join(self.results[test]["notes"])


class Project:
    """Time is virtual unless `real_time` or `with_card` is called."""

    def __init__(self, pytester, monkeypatch, outside):
        self.pytester, self.path, self.outside = pytester, pytester.path, outside
        self._patch, self.support = monkeypatch, SUPPORT
        self._header = HEADER + "from virtual_time import now, work\n"
        for name in os.environ.copy():
            if name.startswith(("PYTEST_XDIST", "SPYRE_", "GITHUB_", "PERF_REG")) or name == "CI":
                monkeypatch.delenv(name)
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        (outside / "tmp").mkdir()
        self.set(
            PYTEST_DISABLE_PLUGIN_AUTOLOAD=1,
            PYTEST_PLUGINS="pytest_spyre_perf.plugin,calm,virtual_time",
            PYTHONPATH=SUPPORT,
            OMP_NUM_THREADS=1,
            COLUMNS=200,
        )
        self.write("[pytest]", "pytest.ini")

    def set(self, **variables):
        for name, value in variables.items():
            self._patch.setenv(name, str(value))

    def real_time(self):
        self._header = HEADER
        self.set(PYTEST_PLUGINS="pytest_spyre_perf.plugin,calm")
        return self

    def with_card(self, package=False):
        """`package` adds a `torch_spyre`, whose eager ops each take a compile."""
        self.real_time()
        self._header += "from spyre_standin import card\n"
        folders = [SUPPORT, SUPPORT / "standin"]
        if package:
            folders.append(SUPPORT / "standin_package")
        self.set(PYTHONPATH=":".join(map(str, folders)), STANDIN_CARD=self.outside / "card")
        return self

    def with_plugins(self, *modules):
        self.set(PYTEST_PLUGINS=",".join([os.environ["PYTEST_PLUGINS"], *modules]))
        return self

    def write(self, source, name="test_it.py"):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        header = self._header if path.name.startswith("test_") else ""
        path.write_text(header + textwrap.dedent(source))
        for stale in path.parent.glob(f"__pycache__/{path.stem}.*"):
            stale.unlink()
        return path

    def run(self, *args, cwd=None, fresh=False, **variables):
        report = self.outside / "results.json"
        report.unlink(missing_ok=True)
        with pytest.MonkeyPatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            patch.chdir(cwd or self.path)
            args = [f"--spyre-json={report}", f"--basetemp={self.outside / 'base'}", *args]
            if forked_pytest.can_fork() and not fresh:
                code = forked_pytest.run(args, self.outside / "log", timeout=400)
                text = (self.outside / "log").read_text(errors="replace")
            else:
                done = self.pytester.runpytest_subprocess(*args, timeout=400)
                code, text = done.ret, "\n".join(done.outlines + done.errlines)
        print(text)
        found = json.loads(report.read_text()) if report.exists() else {"results": []}
        return Outcome(code, text, found)

    def gate(self, *args, **variables):
        """Without extra processes, which most tests need not wait for."""
        return self.run("--spyre-runs=1", *args, **variables)

    def record(self, *args, **variables):
        outcome = self.gate("--spyre-baseline-update", *args, **variables)
        assert outcome.code == 0, outcome.text
        return outcome

    def start(self, *args, flags=(), **variables):
        """pytest in the background, with a temporary folder of its own."""
        env = os.environ | {"TMPDIR": str(self.outside / "tmp")}
        return subprocess.Popen(
            [sys.executable, *flags, "-m", "pytest", *args],
            env=env | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A suite that a shell runs in the background ignores Ctrl-C, and so would this.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def command(self, *args):
        """`spyre-perf`."""
        program = "import sys; from pytest_spyre_perf.cli import main; sys.exit(main())"
        command = [sys.executable, "-c", program, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.path)
        return Outcome(done.returncode, done.stdout + done.stderr, {})

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        command = ["git", *identity, "-c", "protocol.file.allow=always", *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def commit(self):
        self.write("__pycache__\n.pytest_cache\nstd*\nrunpytest*\n*.so\n", ".gitignore")
        for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Work"]):
            self.git(*args)

    def baselines(self):
        """Each file's bytes."""
        return {path: path.read_bytes() for path in (self.path / "baselines").rglob("*.json")}

    def edit_baselines(self, change):
        for path, data in self.baselines().items():
            baseline = json.loads(data)
            change(baseline)
            path.write_text(json.dumps(baseline))

    @staticmethod
    def eventually(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)

    @staticmethod
    def running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False


@pytest.fixture
def project(pytester, monkeypatch, tmp_path_factory):
    return Project(pytester, monkeypatch, tmp_path_factory.mktemp("outside"))


@pytest.fixture
def one_test(project):
    """A project whose one workload takes MS virtual milliseconds, 2 by default."""
    project.write("def test_it(spyre_profile):\n    spyre_profile(work)\n")
    return project


@pytest.fixture
def cli(project, capsys):
    return Cli(project.path, capsys)
