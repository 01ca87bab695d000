"""How much of a workload's time goes to moving data, which neighbours can slow the most."""

from ..model import Baseline
from ..traces.shapes import input_bytes

_BYTES_PER_MS = 1e7
"""About what one core streams from main memory."""

_PRIVATE_CACHE = 1 << 20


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


def _streaming_ms(inputs: str) -> float:
    size = min(map(input_bytes, inputs.split(" | ")))
    return size / _BYTES_PER_MS if size > _PRIVATE_CACHE else 0.0
