"""This module measures the most that a device can do, for a roofline."""

from collections.abc import Callable

import torch

from ..devices import Device
from ..model import Peaks
from ..system.clock import CLOCK

_SECONDS = 0.7


def measure_peaks(device: Device) -> Peaks:
    """Return the best of a large product, and of an addition that no cache holds."""
    target, on_cpu = device.open(), device.kind == "cpu"
    dtype, side = (torch.float32, 1024) if on_cpu else (torch.float16, 2048)
    square = torch.ones(side, side, dtype=dtype).to(target)
    left, right, total = (torch.ones(4096, 4096, dtype=dtype).to(target) for _ in range(3))

    def best_s(call: Callable[[], object]) -> float:
        times: list[float] = []
        while len(times) < 3 or sum(times[1:]) < _SECONDS:
            start = CLOCK.seconds()
            call()
            if device.synchronize:
                device.synchronize()
            times.append(max(CLOCK.seconds() - start, 1e-6))
        return min(times)

    flop_s = 2 * side**3 / best_s(lambda: square @ square)
    byte_s = 3 * left.nbytes / best_s(lambda: torch.add(left, right, out=total))
    return Peaks(round(flop_s / 1e9, 1), round(byte_s / 1e9, 1))
