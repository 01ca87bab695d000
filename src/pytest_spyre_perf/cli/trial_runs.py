"""This module runs the processes with which `spyre-perf doctor` tries a small suite."""

import os
import re
import subprocess
import sys
from importlib import resources
from pathlib import Path

from ..importers.results import read_results
from ..model import Result

_TIMEOUT_S = 1800
_DOCTOR = "import sys; from pytest_spyre_perf.cli import main; sys.exit(main())"

Check = tuple[str, bool | None, str]
"""A check is an assumption, whether it held (None where it does not apply), and what was seen."""


class TrialRuns:
    """This starts each process, and keeps its output and its results under a label."""

    def __init__(self, folder: Path, device: str) -> None:
        self._folder, self.device = folder, device
        self.logs: dict[str, str] = {}
        self.results: dict[str, dict[str, Result]] = {}
        (folder / "pytest.ini").write_text("[pytest]\n")
        # pytest collects the first file by itself, and the second only where it is named.
        for source, target in (("self_test", "test_self.py"), ("compiler_check", "graphs.py")):
            suite = resources.files(__package__).joinpath(f"{source}_suite.txt")
            (folder / target).write_text(suite.read_text())

    def python(self, label: str, *args: str, **variables: str) -> str:
        print(f"spyre-perf: doctor: {label}", file=sys.stderr, flush=True)
        unwanted = ("PYTEST_ADDOPTS", "GITHUB_", "BENCH_QUIET", "PERF_REGRESSION")
        env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        try:
            self.logs[label] = subprocess.run(
                [sys.executable, *args],
                cwd=self._folder,
                env=env | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                timeout=_TIMEOUT_S,
            ).stdout
        except subprocess.TimeoutExpired:
            self.logs[label] = f"stopped after {_TIMEOUT_S} s"
        return self.logs[label]

    def doctor(self, label: str, **variables: str) -> dict[str, str]:
        said = self.python(label, "-c", _DOCTOR, "doctor", f"--device={self.device}", **variables)
        return dict(re.findall(r"^([\w -]+):\s*(.*)$", said, re.MULTILINE))

    def pytest(self, label: str, *options: str, **variables: str) -> dict[str, Result]:
        report = self._folder / f"{len(self.logs)}.json"
        common = ("-q", f"--spyre-device={self.device}", f"--spyre-json={report}")
        self.python(label, "-m", "pytest", *common, *options, **variables)
        results = read_results(report).results if report.exists() else ()
        self.results[label] = {result.test.partition("::test_")[2]: result for result in results}
        return self.results[label]
