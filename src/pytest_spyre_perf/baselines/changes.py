"""What differs between two baselines of a measurement, in words that a reviewer can check."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..model import Baseline
from ..rules.metrics import COMPILE_CALLS, CPU, METRICS, WALL
from ..system import git
from ..system.paths import repository_root
from ..text.errors import InputError
from ..text.quantities import format_change, format_value
from .figures import value_of
from .store import FOLDER, Store, decode

_NOTICEABLE = {"sampled": 0.02, "once": 1.0, "exact": 0.001}
"""By rule, the least change that is not just the noise of another recording."""
_TARGET_BRANCHES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CHANGE_TARGET")
"""Where GitHub, GitLab and Jenkins name the branch that a pull request would be merged into."""


def describe(old: Baseline, new: Baseline) -> str:
    """Such as `loosened: wall 2.00 ms -> 20.0 ms (+900.0%)`. It is empty where nothing moved."""
    moved: dict[str, str] = {}
    loosened = False
    for name, known in METRICS.items():
        was, now = value_of(old, name), value_of(new, name)
        if was is None or now is None or known.rule not in _NOTICEABLE:
            continue
        least = _NOTICEABLE["sampled" if name == COMPILE_CALLS else known.rule]
        if max(was, now) <= min(was, now) * (1 + least):
            continue
        if (name == CPU and WALL in moved) or (
            known.rule == "once" and abs(now - was) < known.least_growth
        ):
            continue
        change = f" ({format_change(now / was - 1)})" if was else ""
        moved[name] = (
            f"{name} {format_value(was, known.unit)} -> {format_value(now, known.unit)}{change}"
        )
        loosened |= now > was
    if old.inputs != new.inputs:
        moved["inputs"] = f"inputs {old.inputs or 'none'} -> {new.inputs or 'none'}"
    before, after = (side.work.plan if side.work else None for side in (old, new))
    if before and after and before.digest != after.digest and not moved:
        moved["plan"] = f"plan {before.digest} -> {after.digest}"
    word = "changed" if moved.keys() & {"inputs", "plan"} else "tightened"
    word = "loosened" if loosened else word
    return f"{word}: {', '.join(moved.values())}" if moved else ""


def replacing(store: Store, new: Baseline) -> str:
    """Describe how storing `new` would change the baseline that is there, if there is one."""
    try:
        old = store.read(store.path(new.test, new.name, new.environment))
    except InputError:
        return ""
    return describe(old, new)


def since(folder: Path, root: Path, commit: str) -> Iterator[str]:
    """A line for each baseline in `folder` that differs from what it was at `commit`."""
    top = repository_root(root.resolve())
    if top is None or not folder.resolve().is_relative_to(top):
        return
    where = ("--", str(folder.resolve()))
    names = git.listed(top, "diff", "-z", "--name-only", "--no-renames", commit, *where)
    names += git.listed(top, "ls-files", "-z", "--others", "--exclude-standard", *where)
    for path in sorted(top / name for name in names if name.endswith(".json")):
        machine = path.relative_to(folder.resolve()).parts[0]
        if not Path(machine).match(FOLDER):
            continue
        old = _readable(git.content(top, commit, path), path)
        new = _readable(path.read_bytes() if path.is_file() else None, path)
        if not (either := new or old):
            continue
        said = describe(old, new) or "recorded again, with no change" if old and new else ""
        said = said or ("added" if new else "damaged" if path.exists() else "deleted")
        yield f"{label(either)} on {either.environment.device} {said}"


def reviewed_since(root: Path) -> str | None:
    """The commit from which the change under review starts, where that can be told."""
    branches = [f"origin/{name}" for each in _TARGET_BRANCHES if (name := os.environ.get(each))]
    for branch in branches or ("origin/HEAD", "origin/main", "main", "origin/master", "master"):
        if commit := git.run(root, "merge-base", "--end-of-options", "HEAD", branch).text:
            return commit
    # GitHub checks out a pull request as a merge whose first parent is the target.
    return git.commit_of(root, "HEAD^1") if branches and git.commit_of(root, "HEAD^2") else None


def label(baseline: Baseline) -> str:
    """The test's id, and the measurement's name where it has one."""
    return baseline.test + (f" ({baseline.name})" if baseline.name else "")


def _readable(data: bytes | None, path: Path) -> Baseline | None:
    try:
        return None if data is None else decode(data, path)
    except InputError:
        return None
