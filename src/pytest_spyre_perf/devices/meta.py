"""This module serves torch's meta device, whose tensors have no data, so any model fits."""

import torch

from .cpu import Cpu


class Meta(Cpu):
    """Nothing can be timed on the meta device, so only counts come from it."""

    kind = "meta"
    label = "meta"

    def open(self) -> torch.device:
        return torch.device("meta")
