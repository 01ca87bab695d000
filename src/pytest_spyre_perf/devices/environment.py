"""Describing where a measurement runs."""

import os
import re
from collections.abc import Sequence

import torch

from ..model import Environment
from .base import Device
from .cpu import Cpu

_OF_SPEED = ("threads", "tracing", "ATEN_CPU_CAPABILITY")


def describe(
    device: Device, *, tracing: bool, machine: str | None, variables: Sequence[str], ranks: int = 1
) -> Environment:
    """`variables` are the user's additions to the settings that must match."""
    host = Cpu()
    settings = host.settings() | device.settings() | {"threads": str(torch.get_num_threads())}
    settings |= {name: os.environ[name] for name in variables if os.environ.get(name)}
    if device.activity is not None:
        settings["tracing"] = "on" if tracing else "off"
    if ranks > 1:
        settings["ranks"] = str(ranks)
    # A path differs between machines, and does not belong in a committed file.
    settings = {name: re.sub(r"^/.*/", "", value) for name, value in sorted(settings.items())}
    return Environment(
        device.kind,
        hardware=host.hardware() | device.hardware(),
        settings=settings,
        shown=host.shown() | device.shown(),
        machine=machine,
    )


def untimed(environment: Environment) -> Environment:
    """For work alone, which is the same on any CPU and with any number of threads."""
    settings = {
        name: value for name, value in environment.settings.items() if name not in _OF_SPEED
    }
    speed = {name: value for name, value in environment.settings.items() if name in _OF_SPEED}
    shown = environment.shown | environment.hardware | speed
    return Environment(environment.device, {}, settings | {"mode": "work"}, shown)


def harmful_settings(device: Device) -> list[str]:
    """Everything in the environment that spoils timings on `device`."""
    return list(dict.fromkeys(Cpu().warnings() + device.warnings()))
