"""The frozen records that flow between layers.

`Baseline` and `Results`, with all they contain, are stored formats: fields may be added with a
default, never renamed or removed.
"""

from ..rules.verdicts import SLOW, VERDICTS, Verdict
from .record import Record
from .results import (
    Cause,
    Charts,
    Metric,
    Peaks,
    PlanChange,
    PlanResult,
    Rate,
    Result,
    Results,
)
from .run import (
    SPEED_SETTINGS,
    Baseline,
    BaselineCode,
    Compilation,
    DeviceSource,
    Environment,
    Reading,
    Run,
)
from .timings import Process, Series
from .trace import Bar, Entry, Kind, Profile, Telemetry
from .work import CompileCost, Op, Plan, SpyrePlan, StepKind, Work

__all__ = [
    "SLOW",
    "SPEED_SETTINGS",
    "VERDICTS",
    "Bar",
    "Baseline",
    "BaselineCode",
    "Cause",
    "Charts",
    "Compilation",
    "CompileCost",
    "DeviceSource",
    "Entry",
    "Environment",
    "Kind",
    "Metric",
    "Op",
    "Peaks",
    "Plan",
    "PlanChange",
    "PlanResult",
    "Process",
    "Profile",
    "Rate",
    "Reading",
    "Record",
    "Result",
    "Results",
    "Run",
    "Series",
    "SpyrePlan",
    "StepKind",
    "Telemetry",
    "Verdict",
    "Work",
]
