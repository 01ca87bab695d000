"""What is found as the metrics of one measurement are assessed."""

from dataclasses import dataclass, field

from ..model import Metric, Verdict


@dataclass
class Assessment:
    """The metrics of one measurement, and each reason for a verdict other than `ok`."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    findings: list[tuple[Verdict, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settled: bool = True
    """False while another process could change the verdict."""
