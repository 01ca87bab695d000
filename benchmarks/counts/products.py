"""Two counts of the FLOPs in matrix products, convolutions and attention: ours and torch's.

torch's FlopCounterMode counts nothing else, so only those can be compared.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest import mock

import torch
from torch.utils import flop_counter

from pytest_spyre_perf.measure.collectors.work import flops

aten = torch.ops.aten
_PRODUCTS = re.compile(
    r"::(?:b?mm|_scaled_mm|addmm|baddbmm|linear|_?convolution(?:_backward)?|_?scaled_dot_product\w*)(?:\.|$)"
)


def _attention(query, key, value, *_, **__):
    key, value = ((*query[:2], *each[2:]) for each in (key, value))  # Heads may be grouped.
    return flop_counter.sdpa_flop_count(query, key, value)


def _attention_backward(gradient, query, key, value, *_, **__):
    key, value = ((*query[:2], *each[2:]) for each in (key, value))
    return flop_counter.sdpa_backward_flop_count(gradient, query, key, value)


def _convolution_backward(gradient, source, weight, *settings, **_):
    """torch's own formula ignores groups here, so each gradient takes its count of the forward."""
    transposed, wanted = settings[4], settings[7]
    return sum(wanted[:2]) * flop_counter.conv_flop_count(source, weight, gradient, transposed)


def by_torch(call: Callable[[], object]) -> int:
    """torch has formulas only for a GPU's attention kernels, so the CPU's are given the same."""
    kernels = {
        aten._scaled_dot_product_flash_attention_for_cpu: _attention,
        aten._scaled_dot_product_flash_attention_for_cpu_backward: _attention_backward,
        aten.convolution_backward: _convolution_backward,
    }
    with flop_counter.FlopCounterMode(display=False, custom_mapping=kernels) as counter:
        call()
    return counter.get_total_flops()


@contextmanager
def only_products_counted() -> Iterator[None]:
    """Make the plugin count every other op as free."""
    count = flops.count

    def of_a_product(op, args, *rest):
        counted = count(op, args, *rest)
        if op is aten.convolution_backward.default and args[10][2]:
            counted -= args[0].numel()  # The gradient of a bias is a sum, and no product.
        return counted if counted is None or _PRODUCTS.search(op.name()) else 0

    with mock.patch.object(flops, "count", of_a_product):
        yield
