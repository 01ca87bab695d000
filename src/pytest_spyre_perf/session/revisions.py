"""This module measures two revisions in pairs of processes, until every verdict is settled."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ..baselines.orphans import is_orphan
from ..gate.budget import Budget
from ..gate.judge import Case, is_open
from ..text.errors import InputError
from ..workers import checkout, lending
from ..workers.on_demand import OnDemand
from ..workers.pairs import Pairs
from ..workers.protocol import EVERY_TEST, Assignment, Collected, Pairing, TestOutcome
from ..workers.renames import Renames, function_of
from ..workers.worker import Invocation, WorkerLostError
from .baseline_code import content_in
from .earlier import Earlier
from .edits import touched_lines
from .loop import settle
from .paired import is_compared, revision_case
from .progress import Progress
from .settings import Settings


def measure_against(
    invocation: Invocation, settings: Settings, revision: str, progress: Progress
) -> Earlier:
    """Measure the working tree and `revision`, or raise InputError if the base cannot run."""
    with progress.during(f"against {revision}", mid_line=False):
        base = checkout.prepare(settings.root, revision, invocation.scratch / "base")
        if not settings.base_python:
            base.refuse_other_torch()
        pairs = pairs_with(base, invocation, settings, progress, Assignment("", keep_traces=True))
        progress.say(f"measuring the working tree and {revision} ({base.commit[:12]})")
        renames = Renames(base, settings.root)
        with pairs.head, pairs.base:
            try:
                collected = pairs.head.ready()
            except WorkerLostError as error:
                return Earlier({EVERY_TEST: [TestOutcome(EVERY_TEST, "crashed", str(error))]})
            pairs.together, pairs.old_ids = collected.shareable, renames.old_ids(collected.tests)
            pairs.also_collected = list(renames.gone)
            pairings = _with_what_the_base_needs(pairs, base, collected.tests, settings)
            notes = list(_gone(pairs, renames, collected, settings.root))
    heads = {test: attempts[0].heads for test, attempts in pairings.items()}
    runs = (one.reading.run for each in heads.values() for one in each[0].measured)
    touched = touched_lines(runs, settings.root, partial(content_in, base.twin(settings.root)))
    return Earlier(heads, pairings, notes, touched)


def pairs_with(
    base: checkout.Checkout,
    invocation: Invocation,
    settings: Settings,
    progress: Progress,
    assignment: Assignment,
) -> Pairs:
    """Build a checkout and pair it with the working tree, or raise InputError."""
    in_base = base.invocation(invocation, settings.base_python)
    if settings.base_setup:
        progress.update("building the base")
        base.build(settings.base_setup, in_base, "--spyre-base-setup")
    return Pairs(
        OnDemand(invocation, replace(assignment, root=str(settings.root))),
        OnDemand(in_base, replace(assignment, root=str(base.twin(settings.root)))),
        progress.update,
        settings.thresholds,
        settings.max_time,
    )


def compare_revisions(
    pairs: Pairs,
    tests: Sequence[str],
    runs: int | None,
    rebudget: Callable[[Budget], Budget] = lambda budget: budget,
    confirm_s: float | None = None,
) -> dict[str, Pairing]:
    """Run pairs of processes while any verdict is open, or exactly `runs` pairs."""
    pairings = {test: Pairing() for test in tests}

    def another_pair(tests: Sequence[str]) -> list[str]:
        for test, pair in pairs.run(tests):
            pairings[test].add(pair)
        return [test for test in tests if pairings[test].can_go_on]

    def cases(test: str) -> Iterator[Case]:
        for one in pairings[test].heads[0].measured:
            own = replace(one, budget=rebudget(one.budget))
            yield revision_case(test, own, [pairings[test]], {}, pairs.thresholds)

    def is_timed(test: str) -> bool:
        return any(
            c.evidence.baseline and c.evidence.repeatable and c.budget.compares for c in cases(test)
        )

    first, *later = pairs.thresholds.more_pairs
    tests = another_pair(tests) if tests else []
    with pairs.at_most(confirm_s):
        settle(tests, is_timed, another_pair, [(runs or first) - 1])
        tests = [test for test in tests if pairings[test].can_go_on and not runs]
        settle(tests, lambda test: any(map(is_open, cases(test))), another_pair, later)
    return pairings


def _with_what_the_base_needs(
    pairs: Pairs, base: checkout.Checkout, tests: Sequence[str], settings: Settings
) -> dict[str, list[Pairing]]:
    """Run the tests, and retry those that the base cannot run with more of the head's files."""
    attempts: dict[str, list[Pairing]] = {test: [] for test in tests}

    def attempt(tests: Sequence[str], *, last_resort: bool = False) -> list[str]:
        found = compare_revisions(pairs, tests, settings.runs, confirm_s=settings.confirm_time)
        for test, pairing in found.items():
            attempts[test].append(replace(pairing, last_resort=last_resort))
        for side in (pairs.head, pairs.base):
            side.assignment = replace(side.assignment, keep_traces=True)
        return [test for test in tests if _lacks_a_comparison(attempts[test])]

    if left := attempt(tests):
        lent = lending.lend_inputs(base)
        if lent == "linked":
            pairs.together = False
        pairs.base.assignment = replace(pairs.base.assignment, ignore_skips=True)
        if lent or any(attempts[test][-1].bases[-1].status == "skipped" for test in left):
            left = attempt(left)
    if new := [
        test for test in left if attempts[test][-1].bases[-1].status in ("missing", "passed")
    ]:
        lending.lend_tests(base, {(settings.root / t.partition("::")[0]).resolve() for t in new})
        old_ids, pairs.old_ids = pairs.old_ids, {}
        try:
            attempt(new, last_resort=True)
        except InputError as error:  # A conftest that is new may need code that is new too.
            for test in new:
                failure = TestOutcome(test, "failed", str(error))
                attempts[test].append(Pairing(attempts[test][-1].heads, [failure], True))
        pairs.old_ids = {t: old for t, old in old_ids.items() if not attempts[t][-1].last_resort}
    return attempts


def _lacks_a_comparison(attempts: Sequence[Pairing]) -> bool:
    head = attempts[-1].heads[0]
    wanted = [one.name for one in head.measured if one.budget.compares]
    compared = all(any(is_compared(each, name) for each in attempts) for name in wanted)
    return head.status == "passed" and not compared


def _gone(pairs: Pairs, renames: Renames, collected: Collected, root: Path) -> Iterator[str]:
    """Name each performance test of the base that the working tree no longer has."""
    if pairs.base_tests is None and renames.gone:
        pairs.base.collect_only_the_files_of(list(renames.gone))
        pairs.check_base()
    followed, selected = set(pairs.old_ids.values()), set(map(function_of, collected.tests))
    unselected = {old for new, old in renames.followed.items() if new not in selected}
    for test in pairs.base_tests or ():
        gone = function_of(test) in renames.gone or is_orphan(test, root, collected.tree)
        if gone and test not in followed and function_of(test) not in unselected:
            yield f"gone: {test}, a performance test of the base revision"
