"""What is found as the metrics of one measurement are assessed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ..model import VERDICTS, Metric, Verdict

Excuse = Literal["never", "outside CI", "always"]
"""This says where a measurement that could not be compared is skipped instead of failing."""


@dataclass(frozen=True)
class Finding:
    """One reason for a verdict other than `ok`."""

    verdict: Verdict
    reason: str
    excuse: Excuse = "never"
    acceptable: bool = False
    """Whether --spyre-accept waives it although it is no slowdown."""


@dataclass
class Assessment:
    """The metrics of one measurement, and each finding about them."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    in_doubt: bool = False
    """Whether more processes could change the verdict of some metric."""
    decided: bool = False
    """Whether some metric has failed beyond doubt, so that the others cannot change the outcome."""

    def add(self, verdict: Verdict, reason: str, excuse: Excuse = "never") -> None:
        """Note a finding, unless the verdict is `ok`."""
        if verdict != "ok":
            self.findings.append(Finding(verdict, reason, excuse))
        self.decided |= verdict == "error"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst of these verdicts, or `ok` if there is none."""
    return min(verdicts, key=VERDICTS.index, default="ok")
