"""The pass with the profiler on: for the op table, the trace and kernel time."""

import os
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, record_function

from ...devices import Device
from ...errors import InputError
from ...torch_private import inductor_left_unloaded
from ...traces.recording import load_profile
from ..interference import refuse_outer_profiler
from ..workload import Workload
from .compile import runs_user_code_compiled
from .labels import cpu_kernels_labelled, modules_labelled

_BUDGET_MS = 40.0

# Kineto logs each start and stop on stderr, at a level above its errors.
os.environ.setdefault("KINETO_LOG_LEVEL", "6")


def steps_for(call_ms: float, device: Device) -> int:
    """Few enough for a small trace and for Spyre's buffers; more where they give a metric."""
    least, most = (3, 9) if device.activity is None else (9, 21)
    if call_ms > 200:
        return 1 if call_ms > 2000 else 3
    return max(least, min(most, int(_BUDGET_MS / max(call_ms, 1e-3))))


def trace(workload: Workload, device: Device, steps: int, path: Path, *, stacks: bool) -> None:
    """Profile `steps` calls and export them to `path`."""
    activities = [ProfilerActivity.CPU, *([] if device.activity is None else [device.activity])]
    with ExitStack() as stack:
        stack.enter_context(cpu_kernels_labelled())
        if not runs_user_code_compiled():
            stack.enter_context(modules_labelled(workload.fn))
        if device.synchronize:
            device.synchronize()
        profiler = torch.profiler.profile(
            activities=activities, record_shapes=True, profile_memory=True, with_stack=stacks
        )
        with inductor_left_unloaded():
            stack.enter_context(profiler)
        for step in range(steps):
            _step(workload, device, step)
    profiler.export_chrome_trace(str(path))


def _step(workload: Workload, device: Device, step: int) -> None:
    args, kwargs = workload.args, workload.kwargs
    if workload.setup:
        with record_function("spyre_perf::setup"):
            args, kwargs = workload.prepare()
            if device.synchronize:
                device.synchronize()
    with record_function(f"ProfilerStep#{step}"):
        workload.fn(*args, **kwargs)
        if device.synchronize:
            with record_function("spyre_perf::synchronize"):
                device.synchronize()


def can_trace(device: Device, target: torch.device) -> bool:
    """Whether a kernel on `device` reaches a trace. `supported_activities()` does not tell."""
    if device.activity is None:
        return False
    refuse_outer_profiler()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ones = torch.ones(64, 64, dtype=torch.float16).to(target)
        torch.add(ones, ones)  # Spyre compiles an eager op on its first use.
        path = Path(folder, "probe.json")
        trace(Workload(torch.add, (ones, ones), {}), device, 3, path, stacks=False)
        try:
            return bool(load_profile(path).profile.kernels)
        except InputError:
            return False
