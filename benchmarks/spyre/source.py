"""The clone of torch-spyre that TORCH_SPYRE_SOURCE names, and the ready suite to run over it."""

import os
import shutil
import subprocess
from pathlib import Path

from ..harness import Project

SOURCE = Path(os.environ["TORCH_SPYRE_SOURCE"])
SUITE = Path(__file__).parents[2] / "examples" / "spyre_compiler"
NO_CARD = ("--spyre-device=spyre", "--spyre-compile-only")


def git(*words: str) -> str:
    return subprocess.check_output(["git", *words], cwd=SOURCE, text=True).strip()


def unpack(commit: str, folder: Path) -> Path:
    """Put the Python package of one commit into an empty folder, for PYTHONPATH."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", commit, "torch_spyre"], cwd=SOURCE)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder


def ready_suite(folder: Path) -> Project:
    shutil.copytree(SUITE, folder, dirs_exist_ok=True)
    return Project(folder)
