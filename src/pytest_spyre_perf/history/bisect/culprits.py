"""A whole bisect: from two revisions to the commits that made each test slower."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...model import Result
from ...session.progress import Progress
from ...system import git
from ...system.processes import scratch_folder
from ...text.errors import InputError
from ...text.quantities import format_change
from ..ancestry import short
from .checkouts import Checkouts
from .search import Found, Search, answer
from .trials import Counts, Trials


@dataclass
class Bisected:
    """What the search found, and what it could not look at."""

    culprits: list[Found] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why, by commit."""
    undecided: list[Result] = field(default_factory=list)
    """Measurements that could not be told from noise across the whole range."""


def bisect(
    revisions: tuple[str, str],
    args: Sequence[str],
    setup: str | None,
    tolerance: float,
    progress: Progress,
) -> Bisected:
    """From the current folder. `revisions` are the good one and the bad one."""
    (top, good), (_, bad) = (git.resolve(Path.cwd(), revision) for revision in revisions)
    if not (line := _line(top, good, bad)):
        raise InputError(
            f"{revisions[0]} is not an ancestor of {revisions[1]}; name the older, faster commit "
            "first, and fetch the whole history if the clone is shallow"
        )
    notebook = top / (git.run(top, "rev-parse", "--git-path", "spyre-perf-bisect.json").text or "")
    progress.say(f"searching {len(line) - 1} commits")
    found = Bisected()
    with scratch_folder() as scratch:
        trials = Trials(Checkouts(top, args, setup, scratch), tolerance, notebook, progress)
        wholes = [result for test in trials.tests for result in trials.compare(good, bad, test)]
        if not wholes:
            trials.finish()
            raise InputError(_why_nothing_ran(trials))
        found.undecided = [result for result in wholes if answer(result) == "cannot tell"]
        for number, whole in enumerate(slower := [r for r in wholes if answer(r) == "different"]):
            trials.tests = list(dict.fromkeys(result.test for result in slower[number:]))
            found.culprits += _followed(top, _OneMeasurement(trials, whole, progress), line)
        trials.finish()
    found.skipped = {commit: next(iter(why.values())) for commit, why in trials.broken.items()}
    return found


class _OneMeasurement:
    """The search's bench."""

    def __init__(self, trials: Trials, of: Result, progress: Progress) -> None:
        self._trials, self._test, self._name, self._progress = trials, of.test, of.name, progress
        self._told: set[tuple[str, str]] = set()

    def compare(self, old: str, new: str) -> Result | None:
        results = self._trials.compare(old, new, self._test)
        result = next((each for each in results if each.name == self._name), None)
        if result and (old, new) not in self._told:
            self._told.add((old, new))
            changes = [m.change or 0 for m in result.metrics.values() if m.tolerance is not None]
            self._progress.say(
                f"{self._test}, {short(old)} to {short(new)}: {answer(result)} "
                f"({format_change(max(changes, default=0))} in {result.processes} pairs)"
            )
        return result

    def counts(self, commit: str) -> Counts | None:
        return self._trials.counts(commit, self._test, self._name)


def _followed(top: Path, bench: _OneMeasurement, line: Sequence[str]) -> Iterator[Found]:
    """A merge is to blame only if no commit of the branch that it brought in is."""
    for found in Search(bench, line).run():
        merge = found.commits[0]
        side = git.commit_of(top, f"{merge}^2") if len(found.commits) == 1 else None
        fork = side and git.run(top, "merge-base", f"{merge}^1", side).text
        branch = _line(top, fork, side) if side and fork else []
        inside = list(_followed(top, bench, branch)) if branch else []
        yield from inside or [found]


def _line(top: Path, good: str, bad: str) -> list[str]:
    """From `good` to `bad`, by first parents where they lead there. Empty where none does."""
    listed = git.run(top, "rev-list", "--parents", "--ancestry-path", f"{good}..{bad}").text or ""
    parents = {commit: rest for commit, *rest in map(str.split, listed.splitlines())}
    line = [bad] if parents else []
    while line and line[-1] != good:
        line.append(next(each for each in parents[line[-1]] if each in parents or each == good))
    return line[::-1]


def _why_nothing_ran(trials: Trials) -> str:
    for commit, reasons in trials.broken.items():
        why = next(iter(reasons.values()))
        return f"{short(commit)} cannot be measured: {why}; name two commits that run the tests"
    return "the selected tests measure nothing that has a baseline; select others after --"
