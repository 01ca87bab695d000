"""Commits made ready to run the working tree's tests."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...system import git
from ...text.errors import InputError
from ...workers import checkout
from ...workers.protocol import Assignment, Collected, Hello
from ...workers.worker import Invocation, Worker, WorkerLostError

Side = tuple[Invocation, Path]
"""How to start pytest at a commit, and the root of its project."""

_TIMEOUT_S = 900
_FOR_PYTEST = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")


class Checkouts:
    """Asks the working tree which tests `args` select. A commit is checked out and built once."""

    def __init__(self, top: Path, args: Sequence[str], setup: str | None, scratch: Path) -> None:
        self.top, self._setup, self.scratch = top, setup, scratch
        here = Path.cwd()
        path, args = [str(here), *sys.path], ["--spyre-against=HEAD", *args]
        self._own = Invocation(sys.executable, args, here, os.environ, path, scratch, _TIMEOUT_S)
        try:
            with Worker(self._own) as worker:
                hello = worker.expect(Hello)
                self._root, self.looks = Path(hello.root), (hello.runs,) if hello.runs else None
                worker.assign(Assignment(str(self._root), on_demand=True))
                collected = worker.expect(Collected)
        except WorkerLostError as error:
            raise InputError(
                f"pytest does not start here: {error}; check what follows --"
            ) from None
        if collected.errors or not collected.tests:
            file, why = next(iter(collected.errors.items()), ("", ""))
            raise InputError(
                f"{file} cannot be collected: {why}; mend it, or select other tests after --"
                if file
                else "no performance test is selected; name some after --, as for pytest"
            )
        self.tests, self.shareable = collected.tests, collected.shareable
        self._files = {(self._root / test.partition("::")[0]).resolve() for test in self.tests}
        self._sides: dict[str, Side] = {}

    def digest(self) -> str:
        """Of all that a measurement depends on besides its commits."""
        whole = hashlib.sha256(repr((self._own.args, self._setup, self.tests)).encode())
        for path, _ in sorted(self._test_files()):
            whole.update(path.read_bytes())
        return whole.hexdigest()

    def side(self, commit: str) -> Side:
        """Raises InputError where the commit does not build."""
        if commit not in self._sides:
            base = checkout.prepare(self._root, commit, self.scratch / commit)
            for path, always in self._test_files():
                if always or not base.twin(path).exists():
                    base.twin(path).parent.mkdir(parents=True, exist_ok=True)
                    base.twin(path).unlink(missing_ok=True)  # It may be a link to elsewhere.
                    shutil.copyfile(path, base.twin(path))
            invocation = base.invocation(self._own, None, own_cache=True)
            if self._setup:
                base.build(self._setup, invocation, "--setup")
            self._sides[commit] = invocation, base.twin(self._root)
        return self._sides[commit]

    def _test_files(self) -> Iterator[tuple[Path, bool]]:
        """Each with whether it replaces a commit's own. A helper may be the code under test, so
        it is only lent to a commit that lacks it."""
        folders = {file.parent for file in self._files}
        above = {folder for file in self._files for folder in file.parents}
        listed = git.run(self.top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        paths = {self.top / name for name in (listed.text or "").split("\0") if name}
        for path in paths | self._files:
            always = path in self._files or (path.name in _FOR_PYTEST and path.parent in above)
            beside = not (folders - {self.top, self._root.resolve()}).isdisjoint(path.parents)
            if (always or beside) and path.is_file() and path.resolve().is_relative_to(self.top):
                yield path, always
