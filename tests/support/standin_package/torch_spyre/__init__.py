"""What torch-spyre's Python does, for the stand-in card. It is imported along with torch."""

from . import _C
from ._inductor import config, timing_recorder

__all__ = ["_C", "config", "timing_recorder"]
