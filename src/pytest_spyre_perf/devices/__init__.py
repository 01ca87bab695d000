"""This module holds the CPU, Spyre, CUDA, XPU and meta behind one protocol."""

from ..cardless.loading import SUBSTITUTION
from ..text.errors import InputError
from .base import Device
from .cpu import Cpu
from .gpu import Gpu
from .meta import Meta
from .spyre import CardlessSpyre, Spyre

__all__ = ["Cpu", "Device", "Spyre", "has_spyre", "select"]


def has_spyre() -> bool:
    """Say whether there is a Spyre card, or this run compiles for one without it."""
    return SUBSTITUTION.active or bool(Spyre(None).count())


def select(name: str = "auto", index: int | None = None) -> Device:
    """Find a device without opening it. `auto` takes the first that is present."""
    if SUBSTITUTION.active:
        return CardlessSpyre()
    devices: list[Device] = [Spyre(index), Gpu("cuda", index), Gpu("xpu", index), Cpu(), Meta()]
    for device in devices:
        if name in ("auto", device.kind) and device.count():
            return device
    other = ", or compile with no card by --spyre-compile-only" if name == "spyre" else ""
    package = "torch-spyre" if name == "spyre" else f"a {name.upper()} build of torch"
    raise InputError(
        f"the device '{name}' was asked for, but torch finds none; check that {package} is "
        f"installed and that this process may see the card, or choose another --spyre-device{other}"
    )
