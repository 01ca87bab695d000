"""This module learns about torch-spyre without importing torch, which would load it."""

import os
import re
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path


def is_installed() -> bool:
    """Say whether importing torch would load a Spyre backend."""
    return any("spyre" in point.value for point in metadata.entry_points(group="torch.backends"))


def has_compiler() -> bool:
    """Say whether the backend that torch would load is torch-spyre, with its compiler."""
    return is_installed() and util.find_spec("torch_spyre") is not None


def plans_vary() -> bool:
    """Say whether its layout solver is CP-SAT, which races threads against a time limit."""
    solver = os.environ.get("LAYOUT_SOLVER", "").strip()
    spec = None if solver else util.find_spec("torch_spyre")
    if spec and spec.origin:
        with suppress(OSError):
            config = Path(spec.origin).with_name("_inductor").joinpath("config.py").read_bytes()
            return bool(re.search(rb"""LAYOUT_SOLVER["'],\s*["']cpsat""", config))
    return solver == "cpsat"
