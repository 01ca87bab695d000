"""This module asks pytest about a project, so that `spyre-perf` sees the same settings."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..system.processes import scratch_folder
from ..text.errors import InputError
from .protocol import Assignment, Collected, Hello
from .worker import Invocation, Worker, WorkerLostError

_TIMEOUT_S = 900


class Project:
    """This is the project around the current folder. No conftest is loaded until `collect`."""

    def __init__(self, worker: Worker, scratch: Path) -> None:
        self._worker, self._scratch = worker, scratch
        hello = worker.expect(Hello)
        self.root, self.baseline_dir = Path(hello.root), Path(hello.baseline_dir)
        self.machine, self.match_env = hello.machine, hello.match_env

    def collect(self, files: list[str]) -> Collected:
        """Return the tests in these files, without running any."""
        self._worker.send(
            Assignment(str(self.root), str(self._scratch), on_demand=True, files=files)
        )
        return self._worker.expect(Collected)


@contextmanager
def project(baseline_dir: Path | None = None) -> Iterator[Project]:
    """Start pytest in the current folder, or raise InputError if it cannot answer."""
    args = ["--spyre-device=cpu"]
    if baseline_dir:
        args.append(f"--spyre-baseline-dir={baseline_dir}")
    with scratch_folder() as scratch:
        invocation = Invocation(
            sys.executable, args, Path.cwd(), os.environ, None, scratch, _TIMEOUT_S
        )
        try:
            with Worker(invocation) as worker:
                yield Project(worker, scratch)
        except WorkerLostError as error:
            raise InputError(
                f"pytest cannot read this project: {error}; run `pytest --collect-only` to see why"
            ) from None
