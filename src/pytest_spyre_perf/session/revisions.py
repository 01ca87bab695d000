"""Measuring two revisions in pairs of processes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..gate.budget import Budget
from ..gate.evidence import Evidence
from ..gate.judge import undecided
from ..gate.recording import as_baseline
from ..rules.thresholds import THRESHOLDS
from ..workers import checkout
from ..workers.pairs import Pairs
from ..workers.protocol import Outcome, runs_named
from ..workers.worker import Invocation
from .earlier import Earlier
from .loop import Known, gather
from .progress import Progress
from .settings import Settings


def measure_against(
    invocation: Invocation, settings: Settings, revision: str, progress: Progress
) -> Earlier:
    """Measure the working tree and `revision`. Raises InputError where the base cannot run."""
    with progress.during(f"against {revision}", mid_line=False):
        base = checkout.prepare(settings.root, revision, invocation.scratch / "base")
        if not settings.base_python:
            base.refuse_other_torch()
        own_cache = settings.compile_cache != "shared"
        in_base = base.invocation(invocation, settings.base_python, own_cache=own_cache)
        if settings.base_setup:
            progress.update("building the base")
            base.build(settings.base_setup, in_base, "--spyre-base-setup")
        progress.say(f"measuring the working tree and {revision} ({base.commit[:12]})")
        pairs = Pairs(
            (invocation, settings.root),
            (in_base, base.twin(settings.root)),
            progress.update,
            settings.max_time,
        )
        found = compare_revisions(pairs, (settings.runs,) if settings.runs else None)
    notes = list(base.loosened(settings.baseline_dir))
    return replace(
        found, notes=notes, touched=touched_lines(found, settings.root, base.twin(settings.root))
    )


def touched_lines(found: Earlier, head: Path, base: Path) -> dict[str, str]:
    """The text of each line that is new in `head`, in the files that its workloads ran."""
    works = [m.reading.run.work for each in found.head.values() for m in each[0].measured]
    sources = {s for work in works if work for op in work.ops for s in (op.source, *op.callers)}
    return {
        f"{file}:{number}": text
        for file in {source.rpartition(":")[0] for source in sources}
        for number, text in checkout.new_lines(base / file, head / file)
    }


def compare_revisions(
    pairs: Pairs,
    looks: Sequence[int] | None = None,
    tests: Sequence[str] | None = None,
    rebudget: Callable[[Budget], Budget] = lambda budget: budget,
) -> Earlier:
    """Run pairs of processes until every verdict is decided, by default for every test."""

    def one_pair(tests: Sequence[str] | None) -> dict[str, Known]:
        return {t: _in_pair(pairs.head[t], pairs.base[t], rebudget) for t in pairs.run(tests)}

    with pairs:
        gather(one_pair(tests), one_pair, looks or THRESHOLDS.pair_looks)
    return Earlier(pairs.head, pairs.base)


def paired_evidence(
    heads: Sequence[Outcome], bases: Sequence[Outcome], name: str | None
) -> Evidence:
    """What the pairs found for one measurement."""
    new, old = runs_named(heads, name), runs_named(bases, name)
    old = [run for run in old if run.timings.metrics or run.work or not run.live]
    if not old:
        return Evidence(new)
    paired = len(old) == len(new) and all(run.took_turns for run in (*old, *new))
    opposite = [run.timings for run in old] if paired else []
    baseline = as_baseline("", name, old, None)
    if heads[0].file_digest == bases[0].file_digest:
        # The test is the same, so it is the code under test that gave it other inputs.
        baseline = replace(baseline, inputs=new[0].inputs)
    return Evidence(new, baseline, opposite)


def _in_pair(
    heads: Sequence[Outcome], bases: Sequence[Outcome], rebudget: Callable[[Budget], Budget]
) -> Known:
    if heads[-1].status != "passed" or bases[-1].status == "crashed":
        return Known(len(heads))
    found = [
        (paired_evidence(heads, bases, one.name), rebudget(one.budget)) for one in heads[0].measured
    ]
    compared = any(e.repeatable and e.baseline and budget.compares for e, budget in found)
    return Known(len(heads), compared, any(undecided(*each) for each in found))
