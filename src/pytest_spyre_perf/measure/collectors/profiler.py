"""This module runs the workload under torch's profiler, for the op table and kernel times."""

import os
import tempfile
import time
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, record_function

from ...devices import Device
from ...system.clock import REAL_NS
from ...text.errors import InputError
from ...torch_private.profiling import inductor_left_unloaded
from ...traces.recording import load_profile
from ..interference import refuse_outer_profiler
from ..workload import Workload
from .labels import cpu_kernels_labelled, modules_labelled
from .op_compiles import OP_COMPILES

_BUDGET_MS = 40.0
_LEAD_IN_MS, _LONGEST_LEAD_IN_MS = 10.0, 1000.0
_SETUP = "spyre_perf::setup"

# Kineto logs each start and stop on stderr, at a level above its errors.
os.environ.setdefault("KINETO_LOG_LEVEL", "6")


def steps_for(call_ms: float, device: Device) -> int:
    """Choose how many calls to trace: few, as Spyre's buffers are small, but more on a card."""
    least, most = (3, 9) if device.activity is None else (9, 21)
    if call_ms > 200:
        return 1 if call_ms > 2000 else 3
    return max(least, min(most, int(_BUDGET_MS / max(call_ms, 1e-3))))


class Profiler:
    """A profiler traces workloads, and remembers what tracing on its device turned out to need."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._lead_in_ms = _LEAD_IN_MS if device.kind == "cuda" else 0.0
        self.refusal: str | None = None
        """If the device's profiler would not start, this says why, and only the host is traced."""

    def trace(self, workload: Workload, steps: int, path: Path, *, stacks: bool) -> None:
        """Profile `steps` calls and export them to `path`."""
        with ExitStack() as stack:
            stack.enter_context(cpu_kernels_labelled())
            if not OP_COMPILES.user_code_is_compiled():
                stack.enter_context(modules_labelled(workload.fn))
            if self._device.synchronize:
                self._device.synchronize()
            profiler = self._start(stack, stacks)
            self._lead_in()
            for step in range(steps):
                _step(workload, self._device, step)
        profiler.export_chrome_trace(str(path))

    def can_trace(self) -> bool:
        """Try whether a kernel reaches a trace, which `supported_activities()` does not tell."""
        if self._device.activity is None:
            return False
        refuse_outer_profiler()
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            ones = torch.ones(64, 64, dtype=torch.float16).to(self._device.open())
            torch.add(ones, ones)  # Spyre compiles an eager op on its first use.
            path = Path(folder, "probe.json")
            while True:
                self.trace(Workload(torch.add, (ones, ones), {}), 3, path, stacks=False)
                with suppress(InputError):
                    if load_profile(path).profile.kernels:
                        return True
                if not self.lengthen_lead_in():
                    return False

    def lengthen_lead_in(self) -> bool:
        """Make the lead-in ten times longer, or return False if it cannot grow."""
        if self.refusal or not 0 < self._lead_in_ms < _LONGEST_LEAD_IN_MS:
            return False
        self._lead_in_ms *= 10
        return True

    def _start(self, stack: ExitStack, stacks: bool) -> torch.profiler.profile:
        activity = None if self.refusal else self._device.activity
        try:
            with inductor_left_unloaded():
                profiler = torch.profiler.profile(
                    activities=[ProfilerActivity.CPU, *([] if activity is None else [activity])],
                    record_shapes=True,
                    profile_memory=True,
                    with_stack=stacks,
                )
                stack.enter_context(profiler)
        except (RuntimeError, AssertionError) as error:  # Some XPU drivers and builds refuse.
            if activity is None:
                raise
            self.refusal = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            return self._start(stack, stacks)
        return profiler

    def _lead_in(self) -> None:
        """Launch spare kernels first, since CUDA's profiler loses the first records."""
        if not self._lead_in_ms or self.refusal or not self._device.synchronize:
            return
        with record_function(_SETUP):
            spare = torch.ones(1, device=self._device.open())
            end_ns = REAL_NS() + 1e6 * self._lead_in_ms
            while REAL_NS() < end_ns:
                spare.add_(1)
                self._device.synchronize()
                time.sleep(0.0005)


def _step(workload: Workload, device: Device, step: int) -> None:
    args, kwargs = workload.args, workload.kwargs
    if workload.setup:
        with record_function(_SETUP):
            args, kwargs = workload.prepare()
            if device.synchronize:
                device.synchronize()
    with record_function(f"ProfilerStep#{step}"):
        workload.fn(*args, **kwargs)
        if device.synchronize:
            with record_function("spyre_perf::synchronize"):
                device.synchronize()
