"""`torch.spyre` and tensors on it. Each op is computed on the host and billed as one kernel."""

import functools
import importlib.util
import os
import sys
import types

import torch
from torch.utils._pytree import tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from . import card

OP_MS = 0.05
_libraries = []
_FALLING_BACK = (torch.ops.aten.sin,)


class SpyreModule(types.ModuleType):
    """As on the real module, looking up any name not defined here opens the card."""

    def is_available(self) -> bool:
        return True

    def is_initialized(self) -> bool:
        return card.open_card.cache_info().currsize > 0

    def device_count(self) -> int:
        return int(os.environ.get("STANDIN_COUNT", 1))

    def set_device(self, index: int) -> None:
        os.environ["SPYRE_DEVICES"] = str(index)

    def current_device(self) -> int:
        return 0

    def _is_in_bad_fork(self) -> bool:
        return False

    def __getattr__(self, name: str):
        if not name.startswith("_"):
            card.open_card()
        if name == "synchronize":
            return card.synchronize
        if name == "manual_seed_all":
            return lambda seed: None
        raise AttributeError(name)


def register() -> None:
    _setup_privateuseone_for_python_backend("spyre", SpyreModule("torch.spyre"))
    aten = torch.library.Library("aten", "IMPL", "PrivateUse1")
    aten.impl("empty.memory_format", _empty)
    aten.impl("empty_strided", _empty)
    aten.impl("_copy_from", _copy_from)
    for name in (
        "view",
        "as_strided",
        "mm",
        "addmm",
        "bmm",
        "add.Tensor",
        "mul.Tensor",
        "relu",
        "sin",
        "sum",
    ):
        op, _, overload = name.partition(".")
        aten.impl(
            name,
            functools.partial(
                _compute, getattr(getattr(torch.ops.aten, op), overload or "default")
            ),
        )
    rest = torch.library.Library("_", "IMPL", "PrivateUse1")
    rest.fallback(_compute)
    _libraries.extend([aten, rest])
    if importlib.util.find_spec("torch_spyre"):
        importlib.import_module("torch_spyre.ops.eager")
        card.correlated = True


def _on_card(values):
    if not isinstance(values, torch.Tensor):
        return values
    card.open_card()
    tensor = torch._C._acc.create_empty_tensor(tuple(values.shape), values.dtype)
    tensor.untyped_storage().host = values.clone(memory_format=torch.contiguous_format)
    return tensor


def _on_host(value):
    if isinstance(value, torch.Tensor) and value.device.type == "spyre":
        return value.untyped_storage().host
    return torch.device("cpu") if isinstance(value, torch.device) else value


def _empty(size, *_, dtype=None, **__):
    return _on_card(torch.empty(size, dtype=dtype))


def _copy_from(source, target, non_blocking=False):
    _on_host(target).copy_(_on_host(source))
    card.transfer("HtoD" if target.device.type == "spyre" else "DtoH", OP_MS)
    return target


def _compute(op, *args, **kwargs):
    eager = sys.modules.get("torch_spyre.ops.eager")
    run = functools.partial(eager.run, op) if eager else op
    result = run(*tree_map(_on_host, args), **tree_map(_on_host, kwargs))
    if op.overloadpacket in _FALLING_BACK:
        card.fall_back(str(op))
    elif not op.is_view:
        card.launch(op.overloadpacket.__name__, OP_MS)
    if op._schema.is_mutable:
        return kwargs.get("out", args[0])
    return tree_map(_on_card, result)
