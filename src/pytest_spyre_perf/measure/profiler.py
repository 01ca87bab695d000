"""The pass with the profiler on: for the op table, the trace and kernel time."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, record_function

from ..devices import Device
from ..errors import InputError
from ..traces.recording import load_profile
from .canary import Canary
from .compile_watch import runs_user_code_compiled
from .interference import refuse_outer_profiler
from .labels import cpu_kernels_labelled, modules_labelled
from .workload import Workload

_BUDGET_MS = 40.0


def steps_for(call_ms: float, device: Device) -> int:
    """Few enough for a small trace and for Spyre's buffers; more where they give a metric."""
    least, most = (3, 9) if device.activity is None else (9, 21)
    if call_ms > 200:
        return 1 if call_ms > 2000 else 3
    return max(least, min(most, int(_BUDGET_MS / max(call_ms, 1e-3))))


def trace(
    workload: Workload, device: Device, steps: int, path: Path, canary: Canary, *, stacks: bool
) -> float:
    """Profile `steps` calls and export them to `path`. Return the canary's time beside them."""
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
        with ExitStack() as running:
            with _inductor_left_unloaded():
                running.enter_context(profiler)
            canary_ms = canary.serial_ms()
            for step in range(steps):
                _step(workload, device, step)
            canary_ms = max(canary_ms, canary.serial_ms())
    profiler.export_chrome_trace(str(path))
    return canary_ms


@contextmanager
def _inductor_left_unloaded() -> Iterator[None]:
    """The profiler imports Inductor to read one setting, which costs an eager run 2 s."""
    lazy: set[str] = vars(torch).get("_lazy_modules", set())
    hidden = lazy & {"_inductor"}
    lazy -= hidden
    try:
        yield
    finally:
        lazy |= hidden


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
        trace(Workload(torch.add, (ones, ones), {}), device, 3, path, Canary(), stacks=False)
        try:
            return bool(load_profile(path).profile.kernels)
        except InputError:
            return False
