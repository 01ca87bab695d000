"""A whole bisect: from two revisions to the commits that made each test slower."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...model import Result
from ...rules.metrics import definition
from ...session.progress import Progress
from ...system import git
from ...system.processes import scratch_folder
from ...text.errors import InputError
from ...text.quantities import format_change
from ..ancestry import short
from .checkouts import Checkouts
from .search import Found, Search, answer, deciding
from .trials import Counts, Trials


@dataclass(frozen=True)
class Undecided:
    """A measurement of which nobody can say whether the range made it slower."""

    test: str
    name: str | None
    reason: str


@dataclass
class Bisected:
    """What the search found, and what it could not look at."""

    culprits: list[Found] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each skipped commit could not be measured."""
    undecided: list[Undecided] = field(default_factory=list)


def bisect(
    revisions: tuple[str, str],
    args: Sequence[str],
    setup: str | None,
    tolerance: float,
    progress: Progress,
) -> Bisected:
    """Search the current repository. `revisions` are the good one and the bad one."""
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
        found.undecided = [
            Undecided(each.test, each.name, each.reason)
            for each in wholes
            if answer(each) == "cannot tell"
        ] + [
            Undecided(test, None, f"it cannot be measured at {short(commit)}: {why}")
            for commit, reasons in trials.broken.items()
            for test, why in reasons.items()
        ]
        for number, whole in enumerate(slower := [r for r in wholes if answer(r) == "slower"]):
            trials.tests = list(dict.fromkeys(result.test for result in slower[number:]))
            place = f"slowdown {number + 1} of {len(slower)}"
            found.culprits += _followed(top, _TestComparer(trials, whole, progress, place), line)
        trials.finish()
    found.skipped = {commit: next(iter(why.values())) for commit, why in trials.broken.items()}
    return found


class _TestComparer:
    """Answers the search's questions about one measurement, and reports its progress."""

    def __init__(self, trials: Trials, of: Result, progress: Progress, place: str) -> None:
        self._trials, self._test, self._name, self._progress = trials, of.test, of.name, progress
        self._told: set[tuple[str, str, bool]] = set()
        self._place = place

    def compare(self, old: str, new: str, *, again: bool = False) -> Result | None:
        results = self._trials.compare(old, new, self._test, again=again)
        result = next((each for each in results if each.name == self._name), None)
        if result and (old, new, again) not in self._told:
            self._told.add((old, new, again))
            self._progress.say(f"{self._test}, {short(old)} to {short(new)}: {_in_words(result)}")
        return result

    def counts(self, commit: str) -> Counts | None:
        return self._trials.counts(commit, self._test, self._name)

    def narrowed(self, commits: int) -> None:
        steps = math.ceil(math.log2(commits))
        left = f"about {steps} steps" if steps > 1 else "about 1 step"
        self._progress.say(f"{self._place}: {commits} commits left, {left} to go")


def _in_words(result: Result) -> str:
    """Give the answer with the figure behind it, since a first call can move far and not matter."""
    behind = [(name, m) for name, m in result.metrics.items() if m.verdict == result.verdict]
    if answer(result) == "slower":
        behind = [deciding(result)]
    for name, metric in behind:
        if metric.change is not None and metric.tolerance is not None:
            return f"{answer(result)} ({definition(name).word} {format_change(metric.change)})"
    return answer(result)


def _followed(top: Path, comparer: _TestComparer, line: Sequence[str]) -> Iterator[Found]:
    """Search a line of commits, and then the branch of any merge that is to blame."""
    for found in Search(comparer, line).run():
        merge = found.commits[0]
        side = git.commit_of(top, f"{merge}^2") if len(found.commits) == 1 else None
        fork = side and git.run(top, "merge-base", f"{merge}^1", side).text
        branch = _line(top, fork, side) if side and fork else []
        inside = list(_followed(top, comparer, branch)) if branch else []
        yield from inside or [found]


def _line(top: Path, good: str, bad: str) -> list[str]:
    """List the commits from `good` to `bad`, by first parents if possible. There may be none."""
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
    return "the selected tests are skipped or measure nothing; select others after --"
