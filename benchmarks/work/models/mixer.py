"""A gated mixer under torch.compile."""

import torch
from torch import nn
from torch.nn import functional


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.across = nn.LayerNorm(192), nn.Linear(128, 128, bias=False)
        self.up, self.down = nn.Linear(192, 768), nn.Linear(384, 192)

    def forward(self, x):
        x = x + self.across(self.norm(x).mT).mT
        gate, value = self.up(x).chunk(2, -1)
        hidden = functional.silu(gate) * value
        return x + self.down(hidden)


def build():
    model, x = torch.compile(nn.Sequential(Mixer(), Mixer())), torch.randn(2, 128, 192)
    return lambda: model(x)
