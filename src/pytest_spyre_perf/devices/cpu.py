"""This module describes the host, which is a device itself and stands beside every other."""

import os
import platform
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import torch
from torch.profiler import ProfilerActivity


class Cpu:
    """On the CPU a call returns with its work done, so there is no separate device time."""

    kind = "cpu"
    label = "CPU"
    shareable = True
    activity: ProfilerActivity | None = None
    synchronize: Callable[[], None] | None = None

    def count(self) -> int:
        return 1

    def open(self) -> torch.device:
        return torch.device("cpu")

    def has_room(self) -> bool:
        free = psutil.virtual_memory().available
        limit = _number("/sys/fs/cgroup/memory.max", r"(\d+)")
        used = _number("/sys/fs/cgroup/memory.stat", r"anon (\d+)")
        if limit and used:  # A container's limit, which psutil does not see.
            free = min(free, limit - used)
        return bool(free > 1.2 * psutil.Process().memory_info().rss)

    def hardware(self) -> dict[str, str]:
        return {"cpu": cpu_model(_read("/proc/cpuinfo"))}

    def settings(self) -> dict[str, str]:
        names = ("ATEN_CPU_CAPABILITY", "TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")
        return {
            name: os.environ[name] for name in names if os.environ.get(name) not in (None, "", "0")
        }

    def shown(self) -> dict[str, str]:
        versions = {"torch": str(torch.__version__), "numpy": np.__version__}
        return versions | {"python": platform.python_version()}

    def warnings(self) -> list[str]:
        return [
            f"{name} is set, which slows compiled code or its compilation; unset it to measure"
            for name in ("TORCH_LOGS", "TORCH_COMPILE_DEBUG", "TORCH_TRACE")
            if os.environ.get(name) not in (None, "", "0")
        ]

    def unfit(self) -> str | None:
        return None

    def fault(self) -> str | None:
        return None


def cpu_model(cpuinfo: str) -> str:
    """Return the processor's model on x86, Power, Z or Arm, without its clock speed."""

    def field(name: str) -> str:
        match = re.search(rf"^{name}\s*[:=]\s*([^\n,]+)", cpuinfo, re.MULTILINE)
        return match[1].strip() if match else ""

    name = field("model name") or field("cpu") or platform.machine()
    name = re.sub(r"\((R|TM)\)|\bCPU\b|\bProcessor\b|@.*", "", name)
    # Hypervisors give many generations one name, so the model number is part of it.
    number = field("model") if field("cpu family") else field("CPU part") or field(".*machine")
    return " ".join(name.split()) + (f" model {number}" if number else "")


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def _number(path: str, pattern: str) -> int | None:
    match = re.search(pattern, _read(path))
    return int(match[1]) if match else None
