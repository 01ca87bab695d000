"""This module puts a test's results on its report, and their figures into JUnit properties."""

from collections.abc import Sequence

import msgspec

from ..model import Result
from ..rules.metrics import COUNTS

_SUFFIXES = {"ms": "_ms", "s": "_s", "MB": "_mb"}


class Payload(msgspec.Struct, frozen=True):
    """A payload is sent as JSON, since xdist carries only plain values."""

    results: list[Result]
    files: dict[str, bytes] = {}
    """`files` holds a remote worker's artifacts, by their path inside the artifact folder."""
    skipped_by_gate: bool = False
    """This says that the test passed, and shows as skipped only because it was not compared."""


def set_properties(properties: list[tuple[str, object]], results: Sequence[Result]) -> None:
    """Replace the plugin's own entries among a test's properties."""
    properties[:] = [pair for pair in properties if not str(pair[0]).startswith("spyre_")]
    for result in results:
        pairs: list[tuple[str, object]] = [("verdict", result.verdict), ("reason", result.reason)]
        for name, metric in result.metrics.items():
            pairs.append((name + _SUFFIXES.get(metric.unit, ""), _figure(name, metric.value)))
        pairs += [("artifact", path) for path in result.artifacts]
        suffix = "" if result.name is None else f"[{result.name}]"
        properties += [(f"spyre_{key}{suffix}", value) for key, value in pairs]


def _figure(name: str, value: float) -> float:
    return value if name in COUNTS else float(f"{value:.6g}")
