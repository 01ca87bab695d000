"""This module counts floating-point operations from shapes. A multiply-add counts as two."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ....torch_private import dispatch
from .storage import density, is_sparse

Formula = Callable[[Sequence[Any], Sequence[torch.Tensor]], int]
"""A formula takes an op's arguments and the tensors that it returned."""


_COSTLY_ELEMENTS = 1024
"""One of torch's own ops that has no formula is worth naming only from this size on."""
_ONLY_MOVE_DATA = ("profiler", "c10d", "_c10d_functional", "inductor", "prim", "spyre")


def count(
    op: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    result: object,
    inputs: Sequence[torch.Tensor],
    outputs: Sequence[torch.Tensor],
) -> int | None:
    """Return the FLOPs of one call of an op, or None if it is costly and they cannot be counted."""
    ours, counts_integers = _formula(op)
    numbers = [each for each in inputs if each.is_floating_point() or each.is_complex()]
    try:
        if ours and (numbers or counts_integers):
            return _on_stored_entries(ours, args, inputs, outputs)
        if not ours and (theirs := dispatch.registered_flop_formula(op)):
            return int(theirs(*args, **kwargs, out_val=result))
    except Exception:  # A formula that does not fit these arguments must not stop the workload.
        return None
    if ours or op.namespace in _ONLY_MOVE_DATA:
        return 0
    is_small = sum(each.numel() for each in numbers) < _COSTLY_ELEMENTS
    return 0 if op.namespace == "aten" and is_small else None


def _on_stored_entries(
    formula: Formula,
    args: Sequence[Any],
    inputs: Sequence[torch.Tensor],
    outputs: Sequence[torch.Tensor],
) -> int:
    """A sparse tensor costs by its stored entries, and a nested one by the sum of its rows."""
    if nested := [each for each in inputs if each.is_nested and each.layout is torch.strided]:
        rows = (_rows(values, nested[0].size(0)) for values in (args, outputs))
        return sum(formula(*row) for row in zip(*rows, strict=True))
    share = min((density(each) for each in inputs if is_sparse(each)), default=None)
    return formula(args, outputs) if share is None else round(formula(args, outputs) * share)


def _rows(values: Sequence[Any], count: int) -> list[tuple[Any, ...]]:
    """Return the values for each row of the nested tensors among them, as a batch of one."""
    columns = [
        [row[None] for row in each.unbind()]
        if getattr(each, "is_nested", False)
        else [each] * count
        for each in values
    ]
    return list(zip(*columns, strict=True))


def _per_input(each: int) -> Formula:
    return lambda args, _: each * args[0].numel()


def _per_output(each: int) -> Formula:
    return lambda _, outputs: each * outputs[0].numel()


def _product(left: int) -> Formula:
    """A bias is where the multiply-adds start from, so it costs nothing more."""
    return lambda args, outputs: 2 * outputs[0].numel() * args[left].shape[-1]


def _sliding(weight: torch.Tensor, positions: torch.Tensor) -> int:
    """A filter is applied once for each element of the output or, if transposed, of the input."""
    return 2 * int(positions.numel() * math.prod(weight.shape[1:]))


def _convolution(args: Sequence[Any], outputs: Sequence[torch.Tensor]) -> int:
    source, weight, transposed = args[0], args[1], args[6]
    return _sliding(weight, source if transposed else outputs[0])


def _convolution_backward(args: Sequence[Any], _: object) -> int:
    gradient, source, weight, transposed, wanted = *args[:3], args[7], args[10]
    once = _sliding(weight, source if transposed else gradient)
    return int(once * sum(wanted[:2]) + gradient.numel() * wanted[2])


def _attention(args: Sequence[Any], outputs: Sequence[torch.Tensor]) -> int:
    """Attention is two products. Some kernels do all of them under a causal mask, so all count."""
    query, key, value = args[:3]
    rows = outputs[0].numel() // value.shape[-1]
    return 2 * int(rows * key.shape[-2] * (query.shape[-1] + value.shape[-1]))


