"""What every reader of another tool's results yields, in our metrics' names and units."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..model import Environment, Series

Json = Mapping[str, Any]

IMPORTED = "imported"
"""The device of a measurement that another tool took."""
METADATA = "metadata "
"""The prefix, among an environment's shown fields, of those that the user gave the other tool."""

MEDIAN_ERROR_PER_IQR = 0.93
_WILD = 5
"""A sample is pulled in to this many typical distances from the median, so one cannot blind it."""


@dataclass(frozen=True)
class PeerBenchmark:
    """One benchmark. Its `name` is None where the file holds only one, and does not name it."""

    name: str | None
    environment: Environment
    metrics: dict[str, Series] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class PeerResults:
    """One file of another tool's results."""

    tool: str
    benchmarks: list[PeerBenchmark]
    commit: str | None = None
    date: str | None = None
    dirty: bool = False


def from_samples(samples: Sequence[Any], scale: float = 1.0) -> Series:
    """Summarise samples in plain Python, which for many short lists is quicker than numpy."""
    values = sorted(float(sample) * scale for sample in samples)
    if not values or values[0] < 0 or not math.isfinite(sum(values)) or values[-1] > 1e15:
        raise ValueError(f"{str(samples)[:40]} are not finite measurements")
    count, median = len(values), statistics.median(values)
    reach = _WILD * max(statistics.median(abs(value - median) for value in values), median / 100)
    iqr = min(values[count * 3 // 4], median + reach) - max(values[count // 4], median - reach)
    error = MEDIAN_ERROR_PER_IQR * iqr / math.sqrt(count) / median if median else 0.0
    p95 = values[min(count - 1, int(0.95 * count))]
    return Series(median, error, median, p95, sum(values) / count, count)


def from_summary(centre: Any, deviation: Any, count: Any, scale: float = 1.0) -> Series:
    """Make a series for a file that kept only a centre, a standard deviation and a count."""
    value, count = from_samples([centre], scale).value, max(1, int(count or 1))
    ratio = float(deviation or 0) * scale / value if value else 0.0
    # Times have a long tail that inflates their deviation, so they are taken to be log-normal.
    spread = math.sqrt(math.log(0.5 + math.hypot(0.5, ratio))) if math.isfinite(ratio) else 0.0
    return Series(value, spread / math.sqrt(count), value, value, value, count)
