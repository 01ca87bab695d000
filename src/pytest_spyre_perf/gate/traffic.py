"""How much of a workload's time goes to moving data, which neighbours can slow the most."""

from ..model import Baseline, Run
from ..traces.shapes import input_bytes

_BYTES_PER_MS = 1e7
"""About what one core streams from main memory."""

_PRIVATE_CACHE = 1 << 20
_MEMORY_BOUND = 0.3
_LARGEST_PROBE_MB = 128


def memory_share(baseline: Baseline) -> float:
    """From 0 to 1, by the sizes of the tensors that its ops took.

    Only the baseline counts, so that a new copy cannot excuse itself.
    """
    profile = baseline.profile
    if baseline.device_source or not profile or not profile.host_ms:
        return 0.0
    ops = (entry for entry in profile.entries if entry.kind == "op")
    by_ops = sum(min(op.self_ms, op.calls * _streaming_ms(op.inputs)) for op in ops)
    # Fused kernels record no shapes, but they read the call's arguments.
    return min(1.0, max(by_ops, _streaming_ms(baseline.inputs)) / profile.host_ms)


def probe_size_mb(run: Run) -> int:
    """The size of its largest inputs, if one pass over them is much of the call; otherwise 0."""
    profile = run.profile
    if run.device_source or not profile or not profile.host_ms:
        return 0
    much_ms = _MEMORY_BOUND * profile.host_ms
    # A view or a lookup takes a large tensor without reading it, and so takes little time.
    ops = (e.inputs for e in profile.entries if e.kind == "op" and e.self_ms >= much_ms)
    size = max(map(_large, (*ops, run.inputs)))
    return min(_LARGEST_PROBE_MB, round(size / 2**20)) if size / _BYTES_PER_MS >= much_ms else 0


def stored_probe_mb(baseline: Baseline) -> int:
    """The size that it used. One accepted after the workload changed can hold a stale probe."""
    return baseline.processes[0].stream_mb if memory_share(baseline) >= _MEMORY_BOUND else 0


def _streaming_ms(inputs: str) -> float:
    return _large(inputs) / _BYTES_PER_MS


def _large(inputs: str) -> float:
    size = min(map(input_bytes, inputs.split(" | ")))
    return size if size > _PRIVATE_CACHE else 0.0
