"""The CPU, Spyre, CUDA, XPU and meta behind one protocol."""

from ..text.errors import InputError
from .base import Device
from .cpu import Cpu
from .gpu import Gpu
from .meta import Meta
from .spyre import Spyre

__all__ = ["Cpu", "Device", "Spyre", "select"]


def select(name: str = "auto", index: int | None = None) -> Device:
    """Find a device without opening it. `auto` takes the first that is present."""
    devices: list[Device] = [Spyre(index), Gpu("cuda", index), Gpu("xpu", index), Cpu(), Meta()]
    for device in devices:
        if name in ("auto", device.kind) and device.count():
            return device
    package = "torch-spyre" if name == "spyre" else f"a {name.upper()} build of torch"
    raise InputError(
        f"the device '{name}' was asked for, but torch finds none; check that {package} is "
        "installed and that this process may see the card, or choose another --spyre-device"
    )
