"""A small Granite-style decoder in plain PyTorch: grouped attention, a gated MLP and RMS norms."""

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEAD, KV_HEADS, VOCABULARY = 256, 128, 1, 512


class Block(nn.Module):
    """One layer."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, WIDTH + 2 * KV_HEADS * HEAD, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.qkv(norm(x)).unflatten(-1, (-1, HEAD)).transpose(1, 2)
        q, k, v = heads.split([WIDTH // HEAD, KV_HEADS, KV_HEADS], dim=1)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, value = self.up(norm(x)).chunk(2, dim=-1)
        hidden = functional.silu(gate) * value
        return x + self.down(hidden)


def norm(x: torch.Tensor) -> torch.Tensor:
    """An RMS norm with no weight."""
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5)


def decoder() -> nn.Module:
    """From tokens to logits."""
    torch.manual_seed(0)
    layers = [nn.Embedding(VOCABULARY, WIDTH), Block(), Block(), nn.Linear(WIDTH, VOCABULARY)]
    return nn.Sequential(*layers).eval()
