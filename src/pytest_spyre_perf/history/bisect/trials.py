"""Measuring commits against each other, and remembering it until the search has ended."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
from msgspec import structs

from ...gate.budget import Budget, merge
from ...gate.judge import judge
from ...model import Result, Run
from ...rules.metrics import COMPILE_CALLS, TIMES, TOKEN_TIMES, WORK
from ...rules.thresholds import DEFAULTS
from ...session.baseline_code import content_in
from ...session.edits import touched_lines
from ...session.paired import revision_case
from ...session.progress import Progress
from ...session.revisions import compare_revisions
from ...system.files import write_atomically
from ...system.paths import lack_of_space
from ...text.errors import InputError
from ...workers.on_demand import OnDemand
from ...workers.pairs import Pairs
from ...workers.protocol import Assignment, TestOutcome
from ..ancestry import short
from .checkouts import Checkouts

Counts = dict[str, float]


class _Notebook(msgspec.Struct):
    """What a search has measured, by commit (or by two, joined with a space) and then by test."""

    digest: str
    compared: dict[str, dict[str, list[Result]]] = {}
    counted: dict[str, dict[str, list[tuple[str | None, Counts]]]] = {}


class Trials:
    """Measures commits, and keeps each answer in `notebook` so that a search can be resumed."""

    def __init__(
        self, checkouts: Checkouts, tolerance: float, notebook: Path, progress: Progress
    ) -> None:
        self._checkouts, self._tolerance, self._path = checkouts, tolerance, notebook
        self._progress, self._say = progress, progress.say
        self._notes = _Notebook(f"{checkouts.digest()} {tolerance}")
        self.tests: Sequence[str] = checkouts.tests
        """The tests that are still being searched for, which share their processes."""
        self.broken: dict[str, dict[str, str]] = {}
        """Why each commit could not run each test."""
        with suppress(OSError, msgspec.DecodeError):  # The notebook is only a cache.
            saved = msgspec.json.decode(notebook.read_bytes(), type=_Notebook)
            if saved.digest == self._notes.digest:
                self._notes.compared, self._notes.counted = saved.compared, saved.counted
                self._say(f"resuming: {len(saved.compared)} comparisons were already made")

    def compare(self, old: str, new: str, test: str, *, again: bool = False) -> list[Result]:
        """Compare each measurement of a test. There are none where a commit cannot run it."""
        known = self._notes.compared.setdefault(
            f"{old} {new} again" if again else f"{old} {new}", {}
        )
        if test not in known and not any(self.broken.get(c, {}).get(test) for c in (old, new)):
            self._say(f"comparing {short(old)} with {short(new)}{' again' if again else ''}")
            if self._ready(old) and self._ready(new):
                with self._progress.during(f"{short(old)} to {short(new)}", mid_line=False):
                    known |= self._in_pairs(old, new, [t for t in self.tests if t not in known])
                self._save()
        return known.get(test, [])

    def counts(self, commit: str, test: str, name: str | None) -> Counts | None:
        """Count a measurement's work without timing it, or return None where it cannot run."""
        known = self._notes.counted.setdefault(commit, {})
        if test not in known and not self.broken.get(commit, {}).get(test) and self._ready(commit):
            self._say(f"counting the work of {short(commit)}")
            counting = self._progress.during(short(commit), mid_line=False)
            with counting, suppress(InputError):  # A comparison will say what went wrong.
                known |= self._counted(commit)
            self._save()
        return dict(known.get(test, [])).get(name)

    def finish(self) -> None:
        """Delete the notebook, since the search has ended."""
        self._path.unlink(missing_ok=True)

    def _ready(self, commit: str) -> bool:
        try:
            with self._progress.during(f"preparing {short(commit)}", mid_line=False):
                self._checkouts.side(commit)
        except InputError as error:
            self._give_up(commit, self._checkouts.tests, str(error))
            return False
        return True

    def _in_pairs(self, old: str, new: str, tests: list[str]) -> dict[str, list[Result]]:
        base, head = map(self._checkouts.side, (old, new))
        sides = (OnDemand(invocation, Assignment(str(root))) for invocation, root in (head, base))
        pairs = Pairs(next(sides), next(sides), self._progress.update, DEFAULTS)
        pairs.together = self._checkouts.shareable
        try:
            found = compare_revisions(pairs, tests, self._checkouts.runs, self._budget)
        except InputError as error:
            # Only a commit that has not run before can be at fault.
            ran = {c for pair, each in self._notes.compared.items() if each for c in pair.split()}
            said = str(error).replace("--spyre-base-setup", "--setup")
            self._give_up(new if old in ran else old, tests, said)
            return {}
        runs = (one.reading.run for each in found.values() for one in each.heads[0].measured)
        touched = touched_lines(runs, head[1], partial(content_in, base[1]))
        results: dict[str, list[Result]] = {}
        for test in tests:
            heads, bases = found[test].heads, found[test].bases
            if bases[0].status == heads[0].status == "skipped":
                results[test] = []
            elif all([self._ran(old, bases[0]), self._ran(new, heads[0])]):
                ones = [
                    structs.replace(m, budget=self._budget(m.budget)) for m in heads[0].measured
                ]
                cases = (revision_case(test, one, [found[test]], touched, DEFAULTS) for one in ones)
                judged = (judge(case).result for case in cases)
                results[test] = [structs.replace(r, candidate=None, charts=None) for r in judged]
        return results

    def _counted(self, commit: str) -> dict[str, list[tuple[str | None, Counts]]]:
        invocation, root = self._checkouts.side(commit)
        if "--spyre-compile-only" not in invocation.args:  # That mode times nothing anyway.
            invocation = replace(invocation, args=["--spyre-work-only", *invocation.args])
        process = OnDemand(invocation, Assignment(str(root), prices=False))
        process.collect_only_the_files_of(self.tests)
        outcomes = list(process.run(self.tests, self._progress.update))
        return {
            outcome.test: [
                (one.name, _counts_of(one.reading.run))
                for one in outcome.measured
                if one.reading.run.work and outcome.status == "passed"
            ]
            for outcome in outcomes
        }

    def _budget(self, own: Budget) -> Budget:
        """Give times the search's tolerance, keep the test's own for the rest, and drop limits."""
        usual = merge((), own.name, self._tolerance)
        times = {name: usual.tolerances[name] for name in (*TIMES, *TOKEN_TIMES, WORK)}
        if own.tolerances[COMPILE_CALLS] is not None and COMPILE_CALLS not in own.named:
            times[COMPILE_CALLS] = self._tolerance
        return replace(usual, tolerances=own.tolerances | times, named=own.named)

    def _ran(self, commit: str, outcome: TestOutcome) -> bool:
        faults = [one.reading.run.error for one in outcome.measured if one.reading.run.error]
        if outcome.status != "passed" or faults:
            why = faults[0] if faults else f"the test {outcome.trouble()}"
            self._give_up(commit, [outcome.test], why)
        return outcome.status == "passed" and not faults

    def _give_up(self, commit: str, tests: Sequence[str], why: str) -> None:
        if full := lack_of_space(self._checkouts.scratch):  # That is no fault of the commit's.
            raise InputError(full)
        self._say(f"skipping {short(commit)}: {why}")
        self.broken.setdefault(commit, {}).update(dict.fromkeys(tests, why))

    def _save(self) -> None:
        with suppress(OSError):  # Then a search that is interrupted starts again.
            write_atomically(self._path, msgspec.json.encode(self._notes))


def _counts_of(run: Run) -> Counts:
    counts = {name: most for name, (_, most) in run.work.counts.items()} if run.work else {}
    return counts | ({COMPILE_CALLS: run.compile_cost.calls} if run.compile_cost else {})
