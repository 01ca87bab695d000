"""IBM Spyre, through torch-spyre.

Looking up almost any name on `torch.spyre`, even with `hasattr`, takes the card until the process
exits. Only `is_available`, `device_count` and `set_device` are safe before `open`.
"""

import os
from collections.abc import Callable
from importlib import metadata, util
from typing import Any

import torch
from torch.profiler import ProfilerActivity

# Variables that change the compiled code, with the default that is the same as leaving them unset.
# A default that differs between releases is None: setting that variable always counts.
COMPILER_SETTINGS: dict[str, str | None] = {
    "SENCORES": "32",
    "LX_PLANNING": "1",
    "DXP_LX_FRAC_AVAIL": "0.2",
    "TORCH_SPYRE_NUM_HOST_COMPUTE_STREAMS": "4",
    "BUNDLE_SYMBOLIC_ARGS": "1",
    "AIU_WORLD_SIZE": "1",
} | dict.fromkeys(
    [
        "AUTO_COARSE_TILING",
        "CO_OPTIMIZING_LX_PLANNING",
        "CPSAT_TIME_LIMIT_SECONDS",
        "ENABLE_LX_CONTEXT_SWITCHING",
        "FLEX_DEVICE",
        "FRONTEND_POOL_ALLOCATION",
        "GLOBAL_STICK_OPTIMIZER",
        "HBM_POOL_PLANNING",
        "LAYOUT_SOLVER",
        "MAX_BUCKETS",
        "MIN_DEFAULT_GRANULARITY",
        "SPYRE_BACKEND_LOOP_UNROLL",
        "SPYRE_CONV2D_DIRECT",
        "SPYRE_CORE_ID_K_FAST_EMISSION",
        "SPYRE_INDUCTOR_DISABLE_CONV2D_SPATIAL_SPLIT",
        "SPYRE_INDUCTOR_ENABLE_REDUCTION_TILING",
        "SPYRE_INDUCTOR_IGNORE_HINTS",
        "SPYRE_INDUCTOR_IGNORE_SPAN_OVERFLOW_HINTS",
        "SPYRE_INDUCTOR_IGNORE_WORK_DIV_HINTS",
        "SPYRE_NDO_MATMUL_OUTPUT_REORDER",
        "SPYRE_NUM_CPUS",
        "SPYRE_READ_COPY_ELISION",
        "TORCH_SPYRE_KTIR",
    ]
)

CARD_SELECTORS = (
    "SPYRE_DEVICES",
    "SPYRE_VISIBLE_DEVICES",
    "PCIDEVICE_IBM_COM_AIU_PF",
    "LOCAL_RANK",
)

# Logging, debugging and counters, with the harmless value that importing torch-spyre may set.
_HARMFUL = {
    "TORCH_SPYRE_DEBUG": "0",
    "SPYRE_INDUCTOR_LOG": "0",
    "SPYRE_INDUCTOR_LOG_LEVEL": "error warning critical",
    "DTLOG_LEVEL": "error",
    "DT_DEEPRT_VERBOSE": "-1 0",
    "TORCH_SENDNN_LOG": "critical",
    "SENLIB_DEVEL_CONFIG_FILE": "",
    "AIUPTI_ENABLE_METRICS": "0 false",
    "FLEX_ENABLE_MEMORY_TRACKING": "0",
}


class Spyre:
    """The card that the environment selects, or number `index`."""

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
        return {
            name: value.strip()
            for name, value in os.environ.items()
            if name in COMPILER_SETTINGS or name.startswith("SPYRE_LX_")
            if value.strip() not in ("", COMPILER_SETTINGS.get(name))
        }

    def shown(self) -> dict[str, str]:
        shown = {
            name: value
            for name, value in os.environ.items()
            if name in CARD_SELECTORS or name.startswith("AIU_WORLD_RANK_")
        }
        # Without ortools the layout solver quietly becomes the greedy one.
        shown["ortools"] = "installed" if util.find_spec("ortools") else "absent"
        try:
            return shown | {"torch-spyre": metadata.version("torch-spyre")}
        except metadata.PackageNotFoundError:
            return shown

    def warnings(self) -> list[str]:
        return [
            f"{name} is set, which adds logging or counters to every launch; unset it to measure"
            for name, harmless in _HARMFUL.items()
            if os.environ.get(name, "").lower() not in ("", *harmless.split())
        ]

    def unfit(self) -> str | None:
        if os.environ.get("FLEX_DEVICE", "").strip().upper() != "MOCK":
            return None
        return "FLEX_DEVICE=MOCK simulates the card, so its timings mean nothing; use PF or VF"


def tracing_remedy(torch_version: str) -> str:
    """How to get kernel records with this torch."""
    major, minor = (int(part) for part in torch_version.split(".")[:2])
    if "aiu.kineto" in torch_version:
        return "this is a kineto-spyre build, so check that libaiupti is installed and matches it"
    if (major, minor) <= (2, 11):
        return (
            f"install the kineto-spyre wheel of torch {major}.{minor} (its version ends in "
            "+aiu.kineto) from github.com/IBM/kineto-spyre/releases with pip install --no-deps"
        )
    return "rebuild torch-spyre with USE_SPYRE_PROFILER=1, which needs libaiupti"
