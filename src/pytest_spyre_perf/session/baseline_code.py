"""This module notes which code a baseline was recorded from, and finds that code again."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from ..baselines import keys
from ..model import Baseline
from ..rules.metrics import COUNTS
from ..system import git
from ..text.errors import InputError


def sources_digest(baseline: Baseline, content: Callable[[str], bytes | None]) -> str:
    """Return a digest of the `content` of the test's file and of the files that its call ran."""
    rows = (*baseline.work.ops, *baseline.work.lines) if baseline.work else ()
    files = {baseline.test.partition("::")[0], *(row.source.rpartition(":")[0] for row in rows)}
    digest = 0
    for file in sorted(files):
        digest = zlib.crc32((content(file) or b"").replace(b"\r\n", b"\n"), digest)
    return f"{digest:08x}"


def content_in(root: Path, file: str) -> bytes | None:
    """Return what a file under `root` holds, or None for one that is not there, as a library's."""
    with suppress(OSError):
        return (root / file).read_bytes()
    return None


def candidate_commits(
    baseline: Baseline, file: Path, root: Path, packages: Mapping[str, str]
) -> list[str]:
    """Return the commits that may hold the code of the baseline in `file`, likeliest first.

    It raises InputError, with the reason, where measuring that code could settle nothing.
    """
    if baseline.code is None:
        raise InputError(
            "the baseline does not say which packages it ran with; record again with "
            "--spyre-baseline-update"
        )
    for name, was in baseline.code.packages.items():
        if packages.get(name, was) != was:
            raise InputError(
                f"{name} changed from {was} to {packages[name]}, which would slow both sides "
                "alike; to accept the new version, run with --spyre-baseline-update"
            )
    recorded = baseline.commit and not baseline.code.dirty and git.commit_of(root, baseline.commit)
    commits = [commit for commit in (recorded, _last_to_change(file, root)) if commit]
    if not commits:
        raise InputError(
            "the baseline's code is not in this repository; commit the baseline, and fetch the "
            "whole history (fetch-depth: 0 in actions/checkout)"
        )
    return list(dict.fromkeys(commits))


def does_the_same_work(stored: Baseline, again: Baseline) -> bool:
    """Say whether code that was measured again matches a baseline in every exact figure."""
    if stored.inputs != again.inputs or keys.differences(stored.environment, again.environment):
        return False
    if not (stored.work and again.work):
        return stored.work is again.work
    if len({side.work.plan and side.work.plan.digest for side in (stored, again) if side.work}) > 1:
        return False
    # The Python calls depend on what ran before, and the digest of the sources covers them.
    spans = [
        (stored.work.counts[name], again.work.counts[name])
        for name in COUNTS
        if name != "python_calls" and name in stored.work.counts and name in again.work.counts
    ]
    return all(old[0] <= new[1] and new[0] <= old[1] for old, new in spans)


def _last_to_change(file: Path, root: Path) -> str | None:
    """Return the commit that last changed `file`. After a squash, that has the code too."""
    log = ("--literal-pathspecs", "log", "-1", "--format=%H %P", "--", str(file.resolve()))
    commit, *parents = (git.run(root, *log).text or "").split() or [""]
    # Where a shallow clone's history is cut off, every file seems to have been added.
    cut_off = not parents and git.is_shallow(root)
    if not commit or cut_off:
        return None
    unchanged = git.run(root, "--literal-pathspecs", "diff", "--quiet", commit, "--", str(file))
    return None if unchanged.data is None else commit
