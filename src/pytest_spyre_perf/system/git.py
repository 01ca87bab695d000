"""Running git, and reading revisions without changing anything in the user's repository."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..text.errors import InputError
from .paths import lack_of_space


class Reply(NamedTuple):
    """`data` is None where git failed."""

    data: bytes | None
    said: str

    @property
    def text(self) -> str | None:
        """Its output, without the last line break."""
        return None if self.data is None else os.fsdecode(self.data).strip()


def run(folder: Path, *args: str, given: str = "", env: Mapping[str, str] | None = None) -> Reply:
    """`given` is its input, and `env` is added to its environment."""
    # Inside a git hook these point at the user's own index and working tree.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    inherited = {name: value for name, value in os.environ.items() if name not in local}
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            env=inherited | dict(env or {}),
            input=os.fsencode(given),
            capture_output=True,
        )
    except (OSError, ValueError) as error:
        return Reply(None, f"git cannot be run: {getattr(error, 'strerror', error)}")
    said = " ".join(os.fsdecode(done.stderr).split())[:300]
    return Reply(None if done.returncode else done.stdout, said)


def commit_of(folder: Path, revision: str = "HEAD") -> str | None:
    """Its full hash, if it names a commit."""
    return run(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").text


def head_commit(folder: Path) -> str | None:
    """The commit that is checked out, as short as a baseline has it."""
    return (commit_of(folder) or "")[:12] or None


def is_dirty(folder: Path) -> bool:
    """Whether tracked files differ from that commit."""
    return bool(run(folder, "--no-optional-locks", "status", "--porcelain", "-uno").text)


def resolve(folder: Path, revision: str) -> tuple[Path, str]:
    """The working tree around `folder`, and the commit that `revision` names."""
    reply = run(folder, "rev-parse", "--show-toplevel")
    top, said = reply.text, reply.said
    if not top:
        raise InputError(f"{folder} is not in a git repository ({said}); run it from a clone")
    if commit := commit_of(folder, revision):
        return Path(top).resolve(), commit
    if run(folder, "rev-parse", "--is-shallow-repository").text == "true":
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
    reply = run(folder, *args)
    if reply.text is None:
        remedy = lack_of_space(folder) or "fetch its whole history and its submodules"
        raise InputError(f"the revision cannot be checked out: git said {reply.said!r}; {remedy}")
    return reply.text
