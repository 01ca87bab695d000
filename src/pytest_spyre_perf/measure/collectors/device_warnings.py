"""This module reads torch-spyre's warnings, of CPU fallbacks, downcasts and re-tiling."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

_NOTED = ("Backend Spyre does not support", "D2D dtype conversion on Spyre")


class DeviceWarnings:
    """This collects the warnings over the calls of one measurement."""

    def __init__(self) -> None:
        self.fallbacks: dict[str, float] = {}
        """Fallbacks are per call, by op. One that warns only while compiling keeps its first
        count."""
        self.notes: dict[str, None] = {}

    @contextmanager
    def first_call(self) -> Iterator[None]:
        """Listen under the user's own filters, and pass everything on."""
        caught: list[warnings.WarningMessage] = []
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.filterwarnings("default", ".*falling back to cpu")
                yield
        finally:
            self._count(caught, 1)
            for one in caught:
                warnings.showwarning(one.message, one.category, one.filename, one.lineno)

    @contextmanager
    def counting(self, calls: int) -> Iterator[None]:
        """Count every warning, despite the "once" filter that torch-spyre installs."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
        self._count(caught, calls)

    def _count(self, caught: list[warnings.WarningMessage], calls: int) -> None:
        counts: Counter[str] = Counter()
        for one in caught:
            text, kind = str(one.message).split("\n")[0], one.category.__name__
            if kind == "FallbackWarning":
                counts[text.partition(" is falling back")[0][:120]] += 1
            elif kind == "RetileWarning" or text.startswith(_NOTED):
                label = "downcast" if text.startswith(_NOTED[0]) else "Spyre warned"
                self.notes[f"{label}: {text.partition(' (Triggered')[0][:200]}"] = None
        self.fallbacks |= {op: count / calls for op, count in counts.items()}
