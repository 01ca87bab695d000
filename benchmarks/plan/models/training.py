"""A training step of a residual MLP, with compiled forward and backward graphs."""

import torch
from torch import nn
from torch.nn import functional


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.head = nn.LayerNorm(64), nn.Linear(64, 32)
        self.up, self.down = nn.Linear(64, 256), nn.Linear(256, 64)

    def forward(self, x, labels):
        normed = self.norm(x)
        hidden = functional.gelu(self.up(normed))
        x = x + self.down(hidden)
        return functional.cross_entropy(self.head(x), labels)


def build():
    network, x, labels = Network(), torch.randn(768, 64), torch.randint(32, (768,))
    loss, optimizer = torch.compile(network), torch.optim.SGD(network.parameters(), lr=0)

    @torch.enable_grad()
    def step():
        optimizer.zero_grad()
        loss(x, labels).backward()
        optimizer.step()

    return step
