"""Running git, and reading revisions without changing anything in the user's repository."""

import functools
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..text.errors import InputError
from ..text.privacy import quotable
from .paths import lack_of_space, repository_root


class Reply(NamedTuple):
    """The output of a git command, which is None where it failed, and its error message."""

    data: bytes | None
    said: str

    @property
    def text(self) -> str | None:
        """The output as text, without the last line break."""
        return None if self.data is None else os.fsdecode(self.data).strip()


def run(folder: Path, *args: str, given: str = "", env: Mapping[str, str] | None = None) -> Reply:
    """Run git with `given` as its input, and with `env` added to its environment."""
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
        return Reply(None, f"git cannot be run ({getattr(error, 'strerror', error)})")
    said = quotable(" ".join(os.fsdecode(done.stderr).split()))[:300]
    return Reply(None if done.returncode else done.stdout, said)


def refusal(folder: Path) -> str | None:
    """Say why git cannot read the repository around `folder`, if there is one and it cannot."""
    top = repository_root(folder.resolve())
    if top is None or (reply := run(top, "rev-parse", "--git-dir", env={"LC_ALL": "C"})).text:
        return None
    if re.search("dubious ownership|unsafe repository", reply.said):
        return (
            "git refuses this repository because another user owns it, as is usual in a container; "
            f"run git config --global --add safe.directory {shlex.quote(str(top))}"
        )
    return f"this repository cannot be read: {reply.said}; make `git status` work in it"


def commit_of(folder: Path, revision: str = "HEAD") -> str | None:
    """Return the full hash of the commit that `revision` names, if it names one."""
    return run(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").text


def is_dirty(folder: Path, apart_from: Path | None = None) -> bool:
    """Say whether tracked files differ from the commit that is checked out."""
    inside = apart_from and apart_from.is_relative_to(repository_root(folder) or folder)
    paths = ["--", ":/", f":(exclude,literal){apart_from}"] if inside else []
    return bool(run(folder, "--no-optional-locks", "status", "--porcelain", "-uno", *paths).text)


def is_shallow(folder: Path) -> bool:
    """Say whether the clone's history is cut off."""
    return run(folder, "rev-parse", "--is-shallow-repository").text == "true"


def listed(folder: Path, *args: str) -> list[str]:
    """Return the names that a git command prints. The command must include -z."""
    return [name for name in os.fsdecode(run(folder, *args).data or b"").split("\0") if name]


def content(folder: Path, commit: str, path: Path) -> bytes | None:
    """Return what a file held at a commit, or None if it was not there."""
    name = Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return run(folder, "cat-file", "blob", f"{commit}:./{name}").data


@functools.cache
def may_be_published(file: Path, project: Path) -> bool:
    """Say whether git tracks the file. In a project with no repository, every file counts."""
    if (top := repository_root(project.resolve())) is None:
        return True
    return file.resolve() in _tracked(top)


@functools.cache
def _tracked(top: Path) -> frozenset[Path]:
    names = listed(top, "ls-files", "-z", "--recurse-submodules", "--", "*.py")
    return frozenset(top / name for name in names)


def resolve(folder: Path, revision: str) -> tuple[Path, str]:
    """Return the top of the working tree around `folder`, and the commit that `revision` names."""
    if not (top := run(folder, "rev-parse", "--show-toplevel").text):
        outside = f"{folder} is not in a git repository; run it from a clone"
        raise InputError(refusal(folder) or outside)
    if commit := commit_of(folder, revision):
        return Path(top).resolve(), commit
    if is_shallow(folder):
        raise InputError(
            f"{revision!r} is not in this shallow clone; run git fetch --unshallow, or set "
            "fetch-depth: 0 in actions/checkout"
        )
    raise InputError(f"{revision!r} names no commit here; check the spelling, or git fetch it")


def check_out(top: Path, commit: str, target: Path) -> None:
    """Make `target` a repository of its own that borrows the objects of `top`."""
    git_dir = top / _must(top, "rev-parse", "--git-common-dir")
    if run(top, "config", "--get-regexp", r"\.promisor$|^extensions\.partialclone$").text:
        # A partial clone fetches the files that it lacks when a diff needs them.
        nothing = _must(top, "hash-object", "-t", "tree", "--stdin")
        run(top, "diff", "--shortstat", nothing, commit, env={"GIT_TERMINAL_PROMPT": "0"})
    target.mkdir(parents=True, exist_ok=True)
    algorithm = "sha1" if len(commit) == 40 else "sha256"
    _must(target, "init", "--quiet", "--template=", f"--object-format={algorithm}")
    (target / ".git/objects/info/alternates").write_text(f"{(git_dir / 'objects').resolve()}\n")
    if (git_dir / "shallow").exists():
        shutil.copy(git_dir / "shallow", target / ".git")
    if (git_dir / "lfs").exists():
        _must(target, "config", "lfs.storage", str((git_dir / "lfs").resolve()))
    _must(target, "-c", f"core.hooksPath={os.devnull}", "checkout", "--quiet", "--detach", commit)
    # git reports success even where it could not write a file.
    if missing := listed(target, "ls-files", "--deleted", "-z"):
        remedy = "let this partial clone reach its remote, or clone without --filter"
        raise InputError(
            f"{commit[:12]} cannot be checked out whole: {len(missing)} files are missing, such "
            f"as {missing[0]}; {lack_of_space(target) or remedy}"
        )
    for line in _must(target, "ls-files", "--stage", "-z").split("\0"):
        if line.startswith("160000 "):
            path = line.partition("\t")[2]
            if (top / path / ".git").exists():
                check_out(top / path, line.split()[1], target / path)


def _must(folder: Path, *args: str) -> str:
    reply = run(folder, *args)
    if reply.text is None:
        remedy = lack_of_space(folder) or "run git fetch --unshallow and git submodule update"
        raise InputError(f"the revision cannot be checked out: git said {reply.said!r}; {remedy}")
    return reply.text
