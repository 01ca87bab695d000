"""This module describes the machine and the settings under which a measurement runs."""

import os
import re
from collections.abc import Sequence

import torch

from ..model import SPEED_SETTINGS, Environment
from ..rules.metrics import Mode
from ..text.privacy import without_credentials
from .base import Device
from .cpu import Cpu


def describe(
    device: Device, *, tracing: bool, machine: str | None, variables: Sequence[str], ranks: int = 1
) -> Environment:
    """Describe this process. `variables` are the user's additions to the settings that must
    match."""
    host = Cpu()
    common = host.settings() | {"threads": str(torch.get_num_threads())}
    common |= {name: os.environ[name] for name in variables if os.environ.get(name)}
    if device.activity is not None:
        common["tracing"] = "on" if tracing else "off"
    if ranks > 1:
        common["ranks"] = str(ranks)
    return Environment(
        device.kind,
        hardware=host.hardware() | device.hardware(),
        settings=_without_paths(dict(sorted((device.settings() | common).items()))),
        shown=_without_paths(host.shown() | device.shown()),
        machine=machine,
    )


def _without_paths(values: dict[str, str]) -> dict[str, str]:
    """A path differs between machines, and does not belong in a committed file."""
    return {
        name: re.sub(r"^/.*/", "", without_credentials(value)) for name, value in values.items()
    }


def untimed(environment: Environment, mode: Mode) -> Environment:
    """Without a stopwatch, a measurement is the same on any CPU and with any number of threads."""
    settings = {
        name: value for name, value in environment.settings.items() if name not in SPEED_SETTINGS
    }
    speed = {name: value for name, value in environment.settings.items() if name in SPEED_SETTINGS}
    shown = environment.shown | environment.hardware | speed
    return Environment(environment.device, {}, settings | {"mode": mode}, shown)


def harmful_settings(device: Device) -> list[str]:
    """Return everything in the environment that spoils timings on `device`."""
    return list(dict.fromkeys(Cpu().warnings() + device.warnings()))
