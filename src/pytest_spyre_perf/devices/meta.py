"""torch's meta device: shapes with no data, so a model of any size fits and nothing is timed."""

import torch

from .cpu import Cpu


class Meta(Cpu):
    """Only counts come from it."""

    kind = "meta"
    label = "meta"

    def open(self) -> torch.device:
        return torch.device("meta")
