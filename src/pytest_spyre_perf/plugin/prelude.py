"""The extra processes that run before this one: an update's, and those of --spyre-against."""

from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ..runs.batch import EVERY_TEST, run_batches
from ..runs.protocol import Outcome, Plan

if TYPE_CHECKING:
    from .launch import Launch


class Prelude(msgspec.Struct, frozen=True):
    """Their outcomes, by test."""

    head: dict[str, list[Outcome]]
    base: dict[str, list[Outcome]] = {}
    notes: list[str] = []

    def outcomes(self, test: str) -> list[Outcome]:
        """A process that died outside any test counts against those that it did not reach."""
        lost, own = self.head.get(EVERY_TEST, []), self.head.get(test, [])
        fullest = max((len(o) for name, o in self.head.items() if name != EVERY_TEST), default=0)
        return own if own and len(own) == fullest else own + lost

    def encoded(self) -> bytes:
        """For an xdist worker."""
        return msgspec.json.encode(self)


def decode(data: bytes) -> Prelude:
    """The reverse of `Prelude.encoded`."""
    return msgspec.json.decode(data, type=Prelude)


def run_prelude(launch: "Launch") -> Prelude:
    """Raises InputError where the base revision cannot be measured."""
    settings, progress = launch.settings, launch.progress
    plan = Plan(str(settings.root), "", on_demand=False)
    if settings.against:
        with progress.during(f"against {settings.against}", mid_line=False):
            return _against(launch, settings.against, replace(plan, on_demand=True))
    with progress.during("measuring", mid_line=False):
        found = run_batches(
            launch.invocation(), plan, launch.runs - 1, progress.update, progress.say
        )
    return Prelude(found)


def _against(launch: "Launch", revision: str, plan: Plan) -> Prelude:
    from ..runs.against import Match
    from ..runs.base import prepare

    settings, head = launch.settings, launch.invocation()
    base = prepare(settings.root, revision, launch.scratch)
    if not settings.base_python:
        base.refuse_other_torch()
    invocation = base.invocation(
        head, settings.base_python, own_cache=launch.compile_cache != "shared"
    )
    if settings.base_setup:
        launch.progress.update("building the base")
        base.build(settings.base_setup, invocation)
    launch.progress.say(f"measuring the working tree and {revision} ({base.commit[:12]})")
    base_plan = replace(plan, root=str(base.twin(settings.root)))
    match = Match((head, plan), (invocation, base_plan), launch.progress.update, settings.max_time)
    return Prelude(*match.play(settings.runs), list(base.loosened(settings.baseline_dir)))
