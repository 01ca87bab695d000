"""This module checks out another revision of the project and makes it ready to run."""

import os
import re
import site
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from ..system import git, processes
from ..text.errors import InputError
from ..text.privacy import quotable
from . import TWINS_VARIABLE
from .worker import Invocation

_PIN = re.compile(r"""(?<![\w.-])torch["']?\s*(?:===?|~=|=\s*["']=*)\s*(\d[\w.+*]*)""")
_PINNED_IN = ("requirements*.txt", "requirements/*.txt", "constraints*.txt", "pyproject.toml")


@dataclass(frozen=True)
class Checkout:
    """A checkout is `commit` in the temporary `folder`. `head` is the working tree's top."""

    head: Path
    folder: Path
    commit: str

    def twin(self, path: Path) -> Path:
        """Return the base's counterpart of a path in the working tree."""
        real = path.resolve()
        return self.folder / real.relative_to(self.head) if real.is_relative_to(self.head) else path

    def invocation(self, head: Invocation, python: str | None) -> Invocation:
        """Return `head` with every path into the working tree changed to the base's."""
        installed = [*site.getsitepackages(), site.getusersitepackages()]
        prefixes = [Path(p).resolve() for p in (sys.prefix, sys.base_prefix, *installed)]
        prefixes = [prefix for prefix in prefixes if not self.head.is_relative_to(prefix)]

        def moved(entry: str) -> str:
            real = (head.cwd / entry).resolve()
            stays = "site-packages" in real.parts or any(map(real.is_relative_to, prefixes))
            return entry if stays or not real.is_relative_to(self.head) else str(self.twin(real))

        path = [moved(entry) for entry in head.path or ()]
        # Through the variable, processes that the base's tests start get the base's code too.
        inherited = [moved(e) for e in head.env.get("PYTHONPATH", "").split(os.pathsep) if e]
        own = [entry for entry in path if Path(entry).is_relative_to(self.folder)]
        env = {**head.env, "PYTHONPATH": os.pathsep.join(dict.fromkeys(inherited + own))}
        cwd = self.twin(head.cwd)
        cwd.mkdir(parents=True, exist_ok=True)
        return replace(
            head,
            python=python or head.python,
            args=[self._argument(arg, head.cwd) for arg in head.args],
            cwd=cwd,
            env=env | {"PWD": str(cwd), TWINS_VARIABLE: f"{self.head}\n{self.folder}"},
            path=None if python else path,
            redirect={
                "head": str(self.head),
                "base": str(self.folder),
                "installed": [str(Path(folder).resolve()) for folder in installed],
            },
        )

    def build(self, command: str, invocation: Invocation, option: str) -> None:
        """Run a shell command at the top of the checkout. `option` names it in an error."""
        log = invocation.scratch / "base-setup.txt"
        with log.open("wb") as output:
            child = processes.start(
                ["/bin/sh", "-c", command],
                cwd=self.folder,
                env={**invocation.env, "PWD": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            status = child.wait()
        finally:
            processes.stop(child)
        if status:
            said = " / ".join(log.read_text(errors="replace").strip().splitlines()[-5:])
            raise InputError(
                f"{option} exited with status {status} in {self.commit[:12]}: "
                f"{quotable(said)[-600:]}; the command must work in a fresh clone of that commit"
            )

    def refuse_other_torch(self) -> None:
        """Raise InputError if the two pin different torches, as both would run one."""
        old, new = _torch_pins(self.folder), _torch_pins(self.head)
        if old and new and old != new:
            raise InputError(
                f"the base pins torch {', '.join(old)} and the working tree {', '.join(new)}, but "
                "both would run the installed one; give the base an environment of its own with "
                "--spyre-base-python=PATH"
            )

    def _argument(self, arg: str, cwd: Path) -> str:
        """Lead an absolute or `..` path to the base. Other paths follow the working folder."""
        option, equals, value = arg.partition("=") if arg.startswith("-") else ("", "", arg)
        path, colons, rest = value.partition("::")
        if os.path.isabs(path) or (path.startswith("..") and os.path.exists(cwd / path)):
            return f"{option}{equals}{self.twin(cwd / path)}{colons}{rest}"
        return arg


def prepare(root: Path, revision: str, target: Path) -> Checkout:
    """Check `revision` out under `target`."""
    top, commit = git.resolve(root, revision)
    folder = target.resolve() / top.name
    git.check_out(top, commit, folder)
    return Checkout(top, folder, commit)


def _torch_pins(top: Path) -> list[str]:
    files = [file for pattern in _PINNED_IN for file in top.glob(pattern) if file.is_file()]
    texts = (re.sub(r"#.*", "", file.read_text(errors="replace")) for file in files)
    return sorted({pin for text in texts for pin in _PIN.findall(text)})
