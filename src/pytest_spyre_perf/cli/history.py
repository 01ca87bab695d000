"""`spyre-perf history` keeps runs, and shows when something got slower."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from ..system import git
from ..text.errors import InputError
from ..text.labels import labelled
from ..text.quantities import format_value, parse_tolerance, printable
from .trace import as_json

if TYPE_CHECKING:
    from ..history.series import History
    from ..history.store import HistoryStore


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "keep runs in a store, and find the changes in them"
    parser = commands.add_parser("history", help=summary, description=summary)
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for name, run, text in (
        ("add", _add, "add results, another tool's results or a CSV file to the store"),
        ("show", _show, "show each series with its noise"),
        ("changes", _changes, "list steps and drifts, and exit with 1 while a slowdown is open"),
        ("accept", _accept, "mark the slowdowns at a commit as intended"),
    ):
        action = actions.add_parser(name, help=text, description=text)
        places = "a folder (default: spyre-history) or git:BRANCH"
        action.add_argument("--store", default="spyre-history", help=places)
        action.set_defaults(run=run)
    add, show, changes, accept = actions.choices.values()
    add.add_argument("files", type=Path, nargs="+", metavar="FILE")
    add.add_argument("--commit", metavar="SHA", help="use this commit in place of the file's own")
    add.add_argument("--date", metavar="ISO", help="use this date in place of the file's own")
    accept.add_argument("commit", metavar="COMMIT")
    for action in (show, changes, accept):
        action.add_argument("glob", nargs="?", default="*", metavar="GLOB", help="select tests")
        add_tolerance(action)
    for action in (show, changes):
        action.add_argument("--json", action="store_true", help="print JSON")
    show.add_argument("--html", type=Path, metavar="PATH", help="write a dashboard")


def add_tolerance(parser: argparse.ArgumentParser) -> None:
    """Add --tolerance to a command that looks for changes."""
    said = "the least change that counts (default: 5%%)"
    parser.add_argument("--tolerance", default="5%", metavar="X", help=said)


def tolerance_of(text: str, origin: str = "--tolerance") -> float:
    """Parse a tolerance, and name where it came from in any error."""
    try:
        return parse_tolerance(text)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _add(args: argparse.Namespace) -> int:
    from ..history.adding import from_file

    store, runs = _store(args), []
    for path in args.files:
        found, errors = from_file(path, args.commit, args.date)
        runs += found
        for error in errors:
            _warn(f"left out of {path}: {error}")
    added = store.add(runs)
    known = f"; {len(runs) - added} already there" if added < len(runs) else ""
    print(printable(f"added {added} {'run' if added == 1 else 'runs'} to {store.label}{known}"))
    return 0


def _show(args: argparse.Namespace) -> int:
    from ..history.changes import analyse
    from ..report import dashboard, series
    from ..system.output import write_output

    tolerance, (store, history) = tolerance_of(args.tolerance), _open(args)
    analyses = analyse(history, tolerance)
    if args.html:
        write_output(args.html, dashboard.render(history, analyses, store).encode())
    if args.json:
        print(series.as_json(history, analyses, store.damaged))
    else:
        print(series.overview(analyses))
    return 0


def _changes(args: argparse.Namespace) -> int:
    from ..history.ancestry import subjects
    from ..history.changes import analyse, moves
    from ..report import series

    tolerance, (store, history) = tolerance_of(args.tolerance), _open(args)
    found = [change for each in analyse(history, tolerance) for change in each.changes]
    found.sort(key=lambda change: change.rank)
    if args.json:
        print(as_json({"changes": found, "notes": [*store.damaged, *moves(history)]}))
    else:
        said = subjects(store.start, {change.commit for change in found})
        machines = Counter(each.of.key for each in history.series)
        for key, count in machines.items():
            if len(machines) > 1:
                print(printable(f"== on {key or 'a machine that was not recorded'} =="))
            own = [change for change in found if change.key == key]
            print(series.by_commit(own, said, count, store.label))
        for note in moves(history):
            print("note:", printable(note))
    if any(change.stands for change in found):
        return 1
    if store.damaged:
        raise InputError("a slowdown may be hidden in the unreadable records that are named above")
    return 0


def _accept(args: argparse.Namespace) -> int:
    from ..history.accepting import accept
    from ..history.ancestry import short

    tolerance, (store, history) = tolerance_of(args.tolerance), _open(args)
    commit, covered = accept(store, history, args.commit, args.glob, tolerance)
    ending = ":" if covered else "; it shows no slowdown yet, and one that shows later is covered"
    print(printable(f"accepted {short(commit)}{ending}"))
    for each in covered:
        key = f" on {each.key}" if each.key else ""
        values = " -> ".join(format_value(value, each.unit) for value in (each.before, each.after))
        what = f"{each.metric} {values}, the {each.kind} at {short(each.commit)}"
        print(printable(f"  {labelled(each.test, each.name)}{key}: {what}"))
    return 0


def _store(args: argparse.Namespace) -> "HistoryStore":
    from ..history.store import HistoryStore

    if not args.store.strip():
        raise InputError("--store is empty, perhaps from an unset variable; name a folder")
    return HistoryStore(args.store, Path.cwd())


def _open(args: argparse.Namespace) -> tuple["HistoryStore", "History"]:
    """Read the store. An empty one is refused, since it would look like one with no slowdown."""
    from ..history.series import History

    store = _store(args)
    history = History(store, lambda series: series.matches(args.glob))
    for problem in store.damaged:
        _warn(problem)
    if refusal := git.refusal(store.start):
        _warn(f"the commits are ordered by date and not by ancestry: {refusal}")
    if not history.moments and store.damaged:
        raise InputError(f"no record of {store.label} can be read, for the reasons above")
    if not history.moments:
        raise InputError(f"{store.label} holds no run; check --store, or use history add first")
    if not history.series:
        raise InputError(f"no test matches {args.glob!r}; spyre-perf history show lists the tests")
    return store, history


def _warn(text: str) -> None:
    print("spyre-perf:", printable(text), file=sys.stderr)
