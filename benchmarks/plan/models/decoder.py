"""Two decoder layers, whose attention is written out for the compiler to recognise."""

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS = 96, 4


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x):
        q, k, v = self.qkv(self.first(x)).view(2, -1, 3, HEADS, 24).permute(2, 0, 3, 1, 4)
        mixed = torch.matmul(q, k.transpose(-2, -1)).div(24**0.5).softmax(dim=-1).matmul(v)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, value = self.up(self.second(x)).chunk(2, -1)
        hidden = functional.silu(gate) * value
        return x + self.down(hidden)


def build():
    model, x = torch.compile(nn.Sequential(Layer(), Layer()).eval()), torch.randn(2, 256, WIDTH)
    return lambda: model(x)
