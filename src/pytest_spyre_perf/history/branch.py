"""A store on a git branch, which never touches the working tree or the index."""

import io
import os
import random
import re
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from ..system import git
from ..text.errors import InputError
from .records import ACCEPTED, RUNS

_REMEDY = "what it held is untouched, so check the repository's free space and rights"
_RACES, _REFUSALS = 60, 3
"""A write is tried this often while others keep moving the branch, and while nobody does."""


class Branch:
    """A branch of the repository's remote or, where it has no remote, a local branch."""

    def __init__(self, repository: Path, name: str) -> None:
        self._repository, self._ref, self.label = repository, f"refs/heads/{name}", f"git:{name}"
        if refusal := git.refusal(repository):
            raise InputError(refusal)
        self._must("rev-parse", "--git-dir", remedy="run it from a clone, or name a folder")
        self._must("check-ref-format", self._ref, remedy="write git:BRANCH with a valid name")
        remotes = self._must("remote").split()
        self._remote = "origin" if "origin" in remotes else next(iter(remotes), None)
        # This ref remembers what was fetched, so that the next fetch takes only what is new.
        self._fetched = f"refs/spyre-perf/{name}"

    def read(self, folder: str) -> Iterator[tuple[str, bytes]]:
        """Yield each file's name and content."""
        files = self._files(self._tip_read, folder)
        reply = git.run(self._repository, "cat-file", "--batch", given="\n".join(files.values()))
        if reply.data is None:
            raise InputError(f"{self.label} cannot be read: git said {reply.said!r}; run git fsck")
        stream = io.BytesIO(reply.data)
        for name in files:
            size = stream.readline().split()[-1]
            yield f"{self.label}:{name}", stream.read(int(size) + 1) if size.isdigit() else b""

    def add(self, files: Mapping[str, bytes]) -> int:
        """Commit the files that are new, and return how many. The branch only moves forward."""
        if f"branch {self._ref}" in self._must("worktree", "list", "--porcelain").splitlines():
            raise InputError(
                f"{self.label} is checked out, and adding to it would put the working tree out of "
                "step; give the history a branch of its own"
            )
        tip, refusals, said = self._tip(), 0, ""
        self._refuse_other_content(tip)
        for race in range(_RACES):
            known = self._files(tip)
            if not (new := {name: data for name, data in files.items() if name not in known}):
                return 0
            reply = self._publish(self._commit(tip, new), tip)
            if reply.data is not None:
                return len(new)
            time.sleep(random.uniform(0, 0.1 * min(race + 1, 10)))
            before, tip, said = tip, self._tip(), reply.said
            if (refusals := refusals + 1 if tip == before else 0) == _REFUSALS:
                break
        raise InputError(
            f"{self.label} was not updated: git said {said!r}; what it held is untouched, so "
            "check that this job may push to it (on GitHub, `contents: write`), and add again"
        )

    def _refuse_other_content(self, tip: str | None) -> None:
        names = self._must("ls-tree", "-rz", "--full-tree", "--name-only", tip) if tip else ""
        ours = re.compile(rf"({RUNS}|{ACCEPTED})/.*\.json")
        if other := next((n for n in names.split("\0") if n and not ours.fullmatch(n)), None):
            raise InputError(
                f"{self.label} holds {other}, so it is no history and nothing was added to it; "
                "give the history a branch of its own, such as git:perf-history"
            )

    @cached_property
    def _tip_read(self) -> str | None:
        return self._tip()

    def _tip(self) -> str | None:
        local = git.commit_of(self._repository, self._ref)
        if self._remote is None:
            return local
        remedy = f"check that {self._remote} can be reached"
        listed = self._must("ls-remote", self._remote, self._ref, remedy=remedy).splitlines()
        tip = next((line.split()[0] for line in listed if line.split()[1] == self._ref), None)
        if tip and tip != git.commit_of(self._repository, self._fetched):
            quietly = ("--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--refmap=")
            self._must("fetch", *quietly, self._remote, self._ref, remedy=remedy)
            git.run(self._repository, "update-ref", self._fetched, tip)
        return tip or local

    def _files(self, tip: str | None, *folders: str) -> dict[str, str]:
        """Map the name of each record to its object in git."""
        listing = self._must("ls-tree", "-rz", "--full-tree", tip, *folders) if tip else ""
        entries = (entry.partition("\t") for entry in listing.split("\0"))
        return {name: about.split()[2] for about, _, name in entries if name.endswith(".json")}

    def _commit(self, tip: str | None, files: Mapping[str, bytes]) -> str:
        """Make a commit that adds files to `tip`, and move no ref."""
        ref, message = "refs/spyre-perf-unpublished", "Add to the history"
        script = [f"commit {ref}", "mark :1", "committer spyre-perf <spyre-perf@localhost> now"]
        script += [f"data {len(message)}", message]
        if tip:
            script.append(f"from {tip}")
        for name, data in files.items():
            script += [f"M 100644 inline {name}", f"data {len(data)}", os.fsdecode(data)]
        script += ["", "get-mark :1", f"reset {ref}", ""]
        return self._must("fast-import", "--quiet", "--date-format=now", given="\n".join(script))

    def _publish(self, commit: str, tip: str | None) -> git.Reply:
        if self._remote is None:
            return git.run(self._repository, "update-ref", self._ref, commit, tip or "")
        # The user's pre-push hook is for their code, of which this commit has none.
        push = ("push", "--quiet", "--no-verify", self._remote, f"{commit}:{self._ref}")
        reply = git.run(self._repository, *push)
        if reply.data is not None:
            git.run(self._repository, "update-ref", self._fetched, commit)
        return reply

    def _must(self, *args: str, given: str = "", remedy: str = _REMEDY) -> str:
        reply = git.run(self._repository, *args, given=given)
        if reply.text is None:
            said = f" with {reply.said!r}" if reply.said else ""
            raise InputError(f"{self.label}: git {args[0]} failed{said}; {remedy}")
        return reply.text
