"""What is known about one measurement, and the changes estimated from it."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..model import Baseline, Environment, Level, Process, Profile, Run, Series
from ..stats import matching
from ..stats.interval import HOST_SPREAD, KERNEL_SPREAD, Estimate, Observation, between
from .budget import PART
from .parts import part_time
from .traffic import memory_share

# Least spread between processes, for the metrics that have no canary beside them.
_TRACED_HOST_SPREAD = 0.05
_SPREADS = {"memory": 0.001, "compile": 0.08}

_NEGLIGIBLE = 0.02
"""A change in CPU or estimated device time below this share of wall time counts as none."""

_CANARY_DEPENDS_ON = ("torch", "numpy", "python")


@dataclass(frozen=True)
class Evidence:
    """`runs[0]` is the process whose test is being decided."""

    runs: Sequence[Run]
    baseline: Baseline | None = None
    turns: Sequence[tuple[Sequence[Level], Sequence[Level]]] = ()
    """For each pair of processes that took turns, the base's and then the head's."""

    @property
    def profile(self) -> Profile | None:
        """The least disturbed trace."""
        return quietest_profile(self.runs)

    @property
    def same_canary(self) -> bool:
        """Whether the canary's times here can be read against the baseline's."""
        return self.baseline is not None and same_canary(self.baseline, self.runs[0].environment)

    @property
    def cached(self) -> bool:
        """Whether compile time is that of a cache hit. A cold compile counts where there is one."""
        return all(p.compile_cached for p in self.processes if "compile" in p.metrics)

    @property
    def processes(self) -> list[Process]:
        """The timings of every run."""
        return [run.timings for run in self.runs]

    def value(self, metric: str) -> float | None:
        """The metric now, with no baseline to hold it against."""
        series = self.series(self.processes, metric)
        return statistics.median_low(one.value for one in series) if series else None

    def series(self, processes: Sequence[Process], metric: str) -> list[Series]:
        """The metric in each process that has it."""
        return [process.metrics[metric] for process in self._having(processes, metric)]

    def estimate(self, metric: str) -> Estimate | None:
        """The change from the baseline, where both sides have the metric."""
        if self.baseline is None:
            return None
        before, after = (self._having(s, metric) for s in (self.baseline.processes, self.processes))
        if metric.startswith(PART):
            return self._part(metric, self.series(before, metric), self.series(after, metric))
        if not before or not after:
            return None
        if metric in _SPREADS or (metric == "device" and self.runs[0].device_source == "traced"):
            floor = _SPREADS.get(metric, KERNEL_SPREAD)
            least = 0.001 if metric == "memory" else 0.0  # A ratio to no memory at all is infinite.
            old, new = (
                [Observation(max(s.value, least), s.error) for s in self.series(side, metric)]
                for side in (before, after)
            )
            return between(old, new, floor)
        if self.turns:
            estimate = matching.in_turns(self.turns, metric)
        else:
            estimate = matching.stored(
                before, after, metric, same_canary=self.same_canary, memory_share=self._memory_share
            )
        wall = self.estimate("wall") if metric == "device" else None
        return _as_far_as_wall(estimate, wall) if wall else estimate

    def negligible(self, metric: str, estimate: Estimate) -> bool:
        """Whether the change is too small a part of the call to mean anything."""
        estimated = metric == "device" and self.runs[0].device_source == "estimated"
        small = abs(estimate.after - estimate.before) < _NEGLIGIBLE * (self.value("wall") or 0)
        return small and (metric == "cpu" or estimated)

    @cached_property
    def _memory_share(self) -> float:
        return memory_share(self.baseline) if self.baseline else 0.0

    def _having(self, processes: Sequence[Process], metric: str) -> list[Process]:
        having = [process for process in processes if metric in process.metrics]
        return [p for p in having if metric != "compile" or p.compile_cached == self.cached]

    def _part(self, metric: str, before: list[Series], after: list[Series]) -> Estimate | None:
        assert self.baseline is not None
        pattern, profile = metric.removeprefix(PART), self.profile
        was = self.baseline.profile and part_time(self.baseline.profile, pattern)
        now = profile and part_time(profile, pattern)
        if not after or not now or not (before or was) or (was and was[1] != now[1]):
            return None
        # A pattern newer than the baseline is read from its one op table.
        old = [Observation(s.value) for s in before] or [Observation(was[0] if was else 0)]
        if now[1]:
            return between(old, after, max(KERNEL_SPREAD, 0.0005 / max(now[0], 1e-6)))
        wall = self.estimate("wall")
        estimate = between(old, after, _TRACED_HOST_SPREAD if before else 4 * HOST_SPREAD)
        # No canary runs inside a trace. If the whole traced call slowed by more than the untraced
        # one did, the machine was slower then.
        traced_before, traced_after = self.baseline.profile, profile
        doubt = wall.doubt if wall else 0.0
        if (
            wall
            and traced_before
            and traced_before.host_ms
            and traced_after
            and traced_after.host_ms
        ):
            slower = traced_after.host_ms / traced_before.host_ms
            doubt += max(0.0, math.log(slower / (1 + wall.change)))
        return estimate.widened(doubt, 0)


def same_canary(baseline: Baseline, new: Environment) -> bool:
    """Other hardware or an upgrade may change the canary's own speed."""
    old = baseline.environment
    versions = all(old.shown.get(name) == new.shown.get(name) for name in _CANARY_DEPENDS_ON)
    return versions and old.hardware == new.hardware


def quietest_profile(runs: Sequence[Run]) -> Profile | None:
    """Of the traces that lost nothing, the fastest."""
    profiles = [run.profile for run in runs if run.profile]
    return min(profiles, key=lambda p: (p.loss is not None, p.host_ms or 0), default=None)


def _as_far_as_wall(device: Estimate, wall: Estimate) -> Estimate:
    """The estimate rises when the host gets faster, so only what wall time shows counts."""
    scale = wall.before / max(device.before, 1e-9)
    low, high = sorted((0.0, wall.change * scale))
    change = min(max(device.change, low), high)
    return replace(
        device,
        change=change,
        low=min(device.low, wall.low * scale, change),
        high=max(min(device.high, wall.high * scale), change),
    )
