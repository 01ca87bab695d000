"""This module settles the verdicts that one process left open, once its fixtures have closed."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ..gate.judge import is_open
from ..model import Baseline
from ..system.clock import REAL_NS
from ..text.errors import InputError
from ..workers import checkout, lending
from ..workers.on_demand import OnDemand
from ..workers.pairs import Pairs
from ..workers.protocol import Assignment, Measured, Pairing
from ..workers.worker import Invocation, OutOfTimeError
from .baseline_code import candidate_commits, content_in, sources_digest
from .loop import settle
from .revisions import pairs_with
from .session import Session
from .stored import Dossier


def wants_more(dossier: Dossier) -> bool:
    """Say whether other processes should measure this test again."""
    settings = dossier.settings
    if dossier.why_not_passed or any(each.status != "passed" for each in dossier.others):
        return False
    least = settings.runs or (settings.thresholds.recorded if settings.baseline_update else 1)
    if 1 + len(dossier.others) < least and any(
        one.reading.run.repeatable and not one.budget.limits_only for one in dossier.measured
    ):
        return True
    return not settings.runs and any(_is_unconfirmed(dossier, one) for one in dossier.measured)


class Confirmation:
    """A confirmation measures all open tests together, so that one process serves many."""

    def __init__(self, session: Session, invocation: Invocation, card: int | None) -> None:
        self._session, self._settings = session, session.settings
        self._invocation = invocation
        self._assignment = Assignment(str(self._settings.root), card=card)
        self._checkouts: dict[str, checkout.Checkout] = {}
        self._why_no_checkout: dict[str, str] = {}

    def run(self, dossiers: Sequence[Dossier]) -> None:
        """Measure in turns with each baseline's own code, or failing that in more processes."""
        settings, thresholds = self._settings, self._settings.thresholds
        changed = (d.case(one).evidence.compared_work for d in dossiers for one in d.measured)
        prices = settings.baseline_update or any(each and each.changes for each in changed)
        self._assignment = replace(self._assignment, prices=prices)
        rounds = thresholds.more_processes
        if settings.runs or settings.baseline_update:
            rounds = (1,) * ((settings.runs or 2 * thresholds.recorded) - 1)
        else:
            for dossier in dossiers:
                self._find_code(dossier)
            for commit in dict.fromkeys(c for each in dossiers for c in each.commits.values()):
                self._in_turns(commit, [d for d in dossiers if commit in d.commits.values()])
        most = 1 + sum(rounds)
        settle(dossiers, lambda d: 1 + len(d.others) < most and wants_more(d), self._alone, rounds)
        if REAL_NS() > self._invocation.deadline_ns:
            for dossier in dossiers:
                if any(is_open(dossier.case(one)) for one in dossier.measured):
                    dossier.notes.append(
                        "confirming was cut short; raise --spyre-confirm-time, or leave it out"
                    )

    def _find_code(self, dossier: Dossier) -> None:
        for one in dossier.measured:
            case = dossier.case(one)
            baseline = case.evidence.baseline
            if baseline and not case.evidence.other_machine and is_open(case):
                file = dossier.store.path(dossier.test, one.name, baseline.environment)
                try:
                    dossier.commits[one.name] = self._commit_of(baseline, file)
                except InputError as error:
                    _note_why_not_in_turns([dossier], str(error))

    def _commit_of(self, baseline: Baseline, file: Path) -> str:
        """Check out and return the commit with the baseline's sources, or raise InputError."""
        root = self._settings.root
        why = "no commit has the files as they were recorded; commit them, and record again"
        for commit in candidate_commits(baseline, file, root, self._session.packages()):
            if commit not in self._checkouts and commit not in self._why_no_checkout:
                try:
                    target = self._invocation.scratch / commit
                    self._checkouts[commit] = checkout.prepare(root, commit, target)
                except InputError as error:
                    self._why_no_checkout[commit] = str(error)
            why = self._why_no_checkout.get(commit, why)
            base, code = self._checkouts.get(commit), baseline.code
            found = base and sources_digest(baseline, partial(content_in, base.twin(root)))
            if code and code.sources == found:
                return commit
        raise InputError(why)

    def _in_turns(self, commit: str, dossiers: Sequence[Dossier]) -> None:
        base, progress = self._checkouts[commit], self._session.progress
        tests = f"{len(dossiers)} tests" if len(dossiers) > 1 else dossiers[0].test
        progress.say(f"confirming {tests} in turns with the baseline's code, {commit[:12]}")

        def is_open_here(dossier: Dossier) -> bool:
            ones = [one for one in dossier.measured if dossier.commits.get(one.name) == commit]
            return any(is_open(dossier.case(one)) for one in ones)

        try:
            pairs = pairs_with(base, self._invocation, self._settings, progress, self._assignment)
            another_pair = partial(self._another_pair, pairs, commit)
            rounds = self._settings.thresholds.more_pairs
            settle(dossiers, is_open_here, another_pair, rounds)
            unrun = [
                d for d in dossiers if commit in d.pairings and not d.pairings[commit].can_go_on
            ]
            if unrun and (lent := lending.lend_inputs(base)):
                if lent == "linked":
                    pairs.together = False
                for dossier in unrun:
                    del dossier.pairings[commit]
                settle(unrun, is_open_here, another_pair, rounds)
        except InputError as error:
            _note_why_not_in_turns(dossiers, str(error))
        for dossier in dossiers:
            if (pairing := dossier.pairings.get(commit)) and not _is_confirmed(dossier):
                ran = pairing.can_go_on
                why = "does other work than the baseline" if ran else pairing.bases[-1].trouble()
                _note_why_not_in_turns([dossier], f"at {commit[:12]} the test {why}")

    def _another_pair(
        self, pairs: Pairs, commit: str, dossiers: Sequence[Dossier]
    ) -> list[Dossier]:
        self._check_time()
        by_test = {dossier.test: dossier for dossier in dossiers}
        for test, pair in pairs.run(list(by_test)):
            by_test[test].pairings.setdefault(commit, Pairing()).add(pair)
        return [d for d in dossiers if d.pairings[commit].can_go_on and _is_confirmed(d)]

    def _alone(self, dossiers: Sequence[Dossier]) -> list[Dossier]:
        """Run the tests in one more process of the working tree."""
        self._check_time()
        tests, label = [each.test for each in dossiers], f"process {2 + len(dossiers[0].others)}"
        process = OnDemand(self._invocation, self._assignment)
        process.collect_only_the_files_of(tests)
        outcomes = process.run(
            tests, lambda test: self._session.progress.update(f"{label}: {test}")
        )
        for dossier, outcome in zip(dossiers, outcomes, strict=True):
            dossier.others.append(outcome)
        return [dossier for dossier in dossiers if dossier.others[-1].status == "passed"]

    def _check_time(self) -> None:
        if REAL_NS() > self._invocation.deadline_ns:
            raise OutOfTimeError


def _is_unconfirmed(dossier: Dossier, one: Measured) -> bool:
    return not dossier.confirmed_against(one) and is_open(dossier.case(one))


def _is_confirmed(dossier: Dossier) -> bool:
    return any(dossier.confirmed_against(one) for one in dossier.measured)


def _note_why_not_in_turns(dossiers: Sequence[Dossier], why: str) -> None:
    for dossier in dossiers:
        dossier.notes.append(f"not confirmed against the baseline's code: {why}")
