"""The private names of the dispatcher, through which each op of a call is seen."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import torch

from .dynamo import keep_from_dynamo

OpHandler = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
"""Takes an op with its arguments and keywords, and returns what the op returns."""


# A dispatch key above autograd that torch keeps free. Unlike a dispatch mode, it sees the ops that
# the code called before they are taken apart, and Dynamo does not give up on code because of it.
_KEY_NAME = "TESTING_ONLY_GenericMode"
_set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame
_handlers: list[OpHandler] = []
_PLAIN = frozenset({torch.Tensor, torch.nn.Parameter, int, float, bool, type(None)})


@contextmanager
def top_level_ops(handler: OpHandler) -> Iterator[None]:
    """Pass each op that this thread or its backward pass calls to `handler`, which must run it."""
    key, _ = _fallback()
    _handlers.append(handler)
    try:
        with torch._C._IncludeDispatchKeyGuard(key):
            yield
    finally:
        _handlers.pop()


@functools.cache
def _fallback() -> tuple[Any, object]:
    key = torch._C._dispatch_key_parse(_KEY_NAME)
    include = torch._C._dispatch_tls_set_dispatch_key_included

    def on_op(op: Any, *args: Any, **kwargs: Any) -> Any:
        include(key, False)
        try:
            # A subclass's __torch_function__ has already seen this call. Switching that off for
            # plain tensors too would make Spyre compile each of its eager ops again.
            if not _holds_subclass(args):
                return _handlers[-1](op, args, kwargs)
            with torch._C.DisableTorchFunction():
                return _handlers[-1](op, args, kwargs)
        finally:
            include(key, True)

    library = torch.library.Library("_", "IMPL")
    library.fallback(on_op, _KEY_NAME)
    return key, library


def _holds_subclass(values: Any) -> bool:
    for value in values:
        if type(value) is list:
            if _holds_subclass(value):
                return True
        elif type(value) not in _PLAIN and isinstance(value, torch.Tensor):
            return True
    return False


class _InnerOps:
    """A dispatch mode. Inheriting from torch's would import Dynamo, and tell it to stand down."""

    supports_higher_order_operators = False

    def __init__(self, handler: OpHandler) -> None:
        self._handler = handler

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Between two graphs Dynamo is on, and would compile the handler.
        dynamo = _set_eval_frame(None)
        try:
            return self._handler(op, args, kwargs or {})
        finally:
            _set_eval_frame(dynamo)

    @staticmethod
    def is_infra_mode() -> bool:
        return False

    @staticmethod
    def ignore_compile_internals() -> bool:
        return True


@contextmanager
def inner_ops(handler: OpHandler) -> Iterator[None]:
    """Pass to `handler` the ops that do the work, such as those that a composite op is made of.

    Compiled code runs as it does without this, and its calls of libraries are among those ops.
    """
    mode = _InnerOps(handler)  # torch 2.7 frees it too early if the stack alone holds it.
    keep_from_dynamo(mode.__torch_dispatch__, mode.is_infra_mode, mode.ignore_compile_internals)
    torch._C._push_on_torch_dispatch_stack(mode)  # type: ignore[arg-type]
    try:
        yield
    finally:
        torch._C._pop_torch_dispatch_stack(None)


@contextmanager
def inner_ops_suspended() -> Iterator[None]:
    """The ops that the compiler itself runs are not the workload's."""
    modes = []
    while watches_inner_ops():
        modes.append(torch._C._pop_torch_dispatch_stack(None))
    try:
        yield
    finally:
        for mode in reversed(modes):
            torch._C._push_on_torch_dispatch_stack(mode)


def watches_inner_ops() -> bool:
    """Whether the next op would be passed to a handler of `inner_ops`."""
    count = torch._C._len_torch_dispatch_stack()
    return bool(count) and isinstance(torch._C._get_dispatch_stack_at(count - 1), _InnerOps)


def attention_falls_back(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether scaled_dot_product_attention has no fused kernel for these arguments."""
    if args[0].device.type not in ("cpu", "cuda", "xpu"):
        return False
    return bool(torch._fused_sdp_choice(*args, **kwargs) == torch._C._SDPBackend.MATH.value)


def is_composite(op: Any) -> bool:
    """Whether it is defined by other ops."""
    return bool(
        torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
    )


def has_own_kernel(op: Any, tensors: Sequence[torch.Tensor]) -> bool:
    """Whether the device of these tensors runs the op itself, although it is composite."""
    return any(
        torch._C._dispatch_has_kernel_for_dispatch_key(
            op.name(), torch._C._dispatch_key_for_device(each.device.type)
        )
        for each in tensors[:1]
    )


def schema(op: Any) -> Any:
    """An op's name, arguments and returns."""
    return op._schema


def frame_of(thread: int) -> FrameType | None:
    """Where a thread is now."""
    return sys._current_frames().get(thread)
