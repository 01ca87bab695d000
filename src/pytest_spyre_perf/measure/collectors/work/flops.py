"""Floating-point operations from shapes. A multiply-add is two; docs/work.md lists the rules."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

Formula = Callable[[Sequence[Any], Sequence[torch.Tensor]], int]
"""From an op's arguments and the tensors that it returned."""


def _per_input(each: int) -> Formula:
    return lambda args, _: each * args[0].numel()


def _per_output(each: int) -> Formula:
    return lambda _, outputs: each * outputs[0].numel()


def _product(left: int) -> Formula:
    """A bias is where the multiply-adds start from, so it costs nothing more."""
    return lambda args, outputs: 2 * outputs[0].numel() * args[left].shape[-1]


def _convolution(args: Sequence[Any], outputs: Sequence[torch.Tensor]) -> int:
    source, weight, transposed = args[0], args[1], args[6]
    return 2 * int((source if transposed else outputs[0]).numel() * math.prod(weight.shape[1:]))


def _convolution_backward(args: Sequence[Any], _: object) -> int:
    gradient, source, weight, transposed, wanted = *args[:3], args[7], args[10]
    once = 2 * (source if transposed else gradient).numel() * math.prod(weight.shape[1:])
    return int(once * sum(wanted[:2]) + gradient.numel() * wanted[2])


def _attention(args: Sequence[Any], _: object) -> int:
    """Its two products. A causal mask saves none of them in every kernel, so it saves none here."""
    query, key, value = args[:3]
    rows = query.numel() // query.shape[-1]
    return 2 * int(rows * key.shape[-2] * (query.shape[-1] + value.shape[-1]))


def _attention_backward(args: Sequence[Any], _: object) -> int:
    query, key, value = args[1:4]
    rows = query.numel() // query.shape[-1]
    return 2 * int(rows * key.shape[-2] * (3 * query.shape[-1] + 2 * value.shape[-1]))


def _fused_layer(args: Sequence[Any], _: object) -> int:
    """Every token meets each weight matrix once, and attends to its sequence."""
    tokens, weights = args[0], (a for a in args[3:] if isinstance(a, torch.Tensor) and a.dim() == 2)
    floating = sum(w.numel() for w in weights if isinstance(w, torch.nn.Parameter))
    rows = tokens.numel() // tokens.size(-1)
    length = rows // tokens.size(0)
    return int(2 * rows * floating + 4 * tokens.numel() * length)


def _recurrent(args: Sequence[Any], _: object) -> int:
    """Every step meets each weight matrix once."""
    lists = [arg for arg in args if isinstance(arg, list)]
    weights = sum(weight.numel() for weight in lists[-1] if weight.dim() == 2)
    return int(2 * args[0].numel() // args[0].shape[-1] * weights)


def _recurrent_layer_backward(args: Sequence[Any], _: object) -> int:
    return int(4 * args[0].numel() // args[0].shape[-1] * (args[1].numel() + args[2].numel()))


def _pooling(args: Sequence[Any], outputs: Sequence[torch.Tensor]) -> int:
    window = math.prod(args[1]) if len(args[1]) > 1 else args[1][0] ** (args[0].dim() - 2)
    return int(outputs[0].numel() * window)


_FORMULAS: dict[str, Formula] = {
    r"mm|bmm|mv|dot|vdot|linear|_int_mm|_scaled_mm|_weight_int[48]pack_mm\w*": _product(0),
    r"_grouped_mm": _product(0),
    r"addmm|_addmm_activation|baddbmm|addmv": _product(1),
    r"addbmm": lambda args, outputs: args[1].shape[0] * _product(1)(args, outputs),
    r"_?convolution": _convolution,
    r"convolution_backward": _convolution_backward,
    r"_scaled_dot_product_\w*_backward": _attention_backward,
    r"scaled_dot_product_attention|_scaled_dot_product_(?:flash|efficient|cudnn|fused)\w*": _attention,
    r"_transformer_encoder_layer_fwd|_native_multi_head_attention": _fused_layer,
    r"lstm|gru|rnn_tanh|rnn_relu": _recurrent,
    r"mkldnn_rnn_layer_backward": _recurrent_layer_backward,
    r"\w*(?:layer|batch|group|rms)_norm\w*_backward": _per_input(14),
    r"(?:native|_native|cudnn|_fused)_\w*(?:layer|batch|group|rms)_norm\w*": _per_input(7),
    r"_(?:log_|safe_)?softmax(?:_backward_data)?": _per_input(5),
    r"(?:max|avg)_pool\dd(?:_with_indices)?": _pooling,
    r"var|std|var_mean|std_mean|logsumexp": _per_input(4),
    r"norm|linalg_vector_norm|mse_loss|addcmul|addcdiv": _per_input(2),
    r"sum|nansum|mean|prod|a?max|a?min|aminmax|cumsum|cumprod|\w*pool\dd\w*": _per_input(1),
    r"\w+_backward|glu|hardswish|log_sigmoid_forward|native_dropout|_prelu_kernel": _per_output(1),
    r"_embedding_bag\w*": lambda args, _: args[1].numel() * args[0].shape[1],
    r"_foreach_\w+": lambda args, _: sum(tensor.numel() for tensor in args[0]),
}
_NO_ARITHMETIC = re.compile(
    r"clone|_to_copy|copy|\w*_copy|fill|zero|cat|stack|where|masked_fill|index\w*|_index_put_impl"
    r"|_unsafe_index\w*|gather|scatter\w*|take|embedding|embedding_dense_backward|repeat\w*|flip"
    r"|roll|tri[lu]|\w*pad\w*|sort|topk|arg\w+|any|all|nonzero|masked_select|_?unique\w*|equal"
    r"|_local_scalar_dense|arange|eye|full\w*|ones\w*|zeros\w*|new_\w+|empty\w*|rand\w*|normal"
    r"|uniform|bernoulli|multinomial|scalar_tensor|(?:select|slice)_\w+|nll_loss\w*|im2col"
    r"|upsample_nearest\w*|pixel_\w+|isin|_foreach_(?:copy|zero)|_unsafe_view|resize|set|histc"
)


def formula(name: str, *, pointwise: bool) -> Formula | None:
    """For an op of aten, named without its namespace. None where there is none."""
    name = name.removesuffix("_")
    if _NO_ARITHMETIC.fullmatch(name):
        return lambda *_: 0
    found = next((each for names, each in _FORMULAS.items() if re.fullmatch(names, name)), None)
    return found or (_per_output(1) if pointwise else None)
