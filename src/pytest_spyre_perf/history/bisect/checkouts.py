"""Checking out and building commits, so that they can run the working tree's tests."""

import hashlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ...text.errors import InputError
from ...workers import checkout, lending
from ...workers.protocol import Assignment, Collected, Hello
from ...workers.worker import Invocation, Worker, WorkerLostError

Side = tuple[Invocation, Path]
"""How to start pytest at a commit, and the root of its project."""

_TIMEOUT_S = 900


class Checkouts:
    """The tests that `args` select in the working tree, and a checkout of each commit for them."""

    def __init__(self, top: Path, args: Sequence[str], setup: str | None, scratch: Path) -> None:
        self.top, self._setup, self.scratch = top, setup, scratch
        here = Path.cwd()
        path, args = [str(here), *sys.path], ["--spyre-against=HEAD", *args]
        self._own = Invocation(sys.executable, args, here, os.environ, path, scratch, _TIMEOUT_S)
        try:
            with Worker(self._own) as worker:
                hello = worker.expect(Hello)
                self._root, self.runs = Path(hello.root), hello.runs
                worker.assign(Assignment(str(self._root), on_demand=True))
                collected = worker.expect(Collected)
        except WorkerLostError as error:
            raise InputError(
                f"pytest does not start here: {error}; check what follows --"
            ) from None
        if collected.errors or not collected.tests:
            file, why = next(iter(collected.errors.items()), ("", ""))
            raise InputError(
                f"{file} cannot be collected: {why}; fix it, or select other tests after --"
                if file
                else "no performance test is selected; name some after --, as for pytest"
            )
        self.tests, self.shareable = collected.tests, collected.shareable
        self._files = {(self._root / test.partition("::")[0]).resolve() for test in self.tests}
        self._sides: dict[str, Side] = {}

    def digest(self) -> str:
        """Hash all that a measurement depends on besides its commits."""
        whole = hashlib.sha256(repr((self._own.args, self._setup, self.tests)).encode())
        for path, _ in lending.files_of_tests(self.top, self._files):
            whole.update(path.read_bytes())
        return whole.hexdigest()

    def side(self, commit: str) -> Side:
        """Check out and build a commit, once. It raises InputError where the build fails."""
        if commit not in self._sides:
            base = checkout.prepare(self._root, commit, self.scratch / commit)
            lending.lend_tests(base, self._files)
            invocation = base.invocation(self._own, None)
            if self._setup:
                base.build(self._setup, invocation, "--setup")
            self._sides[commit] = invocation, base.twin(self._root)
        return self._sides[commit]
