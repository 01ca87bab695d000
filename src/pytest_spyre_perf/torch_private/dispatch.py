"""This module holds the private names of the dispatcher, through which each op of a call is
seen."""

import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any

import torch

from .dynamo import keep_from_dynamo

OpHandler = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
"""A handler takes an op with its arguments and keywords, and returns what the op returns."""


# A dispatch key above autograd that torch keeps free. Unlike a dispatch mode, it sees the ops that
# the code called before they are taken apart, and Dynamo does not give up on code because of it.
_KEY_NAME = "TESTING_ONLY_GenericMode"
_set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame
_handlers: list[OpHandler] = []
_PLAIN = frozenset({torch.Tensor, torch.nn.Parameter, int, float, bool, type(None)})
_TRACING_MODES = tuple(torch._C._TorchDispatchModeKey.__members__.values())


@contextmanager
def top_level_ops(handler: OpHandler) -> Iterator[None]:
    """Pass each op that this thread or its backward pass calls to `handler`, which must run it."""
    key = _registrations().cover_new_ops()
    _handlers.append(handler)
    try:
        with torch._C._IncludeDispatchKeyGuard(key):
            yield
    finally:
        _handlers.pop()


class _Registrations:
    """These are the kernels under our dispatch key, which pass every op to the current handler.

    One fallback for all ops is not enough: torch cannot call a Python fallback while a dispatch
    mode or a tensor subclass is involved. It still serves the ops that a call itself defines.
    """

    def __init__(self) -> None:
        self.key = torch._C._dispatch_key_parse(_KEY_NAME)
        self._covered = {"aten::detach", "aten::alias", "aten::lift_fresh"}
        self._library: Callable[[str], Any] = functools.cache(
            lambda namespace: torch.library.Library(namespace, "IMPL")
        )
        self._library("_").fallback(self._on_op, _KEY_NAME)
        # torch cannot make a Parameter or a subclass from these ops' results once Python has them.
        for name in self._covered:
            self._library("aten").impl(name, torch.library.fallthrough_kernel, _KEY_NAME)
        torch._ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(self.key)
        for higher_order_op in torch._ops._higher_order_ops.values():
            higher_order_op.fallthrough(self.key)

    def cover_new_ops(self) -> Any:
        """Register a kernel for each op that has none yet, and return the key."""
        for name in set(torch._C._dispatch_get_all_op_names()) - self._covered:
            self._covered.add(name)
            namespace, _, rest = name.partition("::")
            packet, _, overload = rest.partition(".")
            find = operator.attrgetter(f"{namespace}.{packet}.{overload or 'default'}")
            kernel = functools.partial(self._on_named_op, find)
            self._library(namespace).m.impl(name, _KEY_NAME, kernel, False)
        return self.key

    def _on_named_op(self, find: Callable[[object], Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._on_op(find(torch.ops), *args, **kwargs)

    def _on_op(self, op: Any, /, *args: Any, **kwargs: Any) -> Any:
        include = torch._C._dispatch_tls_set_dispatch_key_included
        include(self.key, False)
        try:
            handler = _run if _is_tracing() else _handlers[-1]
            # A subclass's __torch_function__ has already seen this call. Switching that off for
            # plain tensors too would make Spyre compile each of its eager ops again.
            if not any(_subclasses(args)):
                return handler(op, args, kwargs)
            with torch._C.DisableTorchFunction():
                return handler(op, args, kwargs)
        finally:
            include(self.key, True)


_registrations = functools.cache(_Registrations)


def _run(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return op(*args, **kwargs)


def _is_tracing() -> bool:
    """Say whether ops only build a graph now, or run on fake tensors, and so do no work."""
    has_modes = torch._C._len_torch_dispatch_stack()
    return bool(has_modes) and any(map(torch._C._get_dispatch_mode, _TRACING_MODES))


def _subclasses(values: Any) -> Iterator[type]:
    for value in values:
        if type(value) is list:
            yield from _subclasses(value)
        elif type(value) not in _PLAIN and isinstance(value, torch.Tensor):
            yield type(value)


def has_wrapper_subclass(args: tuple[Any, ...]) -> bool:
    """Say whether an argument is a tensor whose class runs other ops in this op's place."""
    ordinary = torch.Tensor.__torch_dispatch__
    return any(
        each.__torch_dispatch__ is not ordinary and each.__name__ != "FakeTensor"  # type: ignore[attr-defined]
        for each in _subclasses(args)
    )


def is_transformed(args: tuple[Any, ...]) -> bool:
    """Say whether vmap, a subclass or a user's dispatch mode may change what an op really does."""
    return (
        torch._C._are_functorch_transforms_active()
        or _users_mode_is_on_top()
        or has_wrapper_subclass(args)
    )


class _InnerOps:
    """This is a dispatch mode. Inheriting from torch's would import Dynamo, and make it stand
    down."""

    supports_higher_order_operators = True

    def __init__(self, handler: OpHandler) -> None:
        self._handler = handler

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Between two graphs Dynamo is on, and would compile the handler.
        dynamo = _set_eval_frame(None)
        try:
            if isinstance(op, torch._ops.HigherOrderOperator):
                return self._run_higher_order(op, args, kwargs or {})
            return self._handler(op, args, kwargs or {})
        finally:
            _set_eval_frame(dynamo)

    def _run_higher_order(self, op: Any, args: Any, kwargs: Any) -> Any:
        """An op such as `cond` refuses to run under a mode, so ours return for each op inside."""
        watched = torch._C._dispatch_tls_is_dispatch_key_included(_registrations().key)
        outer = _handlers[-1] if watched else _run

        def under_our_modes(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            with _modes_pushed([*beneath, self]):
                return outer(op, args, kwargs)

        with _modes_popped(watches_inner_ops) as beneath, top_level_ops(under_our_modes):
            return op(*args, **kwargs)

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
    The user's own modes stay above this one, since they may replace an op or skip it.
    """
    mode = _InnerOps(handler)  # torch 2.7 frees it too early if the stack alone holds it.
    keep_from_dynamo(mode.__torch_dispatch__, mode.is_infra_mode, mode.ignore_compile_internals)
    with _modes_popped(_users_mode_is_on_top) as users, _modes_pushed([mode, *users]):
        yield


def inner_ops_suspended() -> AbstractContextManager[object]:
    """The ops that the compiler itself runs are not the workload's."""
    return _modes_popped(watches_inner_ops)


@contextmanager
def _modes_popped(while_true: Callable[[], bool]) -> Iterator[list[Any]]:
    modes: list[Any] = []
    while while_true():
        modes.insert(0, torch._C._pop_torch_dispatch_stack(None))
    try:
        yield modes
    finally:
        for mode in modes:
            torch._C._push_on_torch_dispatch_stack(mode)


@contextmanager
def _modes_pushed(modes: Sequence[Any]) -> Iterator[None]:
    for mode in modes:
        torch._C._push_on_torch_dispatch_stack(mode)
    try:
        yield
    finally:
        for _ in modes:
            torch._C._pop_torch_dispatch_stack(None)


def _top_mode() -> Any:
    count = torch._C._len_torch_dispatch_stack()
    return torch._C._get_dispatch_stack_at(count - 1) if count else None


def _users_mode_is_on_top() -> bool:
    mode = _top_mode()
    return not (mode is None or isinstance(mode, _InnerOps) or hasattr(mode, "_mode_key"))


def watches_inner_ops() -> bool:
    """Say whether the next op would be passed to a handler of `inner_ops`."""
    return isinstance(_top_mode(), _InnerOps)


def attention_falls_back(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Say whether scaled_dot_product_attention has no fused kernel for these arguments."""
    if args[0].device.type not in ("cpu", "cuda", "xpu"):
        return False
    return bool(torch._fused_sdp_choice(*args, **kwargs) == torch._C._SDPBackend.MATH.value)


def is_composite(op: Any) -> bool:
    """Say whether the op is defined by other ops. TorchScript's own ops are not in the
    dispatcher."""
    return bool(
        torch._C._dispatch_has_kernel(op.name())
        and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
    )


def has_own_kernel(op: Any, tensors: Sequence[torch.Tensor]) -> bool:
    """Say whether the device of these tensors runs the op itself, although it is composite."""
    return any(
        torch._C._dispatch_has_kernel_for_dispatch_key(
            op.name(), torch._C._dispatch_key_for_device(each.device.type)
        )
        for each in tensors[:1]
    )


def schema(op: Any) -> Any:
    """Return an op's name, arguments and returns."""
    return op._schema


def registered_flop_formula(op: Any) -> Callable[..., int] | None:
    """Return what torch, or a user through `register_flop_formula`, says that this op costs."""
    counter = sys.modules.get("torch.utils.flop_counter")
    return counter.flop_registry.get(op.overloadpacket) if counter else None


def frame_of(thread: int) -> FrameType | None:
    """Return the frame that a thread is in now."""
    return sys._current_frames().get(thread)
