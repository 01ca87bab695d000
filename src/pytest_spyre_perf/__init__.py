"""A pytest gate against performance regressions in PyTorch models and ops."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .plugin.fixture import Comparison, Measurement, SpyreProfile
    from .plugin.marker import perf_budget

__all__ = ["Comparison", "Measurement", "SpyreProfile", "perf_budget"]


def __getattr__(name: str) -> Any:
    # Resolved on demand: the command needs no pytest, and loading the plugin needs no torch.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "marker" if name == "perf_budget" else "fixture"
    return getattr(import_module(f".plugin.{module}", __name__), name)
