"""Reading revisions, without changing anything in the user's repository."""

import os
import shutil
import subprocess
from pathlib import Path

from ..errors import InputError


def head_commit(folder: Path) -> str | None:
    """The commit that is checked out, if there is one."""
    return _git(folder, "rev-parse", "--short=12", "HEAD")[0]


def resolve(folder: Path, revision: str) -> tuple[Path, str]:
    """The working tree around `folder`, and the commit that `revision` names."""
    top, said = _git(folder, "rev-parse", "--show-toplevel")
    if not top:
        raise InputError(f"{folder} is not in a git repository ({said}); run it from a clone")
    commit, _ = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if commit:
        return Path(top).resolve(), commit
    if _git(folder, "rev-parse", "--is-shallow-repository")[0] == "true":
        raise InputError(
            f"{revision!r} is not in this shallow clone; run git fetch --unshallow, or set "
            "fetch-depth: 0 in actions/checkout"
        )
    raise InputError(f"{revision!r} names no commit here; check the spelling, or git fetch it")


def check_out(top: Path, commit: str, target: Path) -> None:
    """Make `target` a repository of its own that borrows the objects of `top`."""
    git_dir = top / _must(top, "rev-parse", "--git-common-dir")
    target.mkdir(parents=True, exist_ok=True)
    _must(target, "init", "--quiet", "--template=", f"--object-format={_hash_of(commit)}")
    (target / ".git/objects/info/alternates").write_text(f"{(git_dir / 'objects').resolve()}\n")
    if (git_dir / "shallow").exists():
        shutil.copy(git_dir / "shallow", target / ".git")
    if (git_dir / "lfs").exists():
        _must(target, "config", "lfs.storage", str((git_dir / "lfs").resolve()))
    _must(target, "-c", f"core.hooksPath={os.devnull}", "checkout", "--quiet", "--detach", commit)
    for line in _must(target, "ls-files", "--stage", "-z").split("\0"):
        if line.startswith("160000 "):
            path = line.partition("\t")[2]
            if (top / path / ".git").exists():
                check_out(top / path, line.split()[1], target / path)


def _hash_of(commit: str) -> str:
    return "sha1" if len(commit) == 40 else "sha256"


def _must(folder: Path, *args: str) -> str:
    output, said = _git(folder, *args)
    if output is None:
        raise InputError(
            f"the base revision cannot be checked out: git said {said!r}; fetch its whole history "
            "and its submodules"
        )
    return output


def _git(folder: Path, *args: str) -> tuple[str | None, str]:
    # Inside a git hook these point at the user's own index and working tree.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    env = {name: value for name, value in os.environ.items() if name not in local}
    try:
        done = subprocess.run(
            ["git", *args], cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        return None, f"git cannot be run: {error.strerror}"
    said = os.fsdecode(done.stderr).strip().partition("\n")[0]
    return None if done.returncode else os.fsdecode(done.stdout).strip(), said
