"""An op suite: one baseline for each op and size."""

import pytest
import torch
from granite import dtype_for
from torch.nn import functional

OPS = {
    "matmul": lambda x: x @ x,
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x: functional.layer_norm(x, x.shape[-1:]),
    "attention": lambda x: functional.scaled_dot_product_attention(x, x, x, is_causal=True),
}


@pytest.mark.parametrize("size", [64, 256])
@pytest.mark.parametrize("op", OPS)
def test_op(spyre_profile, op, size):
    device = spyre_profile.device
    x = torch.randn(1, 4, size, size, dtype=dtype_for(device)).to(device)
    assert spyre_profile(OPS[op], x).shape == x.shape
