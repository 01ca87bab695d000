"""This module sets the work of a measurement beside its baseline's."""

import statistics
from functools import cached_property

from msgspec.structs import replace

from ...model import Baseline, Environment, Profile, SpyrePlan
from ...rules.metrics import WALL
from ...rules.thresholds import Thresholds
from . import pricing
from .difference import Difference, alike, difference
from .plan_difference import StepChange, step_changes
from .pricing import Price


class WorkComparison:
    """Both sides have counts. Unless `priceable`, their times may not be held together."""

    def __init__(
        self, baseline: Baseline, now: Baseline, thresholds: Thresholds, priceable: bool
    ) -> None:
        assert baseline.work is not None and now.work is not None
        self.before, self.after = alike(baseline.work, now.work)
        self._baseline, self._now = baseline, now
        self._thresholds, self._priceable = thresholds, priceable

    @cached_property
    def same_python(self) -> bool:
        """Say whether the libraries' own Python can be expected to be the same."""
        return _libraries(self._baseline.environment) == _libraries(self._now.environment)

    @cached_property
    def changes(self) -> Difference:
        """Return the ops and the Python that were added and removed."""
        return difference(self.before, self.after, same_python=self.same_python)

    @cached_property
    def step_changes(self) -> list[StepChange]:
        """Return the steps of the plan that came and went, grouped by their lines."""
        return step_changes(self.changes)

    @property
    def plan_changed(self) -> bool:
        """Say whether the compiler produced anything else, even at the same cost."""
        old, new = (w.plan and replace(w.plan, spyre=None) for w in (self.before, self.after))
        return old != new

    @property
    def back_end_input_changed(self) -> bool:
        """Say whether Spyre's compiler wrote other files for IBM's tools."""
        old, new = self._for_spyre
        return bool(old and new and old.back_end_input != new.back_end_input)

    @property
    def predictions_compare(self) -> bool:
        """Say whether Spyre's cost model, unchanged, has priced two different plans."""
        old, new = self._for_spyre
        if not (old and new and old.predicted_ms and new.predicted_ms):
            return False
        return self.plan_changed and old.cost_model == new.cost_model

    @property
    def predicted_growth_ms(self) -> float:
        """Return how much longer Spyre's compiler expects a call to take, where that can be
        told."""
        old, new = ((side and side.predicted_ms) or 0.0 for side in self._for_spyre)
        return new - old if self.predictions_compare else 0.0

    @property
    def _for_spyre(self) -> list[SpyrePlan | None]:
        return [work.plan.spyre if work.plan else None for work in (self.before, self.after)]

    @cached_property
    def on_card(self) -> bool:
        """Say whether traced kernels are most of the call, so that they decide its price."""
        kernels = _kernel_ms(self._baseline.profile), _kernel_ms(self._now.profile)
        return min(kernels) > 0 and max(kernels) > self.call_ms / 2

    @cached_property
    def price(self) -> Price | None:
        """Return what the change costs, where that can be told."""
        before, after, old, new = self.before, self.after, self._baseline.profile, self._now.profile
        mostly_varies = self.changes.varying_share > self._thresholds.mostly_varies
        if mostly_varies or self._now.environment.device == "meta":
            return None
        if not self.changes:
            return pricing.identical(self.call_ms)
        if not self._priceable:
            return None
        if self.on_card:
            was_ms = _kernel_ms(old)
            return pricing.of_kernels(
                was_ms, _kernel_ms(new), max(was_ms, self.call_ms), self._thresholds
            )
        there, here = (_machine(side.environment) for side in (self._baseline, self._now))
        return pricing.of_ops(
            before, after, self.changes, self._thresholds, same_machine=there == here
        )

    @property
    def call_ms(self) -> float:
        """Return the time of the baseline's call, of which a priced change is shown as a part."""
        walls = [p.metrics[WALL].value for p in self._baseline.processes if WALL in p.metrics]
        return statistics.median(walls) if walls else self.before.total_ms or 0.0


def _kernel_ms(profile: Profile | None) -> float:
    entries = profile.entries if profile and not profile.loss else ()
    return sum(entry.self_ms for entry in entries if entry.kind in ("kernel", "transfer"))


def _libraries(environment: Environment) -> list[str | None]:
    return [environment.shown.get(name) for name in ("torch", "python")]


def _machine(environment: Environment) -> list[str | None]:
    known = environment.shown | environment.hardware | environment.settings
    return [known.get(name) for name in ("cpu", "card", "threads")]
