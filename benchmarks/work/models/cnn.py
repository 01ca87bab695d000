"""A residual convolutional classifier."""

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.one, self.two = nn.Conv2d(24, 24, 3, padding=1), nn.Conv2d(24, 24, 3, padding=1)
        self.norm = nn.BatchNorm2d(24)

    def forward(self, x):
        y = functional.relu(self.norm(self.one(x)))
        y = self.two(y)
        return functional.relu(x + y)


def build():
    body = nn.Sequential(nn.Conv2d(3, 24, 3, padding=1), Block(), Block()).eval()
    head, images = nn.Linear(24, 10), torch.rand(4, 3, 32, 32)

    def classify():
        features = body(images - 0.5)
        return head(features.mean((2, 3)))

    return classify
