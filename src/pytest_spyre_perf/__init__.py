"""A pytest gate against performance regressions in PyTorch models and ops."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .plugin.marker import perf_budget
    from .session.profile import Comparison, Measurement, SpyreProfile
    from .session.standalone import standalone

__all__ = ["Comparison", "Measurement", "SpyreProfile", "perf_budget", "standalone"]


def __getattr__(name: str) -> Any:
    # Resolved on demand: the command needs no pytest, and loading the plugin needs no torch.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"perf_budget": "plugin.marker", "standalone": "session.standalone"}.get(
        name, "session.profile"
    )
    return getattr(import_module(f".{module}", __name__), name)
