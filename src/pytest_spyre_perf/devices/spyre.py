"""This module serves IBM's Spyre, through torch-spyre.

Looking up almost any name on `torch.spyre`, even with `hasattr`, takes the card until the process
exits. Only `is_available`, `device_count` and `set_device` are safe before `open`.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata, util
from typing import Any

import torch
from torch.profiler import ProfilerActivity

from ..cardless.loading import SUBSTITUTION
from ..text.errors import InputError
from . import spyre_settings


class Spyre:
    """This is the card that the environment selects, or the one with the number `index`."""

    kind = "spyre"
    label = "Spyre"
    shareable = False
    activity: ProfilerActivity | None = ProfilerActivity.PrivateUse1

    def __init__(self, index: int | None) -> None:
        self.synchronize: Callable[[], None] | None = self._synchronize
        self._module: Any = vars(torch).get("spyre")
        self._index = index

    def count(self) -> int:
        present = self._module is not None and self._module.is_available()
        return int(self._module.device_count()) if present else 0

    def open(self) -> torch.device:
        if self._index:
            self._module.set_device(self._index)
        return torch.device("spyre")

    def _synchronize(self) -> None:
        self._module.synchronize()

    def has_room(self) -> bool:
        return False

    def hardware(self) -> dict[str, str]:
        return {}  # torch-spyre answers with the same constants for every card.

    def settings(self) -> dict[str, str]:
        return spyre_settings.keyed()

    def shown(self) -> dict[str, str]:
        # Without ortools the layout solver may quietly become the greedy one.
        shown = {"ortools": "installed" if util.find_spec("ortools") else "absent"}
        with suppress(metadata.PackageNotFoundError):
            shown["torch-spyre"] = metadata.version("torch-spyre")
        return spyre_settings.shown() | shown

    def warnings(self) -> list[str]:
        return list(spyre_settings.warnings())

    def unfit(self) -> str | None:
        if os.environ.get("TORCH_SPYRE_FRONTEND_ONLY", "").strip() not in ("", "0"):
            return "TORCH_SPYRE_FRONTEND_ONLY compiles kernels that cannot run; unset it to measure"
        if os.environ.get("FLEX_DEVICE", "").strip().upper() == "MOCK":
            return "FLEX_DEVICE=MOCK simulates the card, so its timings mean nothing; use PF or VF"
        return None

    def fault(self) -> str | None:
        state = getattr(sys.modules.get("torch_spyre._C"), "get_device_state", None)
        if state is None or "StreamError" not in repr(state()):
            return None
        return (
            "the card's stream has faulted (StreamError), so nothing in this process can be "
            "measured; mend the first test with this error, or the one before it"
        )


class CardlessSpyre(Spyre):
    """This is torch-spyre's compiler over our substitute for its runtime. It never takes a card."""

    shareable = True
    activity: ProfilerActivity | None = None

    def __init__(self) -> None:
        super().__init__(None)
        self.synchronize = None

    def count(self) -> int:
        return 1

    def open(self) -> torch.device:
        if fault := self.fault():
            raise InputError(fault)
        return torch.device("spyre")

    def has_room(self) -> bool:
        return True

    def warnings(self) -> list[str]:
        found = list(spyre_settings.changed_too_late())
        if SUBSTITUTION.searches_cut_short:
            found.append(
                "the CP-SAT solver has stopped at its time limit, so this plan may differ between "
                "runs and machines; raise CPSAT_TIME_LIMIT_SECONDS"
            )
        return found

    def fault(self) -> str | None:
        return SUBSTITUTION.fault


def tracing_remedy(torch_version: str) -> str:
    """Say how to get records of kernels with this version of torch."""
    major, minor = (int(part) for part in torch_version.split(".")[:2])
    if "aiu.kineto" in torch_version:
        return "this is a kineto-spyre build, so check that libaiupti is installed and matches it"
    if (major, minor) <= (2, 11):
        return (
            f"install the kineto-spyre wheel of torch {major}.{minor} (its version ends in "
            "+aiu.kineto) from github.com/IBM/kineto-spyre/releases with pip install --no-deps"
        )
    return "rebuild torch-spyre with USE_SPYRE_PROFILER=1, which needs libaiupti"
