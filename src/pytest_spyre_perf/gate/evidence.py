"""What is known about one measurement, and about what it is held against."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..baselines.figures import value_of
from ..model import Baseline, Op, Process, Profile, Run, Work
from ..rules.metrics import DEVICE, definition
from ..rules.thresholds import DEFAULTS, Thresholds
from .summary import best_profile, summarised
from .work.comparison import WorkComparison


@dataclass(frozen=True)
class Evidence:
    """The reference is a baseline, whether it was stored, measured at a revision or read from a
    recorded file. `runs[0]` is the process whose test is being decided."""

    runs: Sequence[Run]
    baseline: Baseline | None = None
    opposite: Sequence[Process] = ()
    """For each run, the process of the other revision that it took turns with."""
    stored: bool = False
    """Whether the baseline comes from an earlier time, when the machine may have run otherwise."""
    other_machine: bool = False
    """Whether the baseline comes from other hardware, so that only exact figures compare."""
    live: "Evidence | None" = None
    """The same measurement, taken again in turns with the stored baseline's own code."""
    thresholds: Thresholds = DEFAULTS

    @property
    def repeatable(self) -> bool:
        """Whether another process could add to it."""
        return all(run.repeatable for run in self.runs)

    @property
    def processes(self) -> list[Process]:
        """The timings of every run."""
        return [run.timings for run in self.runs]

    @cached_property
    def now(self) -> Baseline:
        """The runs in the form of a baseline, so that both sides are read alike."""
        return summarised(self.runs)

    @property
    def profile(self) -> Profile | None:
        """The whole op table of the best trace."""
        return best_profile(self.runs)

    @property
    def work(self) -> Work | None:
        """What the processes counted, with whatever differs between them marked as varying."""
        return self.now.work

    @property
    def leaking_lines(self) -> tuple[Op, ...]:
        """The lines whose memory is kept, from the process that found the most of them."""
        return max((run.leaking_lines for run in self.runs), key=len)

    @cached_property
    def compared_work(self) -> WorkComparison | None:
        """The two sides' work, where both have counts."""
        if not (self.work and self.baseline and self.baseline.work):
            return None
        return WorkComparison(self.baseline, self.now, self.thresholds, not self.other_machine)

    def reference_for(self, metric: str) -> Baseline | None:
        """Return the baseline, if this metric can be held against it."""
        travels = definition(metric).same_on_any_machine
        return self.baseline if travels or not self.other_machine else None

    def word(self, metric: str) -> str:
        """Return the words by which a sentence names a metric."""
        if metric == DEVICE and self.runs[0].device_source == "estimated":
            return "estimated device time"
        return definition(metric).word

    def on_host(self, metric: str) -> bool:
        """Say whether the host's clock samples the metric, so that it moves with the machine."""
        known = definition(metric)
        traced = metric == DEVICE and self.runs[0].device_source != "estimated"
        return (known.instrument, known.rule) == ("stopwatch", "sampled") and not traced

    def value(self, metric: str) -> float | None:
        """Return the value that was measured now, with no correction for the machine's state."""
        return value_of(self.now, metric)
