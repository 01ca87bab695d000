"""Describing how two baselines of a measurement differ, in words that a reviewer can check."""

import os
from pathlib import Path

from ..model import Baseline
from ..rules.metrics import COMPILE_CALLS, CPU, WALL, definition
from ..system import git
from ..system.paths import repository_root
from ..text.errors import InputError
from ..text.labels import labelled
from ..text.quantities import format_change, format_value
from .figures import PREDICTED_DEVICE, headline
from .store import FOLDER, Store, decode

_MOST_NAMED = 3
"""Beyond this many, baselines that were added or that did not move are only counted."""
_ADDED, _UNMOVED = "added", "recorded again, with no change"
_TARGET_BRANCHES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CHANGE_TARGET")
"""In these variables GitHub, GitLab and Jenkins name the target branch of a pull request."""
_TARGET_COMMITS = ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA")
"""GitLab does not fetch the target branch. It sets the first only in a merged-results pipeline."""


def describe(old: Baseline, new: Baseline) -> str:
    """Word a change, as in `loosened: wall 2.00 ms -> 20.0 ms (+900.0%)`, or return ""."""
    before, after = headline(old), headline(new)
    moved: dict[str, str] = {}
    loosened = False
    for name, (was, unit) in before.items():
        if name not in after:
            moved[name], loosened = f"{name} is no longer recorded", True
        elif _has_moved(name, was, now := after[name][0]) and not (name == CPU and WALL in moved):
            change = f" ({format_change(now / was - 1)})" if was else ""
            moved[name] = f"{name} {format_value(was, unit)} -> {format_value(now, unit)}{change}"
            loosened |= (now > was) != definition(name, unit).higher_is_better
    if old.inputs != new.inputs:
        moved["inputs"] = f"inputs {old.inputs or 'none'} -> {new.inputs or 'none'}"
    plans = [side.work.plan.digest for side in (old, new) if side.work and side.work.plan]
    if len(set(plans)) > 1 and not moved:
        moved["plan"] = f"plan {' -> '.join(plans)}"
    word = "changed" if moved.keys() & {"inputs", "plan"} else "tightened"
    return f"{'loosened' if loosened else word}: {', '.join(moved.values())}" if moved else ""


def _has_moved(name: str, was: float, now: float) -> bool:
    """Say whether a figure differs by more than the noise of another recording."""
    known = definition(name)
    if known.rule == "once":
        return abs(now - was) >= max(known.least_growth, min(was, now))
    exact = name == PREDICTED_DEVICE or (known.rule == "exact" and name != COMPILE_CALLS)
    return abs(now - was) > min(was, now) * (0.001 if exact else 0.02)


def replacing(store: Store, new: Baseline) -> str:
    """Describe how storing `new` would change the baseline that is there, if there is one."""
    try:
        old = store.read(store.path(new.test, new.name, new.environment))
    except InputError:
        return ""
    return describe(old, new)


def since(folder: Path, root: Path, commit: str) -> list[str]:
    """Describe each baseline in `folder` that has changed since `commit`, loosened ones first."""
    top = repository_root(root.resolve())
    if top is None or not folder.resolve().is_relative_to(top):
        return []
    where = ("--", str(folder.resolve()))
    names = git.listed(top, "diff", "-z", "--name-only", "--no-renames", commit, *where)
    names += git.listed(top, "ls-files", "-z", "--others", "--exclude-standard", *where)
    found: dict[str, list[str]] = {}
    for path in sorted(top / name for name in names if name.endswith(".json")):
        if not Path(path.relative_to(folder.resolve()).parts[0]).match(FOLDER):
            continue
        old = _readable(git.content(top, commit, path), path)
        new = _readable(path.read_bytes() if path.is_file() else None, path)
        if old and new:
            said = describe(old, new) or _UNMOVED
        else:
            said = _ADDED if new else "damaged" if path.exists() else "deleted"
        if either := new or old:
            found.setdefault(said, []).append(f"{label(either)} on {either.environment.device}")
    for said in (_ADDED, _UNMOVED):
        if len(found.get(said, ())) > _MOST_NAMED:
            found[said] = [f"{len(found[said])} measurements"]
    order = sorted(found, key=lambda said: (not said.startswith("loosened"), said == _UNMOVED))
    return [f"{subject} {said}" for said in order for subject in found[said]]


def reviewed_since(root: Path) -> str | None:
    """Find the commit from which the change under review starts, where that can be told."""
    branches = [commit for each in _TARGET_COMMITS if (commit := os.environ.get(each))]
    branches += [f"origin/{name}" for each in _TARGET_BRANCHES if (name := os.environ.get(each))]
    for branch in branches or ("origin/HEAD", "origin/main", "main", "origin/master", "master"):
        if commit := git.run(root, "merge-base", "--end-of-options", "HEAD", branch).text:
            return commit
    # GitHub checks out a pull request as a merge whose first parent is the target.
    return git.commit_of(root, "HEAD^1") if branches and git.commit_of(root, "HEAD^2") else None


def label(baseline: Baseline) -> str:
    """Give the test's id, and the measurement's name where it has one."""
    return labelled(baseline.test, baseline.name)


def _readable(data: bytes | None, path: Path) -> Baseline | None:
    try:
        return None if data is None else decode(data, path)
    except InputError:
        return None
