"""An eager GPT."""

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS = 128, 4


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        q, k, v = self.qkv(self.first(x)).view(2, -1, 3, HEADS, 32).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        hidden = functional.gelu(self.up(self.second(x)))
        return x + self.down(hidden)


def build():
    model = nn.Sequential(nn.Embedding(256, WIDTH), Layer(), Layer(), nn.Linear(WIDTH, 256))
    tokens = torch.arange(192).view(2, 96)
    return lambda: model(tokens)
