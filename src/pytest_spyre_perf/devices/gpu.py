"""This module serves CUDA, ROCm and XPU, whose torch modules have the same shape."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import ProfilerActivity


class Gpu:
    """This is the GPU with the number `index`, or else the current one."""

    shareable = True

    def __init__(self, kind: str, index: int | None) -> None:
        self.kind = kind
        self.label = kind.upper()
        self.activity: ProfilerActivity | None = getattr(ProfilerActivity, self.label)
        self.synchronize: Callable[[], None] | None = self._synchronize
        self._module: Any = getattr(torch, kind)
        self._index = index
        # Read before the first profile, which may set it. It decides what later launches cost.
        teardown = os.environ.get("TEARDOWN_CUPTI") if kind == "cuda" else None
        self._profiler_settings = {"TEARDOWN_CUPTI": teardown} if teardown else {}

    def count(self) -> int:
        return int(self._module.device_count()) if self._module.is_available() else 0

    def open(self) -> torch.device:
        if self._index is None:
            self._index = self._module.current_device()
        self._module.set_device(self._index)
        return torch.device(self.kind, self._index)

    def _synchronize(self) -> None:
        self._module.synchronize(self._index)

    def has_room(self) -> bool:
        try:
            free, _ = self._module.mem_get_info(self._index)
        except RuntimeError:  # Some XPUs cannot tell.
            return False
        context_bytes = 1 << 30
        return bool(free > self._module.memory_reserved(self._index) + context_bytes)

    def hardware(self) -> dict[str, str]:
        return {"card": self._module.get_device_name(self._index)}

    def settings(self) -> dict[str, str]:
        names = ("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")
        chosen = {name: os.environ[name] for name in names if name in os.environ}
        return chosen | self._profiler_settings

    def shown(self) -> dict[str, str]:
        runtime = getattr(torch.version, self.kind, None) or torch.version.hip
        memory = self._module.get_device_properties(self._index).total_memory
        return {self.kind: str(runtime), "card memory": f"{memory / 2**30:.0f} GiB"}

    def warnings(self) -> list[str]:
        return [
            f"{name} is set, which makes every launch wait; unset it to measure"
            for name in ("CUDA_LAUNCH_BLOCKING", "ZE_SERIALIZE")
            if os.environ.get(name) not in (None, "", "0")
        ]

    def unfit(self) -> str | None:
        return None

    def fault(self) -> str | None:
        return None  # Waiting for the device raises it.
