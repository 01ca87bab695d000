"""A toy with the outline of torch-spyre, for tests that run with neither its source nor a card.

It makes each pointwise op of a graph into a bundle of its own. Variables that start with TOY_ stand
for changes in the compiler.
"""

import os
import sys
from types import ModuleType

import torch


def _autoload():
    from . import _C

    device = ModuleType("torch.spyre")
    device.is_available = device.is_initialized = lambda: True
    device.device_count, device.current_device = _C.device_count, _C.current_device
    device._is_in_bad_fork = lambda: False
    device.manual_seed_all = lambda seed: None
    sys.modules.pop("torch.spyre", None)
    torch._register_device_module("spyre", device)
    torch.library.impl("aten::_copy_from", "PrivateUse1", lambda source, target, *_: target)
    if os.environ.get("TOY_NEEDS_ON_IMPORT"):
        getattr(_C, os.environ["TOY_NEEDS_ON_IMPORT"])

    from . import _inductor  # noqa: F401
