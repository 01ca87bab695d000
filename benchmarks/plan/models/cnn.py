"""A small convolutional classifier with a depthwise block."""

import torch
from torch import nn
from torch.nn import functional


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.norm = nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32)
        self.spatial = nn.Conv2d(32, 32, 3, padding=1, groups=32)
        self.mix, self.head = nn.Conv2d(32, 32, 1), nn.Linear(32, 10)

    def forward(self, images):
        x = functional.relu(self.norm(self.stem(images)))
        y = functional.hardswish(self.spatial(x))
        y = self.mix(y)
        pooled = functional.max_pool2d(x + y, 2)
        return self.head(pooled.mean((2, 3)))


def build():
    model, images = torch.compile(Classifier().eval()), torch.rand(4, 3, 48, 48)
    return lambda: model(images)