def _attention_backward(args: Sequence[Any], _: object) -> int:
    query, key, value = args[1:4]
    rows = query.numel() // query.shape[-1]
    return 2 * int(rows * key.shape[-2] * (3 * query.shape[-1] + 2 * value.shape[-1]))


def _fused_layer(*places: int) -> Formula:
    """Every token meets each weight matrix, found at these places, and attends to its sequence."""

    def formula(args: Sequence[Any], _: object) -> int:
        tokens, weights = args[0], sum(args[place].numel() for place in places)
        rows = tokens.numel() // tokens.size(-1)
        return int(2 * rows * weights + 4 * tokens.numel() * tokens.size(-2))

    return formula


def _quantized_convolution(*, transposed: bool) -> Formula:
    def formula(args: Sequence[Any], outputs: Sequence[torch.Tensor]) -> int:
        packed = next(arg for arg in args if isinstance(arg, list))
        weight = max(packed, key=torch.Tensor.dim)
        return _sliding(weight, args[0] if transposed else outputs[0])

    return formula


def _fourier(args: Sequence[Any], outputs: Sequence[torch.Tensor]) -> int:
    """By the usual convention, N points cost 5 N log2(N), and half of that if they are real."""
    signal = next((each for each in (args[0], outputs[0]) if not each.is_complex()), args[0])
    points = math.prod(signal.shape[dimension] for dimension in args[1])
    return round((5 if signal.is_complex() else 2.5) * signal.numel() * math.log2(max(points, 1)))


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


# These count whatever their dtype, so that a quantized model is not free.
_PRODUCTS: dict[str, Formula] = {
    r"mm|bmm|mv|dot|vdot|linear|matmul|mkldnn_linear|_(?:int|scaled|grouped)_mm": _product(0),
    r"_weight_int[48]pack_mm\w*|quantized::(?:linear(?!_\w*pack)\w*|matmul)": _product(0),
    r"onednn::qlinear_pointwise|mkldnn::_linear_pointwise|mkl::_mkl_linear": _product(0),
    r"addmm|_addmm_activation|baddbmm|addmv|_sparse_addmm|sparse_sampled_addmm": _product(1),
    r"addbmm": lambda args, outputs: args[1].shape[0] * _product(1)(args, outputs),
    r"_?convolution": _convolution,
    r"mkldnn_convolution": lambda args, outputs: _sliding(args[1], outputs[0]),
    r"quantized::conv\dd(?:_relu|_add|_add_relu|_dynamic)?": _quantized_convolution(
        transposed=False
    ),
    r"quantized::conv_transpose\dd(?:_dynamic)?": _quantized_convolution(transposed=True),
}
_FORMULAS: dict[str, Formula] = {
    r"convolution_backward": _convolution_backward,
    r"_scaled_dot_product_\w*_backward": _attention_backward,
    r"scaled_dot_product_attention": _attention,
    r"_scaled_dot_product_(?:flash|efficient|cudnn|fused)\w*": _attention,
    r"_transformer_encoder_layer_fwd": _fused_layer(3, 5, 14, 16),
    r"_native_multi_head_attention": _fused_layer(5, 7),
    r"_fft_(?:c2c|r2c|c2r)": _fourier,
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
    r"|_sparse_\w*tensor\w*|_?coalesce|_?to_(?:sparse\w*|dense|mkldnn)|_nested_\w+|_nnz"
    r"|to_padded_tensor|col2im|unfold_backward|searchsorted|bucketize|_fused_sdp_choice"
)


@functools.cache
def _formula(op: Any) -> tuple[Formula | None, bool]:
    """Return our formula for an op, if there is one, and whether it also applies to integers."""
    name = dispatch.schema(op).name.removeprefix("aten::").removesuffix("_")
    if _NO_ARITHMETIC.fullmatch(name):
        return lambda *_: 0, False
    for names, formula in (_PRODUCTS | _FORMULAS).items():
        if re.fullmatch(names, name):
            return formula, names in _PRODUCTS
    return _per_output(1) if torch.Tag.pointwise in op.tags else None, False
