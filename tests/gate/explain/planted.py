"""Planted regressions, as a test file. PLANT=1 switches each on.

Each entry gives the workload and the pattern that the first cause must match. Every planted cost is
many times the rest, so the order does not depend on a quiet machine.
"""

import functools
import os
import time

import pytest
import torch
from torch import nn

PLANT = bool(os.environ.get("PLANT"))
KINDS = {}
small, square, big = torch.randn(8, 8), torch.randn(160, 160), torch.randn(1000, 1000)


def expect(cause, where="eager"):
    def register(build):
        KINDS[build.__name__] = build, cause, where
        return build

    return register


@expect("aten::to")
def dtype_promotion():
    half = torch.randn(2000, 1000)
    return lambda: half.to(torch.float64 if PLANT else torch.float32)[0].sum()


@expect("aten::[rc][eo][sp][hy]*")  # reshape, or the copy_ inside it
def hidden_copy():
    return lambda: (big.t() if PLANT else big).reshape(-1)[:8].relu()


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.mlp = nn.LayerNorm(160), nn.Sequential(nn.Linear(160, width))

    def forward(self, x):
        return self.mlp(self.norm(x))[:, :160]


@expect("aten::linear")
def wider_layer():
    return functools.partial(nn.Sequential(Block(160), Block(8000 if PLANT else 160)), square)


@expect("python")
def python_loop():
    return lambda: (sum(i * i for i in range(50_000 if PLANT else 1)), small @ small)


@expect("python")
def sleep():
    return lambda: (PLANT and time.sleep(0.005), small @ small)


@expect("aten::matmul")
def repeated_op():
    return lambda: [square @ square for _ in range(20 if PLANT else 1)]


@expect("aten::sort")
def sort_for_max():
    row = big[:40].flatten()
    return lambda: row.sort()[0][-1] if PLANT else row.max()


@expect("aten::cat")
def cache_reallocated():
    return lambda: torch.cat([big, big, big[:1]]) if PLANT else big[:1].clone()


@expect("aten::*conv*")
def larger_filter():
    image = torch.randn(1, 16, 48, 48)
    return functools.partial(nn.Conv2d(16, 16, 17 if PLANT else 1, padding="same"), image)


@expect("aten::dropout")
def dropout_left_on():
    return functools.partial(nn.Dropout(0.1).train(PLANT), big[:300])


@expect("aten::lgamma")
def costlier_function():
    part = big[:200]
    return part.lgamma if PLANT else part.abs


@expect("aten::lgamma", "compiled")
def lost_fusion():
    def chain(x):
        y = outside(x) if PLANT else x
        return y[:4].sin() + 1

    outside = torch.compiler.disable(torch.lgamma)
    return functools.partial(torch.compile(chain), big[:200])


@expect("python", "compiled")
def graph_break():
    @torch.compiler.disable
    def log():
        return sum(i * i for i in range(80_000))

    def step(x):
        if PLANT:
            log()
        return x[:4].sin() + 1

    return functools.partial(torch.compile(step), big[:200])


@expect("*lgamma*", "compiled")
def slower_fused_kernel():
    step = torch.compile(lambda x: x.lgamma() + 1 if PLANT else x[:4].sin() + 1)
    return functools.partial(step, big[:200])


def on_card(*steps):
    from spyre_standin import card

    return lambda: [getattr(card, name)(*args) for name, *args in steps]


@expect("softmax", "card")
def slower_kernel():
    return on_card(("launch", "mm", 4), ("launch", "softmax", 2 if PLANT else 1))


@expect("restickify", "card")
def new_kernel():
    return on_card(("launch", "mm", 4), *[("launch", "restickify", 1)] * PLANT)


@expect("silu", "card")
def split_kernel():
    split = [("launch", "mm", 2), ("launch", "silu", 3)]
    return on_card(*(split if PLANT else [("launch", "mm", 2.2)]))


@expect("Memcpy (DtoH)", "card")
def sync_per_step():
    return on_card(*[("launch", "mm", 0.2), *[("transfer", "DtoH", 5)] * PLANT] * 3)


@pytest.mark.parametrize(
    "kind", [k for k, (*_, w) in KINDS.items() if w == os.environ.get("WHERE")]
)
def test_planted(spyre_profile, kind):
    spyre_profile.measure(KINDS[kind][0](), iterations=15)
