"""What is known about one measurement, and the changes estimated from it."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from ..model import Baseline, Process, Profile, Run, Series, Work
from ..rules.metrics import (
    CPU,
    DEVICE,
    HOST_FLOOR,
    KERNEL_FLOOR,
    PART,
    TRACED_HOST_FLOOR,
    WALL,
    definition,
)
from ..rules.thresholds import THRESHOLDS
from ..stats import conditions, turns
from ..stats.interval import Estimate, Observation, between
from ..stats.work import merged
from ..traces.parts import matching_kind, part_time
from .trimming import trimmed_kinds
from .work.comparison import Comparison

_PROBES_DEPEND_ON = ("torch", "numpy", "python")
_LEAST_MB = 0.001
"""A ratio to no memory at all would be infinite."""


@dataclass(frozen=True)
class Evidence:
    """`runs[0]` is the process whose test is being decided."""

    runs: Sequence[Run]
    baseline: Baseline | None = None
    opposite: Sequence[Process] = ()
    """For each run, the process of the base revision that it took turns with."""

    @property
    def repeatable(self) -> bool:
        """Whether another process could add to it."""
        return all(run.repeatable for run in self.runs)

    @property
    def profile(self) -> Profile | None:
        """Of the traces that lost nothing, the fastest."""
        profiles = [run.profile for run in self.runs if run.profile]
        return min(profiles, key=lambda p: (p.loss is not None, p.host_ms or 0), default=None)

    @cached_property
    def work(self) -> Work | None:
        """What the processes counted, with whatever differs between them marked as varying."""
        works = [run.work for run in self.runs if run.work]
        return merged(works) if works else None

    @cached_property
    def compared_work(self) -> Comparison | None:
        """Where both sides have counts."""
        if not (self.work and self.baseline and self.baseline.work):
            return None
        wall = self.estimate(WALL)
        wall_ms = wall.before if wall else None
        return Comparison(self.baseline, self.runs[0], self.work, self.profile, wall_ms)

    @property
    def cached(self) -> bool:
        """Whether compile time is that of a cache hit. A cold compile counts where there is one."""
        return all(p.compile_cached for p in self.processes if "compile" in p.metrics)

    @property
    def processes(self) -> list[Process]:
        """The timings of every run."""
        return [run.timings for run in self.runs]

    def word(self, metric: str) -> str:
        """How a sentence names it."""
        if metric == "compile":
            return f"{'cached' if self.cached else 'cold'} compile time"
        if metric == DEVICE and self.runs[0].device_source == "estimated":
            return "estimated device time"
        return definition(metric).word

    def on_host(self, metric: str) -> bool:
        """Whether the metric is timed by the host's clock, and so moves with the machine."""
        traced = metric == DEVICE and self.runs[0].device_source == "traced"
        return definition(metric).sampled and not traced

    def value(self, metric: str) -> float | None:
        """The metric now, with no correction."""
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
        before = [_with_recurring(process, after, metric) for process in before]
        if not self.on_host(metric):
            least = _LEAST_MB if metric == "memory" else 0.0
            old, new = (_observed(self.series(side, metric), least) for side in (before, after))
            return between(old, new, definition(metric).floor)
        if self.opposite:
            pairs = list(zip(self.opposite, self.processes, strict=True))
            estimate = turns.between_pairs(pairs, metric)
        else:
            estimate = conditions.stored(before, after, metric, HOST_FLOOR, probed=self._probed)
            estimate = replace(estimate, raw=self.value(metric))
        wall = self.estimate(WALL) if metric == DEVICE else None
        return _as_far_as_wall(estimate, wall) if wall else estimate

    def is_new_part(self, metric: str) -> bool:
        """Whether the baseline's op table is whole, and has nothing that the part names."""
        old, new = self.baseline and self.baseline.profile, self.profile
        if not (metric.startswith(PART) and old and new):
            return False
        pattern = metric.removeprefix(PART)
        return not matching_kind(old, pattern) and matching_kind(new, pattern) not in trimmed_kinds(
            old
        )

    def negligible(self, metric: str, estimate: Estimate) -> bool:
        """Whether the change is too small a part of the call to mean anything."""
        bar = THRESHOLDS.negligible * (self.value(WALL) or 0)
        small = abs(estimate.after - estimate.before) < bar
        return small and metric in (CPU, DEVICE) and self.on_host(metric)

    def may_be_the_plan(self, metric: str, estimate: Estimate) -> bool:
        """Whether one unlucky compile could explain it. Timing that again proves nothing."""
        known = sum(p.own_plan for p in self.baseline.processes) if self.baseline else 0
        if not self.runs[0].environment.plans_vary or len(self.runs) > 1 or known >= 3:
            return False
        device = self.estimate(DEVICE)
        added_ms = estimate.after - estimate.before
        on_card = device is not None and device.after - device.before > added_ms / 2
        timed = metric in (WALL, DEVICE) or metric.startswith(PART)
        return timed and on_card and 1 + estimate.change < THRESHOLDS.worst_disturbance

    @property
    def _probed(self) -> bool:
        """Other hardware or an upgrade may change the speed of the probes themselves."""
        assert self.baseline is not None
        old, new = self.baseline.environment, self.runs[0].environment
        versions = all(old.shown.get(name) == new.shown.get(name) for name in _PROBES_DEPEND_ON)
        return versions and old.hardware == new.hardware

    def _having(self, processes: Sequence[Process], metric: str) -> list[Process]:
        having = [process for process in processes if metric in process.metrics]
        return [p for p in having if metric != "compile" or p.compile_cached == self.cached]

    def _part(self, metric: str, before: list[Series], after: list[Series]) -> Estimate | None:
        assert self.baseline is not None
        pattern, old, new = metric.removeprefix(PART), self.baseline.profile, self.profile
        was, now = (profile and part_time(profile, pattern) for profile in (old, new))
        if not after or not now or not (before or was) or (was and was[1] != now[1]):
            return None
        # A pattern newer than the baseline is read from its one op table, if that is whole.
        if not before and old and new and matching_kind(new, pattern) in trimmed_kinds(old):
            return None
        known = _observed(before) or [Observation(was[0] if was else 0)]
        if now[1]:  # Kernel times are written to about half a microsecond.
            return between(known, _observed(after), max(KERNEL_FLOOR, 0.0005 / max(now[0], 1e-6)))
        estimate = between(known, _observed(after), TRACED_HOST_FLOOR * (1 if before else 2))
        # No probe runs inside a trace. Where the whole traced call changed by more than the
        # untraced one did, that was the machine.
        wall = self.estimate(WALL)
        if not (wall and old and old.host_ms and new and new.host_ms):
            return estimate
        machine = math.log(new.host_ms / old.host_ms / max(1 + wall.change, 1e-9))
        return estimate.widened(wall.doubt + max(0.0, machine), max(0.0, -machine))


def _observed(series: Sequence[Series], least: float = 0.0) -> list[Observation]:
    return [Observation(max(one.value, least), one.error) for one in series]


def _with_recurring(old: Process, now: Sequence[Process], metric: str) -> Process:
    """Release 0.1 stored a lower quartile, which leaves out costs that recur.

    Such a process is raised towards its mean, as far as the workload has such costs now.
    """
    series = old.metrics[metric]
    if not old.levels or not series.value:
        return old
    share = statistics.median(p.metrics[metric].value / (p.metrics[metric].p50 or 1) for p in now)
    factor = max(1.0, min(series.mean, series.p50 * max(1.0, share)) / series.value)
    column = tuple(factor * time for time in old.blocks.get(metric, ()))
    return structs.replace(
        old,
        metrics=old.metrics | {metric: structs.replace(series, value=factor * series.value)},
        blocks=old.blocks | {metric: column},
    )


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
