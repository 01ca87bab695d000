"""This module knows the settings of torch-spyre that change compiled code, or spoil timings."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..system import import_environment
from ..torch_private.dynamo import config_defaults

# With the default that is the same as leaving them unset. A default that differs between releases
# is None: setting that variable always counts.
_KEYED: dict[str, str | None] = {
    "SENCORES": "32",
    "LX_PLANNING": "1",
    "DXP_LX_FRAC_AVAIL": "0.2",
    "TORCH_SPYRE_NUM_HOST_COMPUTE_STREAMS": "4",
    "BUNDLE_SYMBOLIC_ARGS": "1",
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
        "ALLOW_EXHAUSTIVE_SEARCH",
        "KTIR_DEVICE_MLIR",
        "MIN_RESERVED_DIM_SIZE",
        "SPYRE_INDUCTOR_SDSC_CACHE",
        "SPYRE_SINK_COLLECTIVE_WAITS",
        "TORCH_SPYRE_NATIVE_PACKER",
    ]
)
_READ_BY_THE_RUNTIME = ("FLEX_DEVICE", "TORCH_SPYRE_NUM_HOST_COMPUTE_STREAMS")
_SELECTORS = ("SPYRE_DEVICES", "PCIDEVICE_IBM_COM_AIU_PF", "LOCAL_RANK", "AIU_WORLD_SIZE")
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


def keyed() -> dict[str, str]:
    """Return the variables as the compiler read them, and its settings that were changed since."""
    now = _set_in(os.environ, _KEYED)
    read = _set_in(import_environment.variables(), _KEYED)
    found = {name: value for name, value in read.items() if name not in _READ_BY_THE_RUNTIME}
    found |= {name: now[name] for name in _READ_BY_THE_RUNTIME if name in now}
    return found | {name: value for name, value, changed in _config() if changed}


def shown() -> dict[str, str]:
    """Return the card's address, its libraries and the compiler's defaults, which need not
    match."""
    found = {
        name: value
        for name, value in os.environ.items()
        if name in _SELECTORS or name.startswith("AIU_WORLD_RANK_")
    }
    with suppress(OSError, KeyError):
        lines = Path(os.environ["LIB_VERSION_FILE"]).read_text(errors="replace").splitlines()
        pairs = (line.partition(":")[::2] for line in lines if not line.startswith("#"))
        found |= {name.strip(): version.strip() for name, version in pairs if version.strip()}
    config = {name: (value, changed) for name, value, changed in _config()}
    found |= {name: value for name, (value, changed) in config.items() if not changed}
    solver = config.get("config.layout_solver", (keyed().get("LAYOUT_SOLVER"),))[0]
    return found | ({"layout solver": solver} if solver else {})


def warnings() -> Iterator[str]:
    """Yield the settings that spoil timings, each with its remedy."""
    for name, harmless in _HARMFUL.items():
        if os.environ.get(name, "").lower() not in ("", *harmless.split()):
            yield f"{name} is set, so each launch is logged or counted; unset it to measure"
    yield from changed_too_late()
    if os.environ.get("SPYRE_VISIBLE_DEVICES") and not os.environ.get("SPYRE_DEVICES"):
        yield "SPYRE_VISIBLE_DEVICES selects no card in today's torch-spyre; set SPYRE_DEVICES"


def changed_too_late() -> Iterator[str]:
    """Name each variable that was changed after the compiler had read it."""
    read, now = keyed(), _set_in(os.environ, _KEYED)
    for name in sorted({*now, *_KEYED}):
        if read.get(name) != now.get(name):
            yield (
                f"{name} changed after torch was imported, so the compiler does not see it; set it "
                "before pytest starts, or use torch_spyre._inductor.config.patch"
            )


def _set_in(variables: Mapping[str, str], defaults: Mapping[str, str | None]) -> dict[str, str]:
    return {
        name: value.strip()
        for name, value in variables.items()
        if name in defaults or name.startswith("SPYRE_LX_")
        if value.strip() not in ("", defaults.get(name))
    }


def _config() -> Iterator[tuple[str, str, bool]]:
    """Return each plain setting of the compiler, and whether it has changed since the import."""
    if config := sys.modules.get("torch_spyre._inductor.config"):
        defaults = config_defaults(config)
        for name, value in config.get_config_copy().items():
            if isinstance(value, str | int | float | list | tuple | None) and " at 0x" not in str(
                value
            ):
                yield f"config.{name}", str(value), value != defaults.get(name, value)
