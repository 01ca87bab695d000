"""Marking the slowdowns at one commit as intended."""

from msgspec.structs import replace

from ..system import git
from ..text.errors import InputError
from ..text.quantities import printable
from . import ancestry
from .adding import named
from .changes import Change, analyse
from .records import FORMAT, Acceptance
from .series import History
from .store import HistoryStore


def accept(
    store: HistoryStore, history: History, commit: str, pattern: str, tolerance: float
) -> tuple[str, list[Change]]:
    """Store an acceptance, and return its commit with the slowdowns that it covers.

    Where no slowdown is placed at the commit, it covers those that the commit may have caused.
    """
    commit = _known_commit(store, history, commit)
    date = history.dates.get(commit) or ancestry.date_of(store.start, commit)
    acceptance = Acceptance(FORMAT, commit, date, printable(pattern), history.moments[-1].commit)
    history.acceptances = [acceptance]
    history.ranks = ranks = ancestry.ranks(store.start, history.dates | {commit: date})
    changes = (change for each in analyse(history, tolerance) for change in each.changes)
    near = [change for change in changes if change.worse and change.status == "accepted"]
    covered = [change for change in near if ranks[change.commit] == ranks[commit]] or near
    store.accept(replace(acceptance, changes=tuple(change.named for change in covered)))
    return commit, covered


def _known_commit(store: HistoryStore, history: History, given: str) -> str:
    """Complete a short hash. The commit need not have been measured, if the repository has it."""
    if (commit := named(store.start, given)) in history.dates:
        return commit
    alike = [c for c in history.dates if c.startswith(commit) or commit.startswith(c)]
    alike = list(filter(ancestry.is_hash, alike))
    if len({history.ranks[each] for each in alike}) > 1:
        raise InputError(f"{commit} could be {alike[0]} or {alike[-1]}; give more of its digits")
    if found := alike[0] if alike else git.commit_of(store.start, commit):
        return found
    raise InputError(
        git.refusal(store.start)
        or f"{commit!r} is in neither the history nor the repository; take a commit from "
        "spyre-perf history changes"
    )
