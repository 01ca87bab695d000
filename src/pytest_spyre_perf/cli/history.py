"""`spyre-perf history`: keeping runs, and seeing when something got slower."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..text.errors import InputError
from ..text.quantities import parse_tolerance, printable
from .trace import as_json

if TYPE_CHECKING:
    from ..history.series import History
    from ..history.store import HistoryStore

_TOLERANCE = "5%"


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Register the subcommand and its own."""
    summary = "keep runs in a store, and find the changes in them"
    parser = commands.add_parser("history", help=summary, description=summary)
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add, show, changes, accept = (
        actions.add_parser(run.__name__[1:], help=run.__doc__, description=run.__doc__)
        for run in (_add, _show, _changes, _accept)
    )
    add.add_argument("files", type=Path, nargs="+", metavar="FILE")
    add.add_argument("--commit", metavar="SHA", help="in place of the file's own")
    add.add_argument("--date", metavar="ISO", help="in place of the file's own")
    accept.add_argument("commit", metavar="COMMIT")
    for action in (show, changes, accept):
        action.add_argument("glob", nargs="?", default="*", metavar="GLOB", help="which tests")
    for action in (show, changes):
        add_tolerance(action)
        action.add_argument("--json", action="store_true", help="print JSON")
    show.add_argument("--html", type=Path, metavar="PATH", help="write a dashboard")
    for action, run in ((add, _add), (show, _show), (changes, _changes), (accept, _accept)):
        action.add_argument(
            "--store",
            default="spyre-history",
            help="a folder (default spyre-history) or git:BRANCH",
        )
        action.set_defaults(run=run)


def add_tolerance(parser: argparse.ArgumentParser) -> None:
    """For the commands that look for changes."""
    said = f"the least change that counts (default {_TOLERANCE}%)"
    parser.add_argument("--tolerance", default=_TOLERANCE, metavar="X", help=said)


def tolerance_of(args: argparse.Namespace) -> float:
    """Raises InputError."""
    try:
        return parse_tolerance(args.tolerance)
    except InputError as error:
        raise InputError(f"--tolerance: {error}") from None


def _add(args: argparse.Namespace) -> int:
    """add results, another tool's results, or a CSV of commit,date,test,metric,value,unit"""
    from ..history.adding import from_file

    store = _store(args)
    runs = [run for path in args.files for run in from_file(path, args.commit, args.date)]
    added = store.add(runs)
    known = f"; {len(runs) - added} already there" if added < len(runs) else ""
    print(printable(f"added {added} run{'s' * (added != 1)} to {store.label}{known}"))
    return 0


def _show(args: argparse.Namespace) -> int:
    """show each series with its noise"""
    from ..history.changes import analyse
    from ..report import dashboard, series
    from ..system.output import write_output

    tolerance, (store, history) = tolerance_of(args), _open(args)
    analyses = analyse(history, tolerance)
    if args.html:
        write_output(args.html, dashboard.render(history, analyses, store).encode())
    if args.json:
        print(series.as_json(history, analyses, store.damaged))
    else:
        print(series.overview(analyses))
    return 0


def _changes(args: argparse.Namespace) -> int:
    """list steps and drifts; exit 1 while a slowdown stands unaccepted"""
    from ..history.ancestry import subjects
    from ..history.changes import analyse
    from ..report import series

    tolerance, (store, history) = tolerance_of(args), _open(args)
    found = [change for each in analyse(history, tolerance) for change in each.changes]
    found.sort(key=lambda change: change.rank)
    if args.json:
        print(as_json({"changes": found, "notes": store.damaged}))
    else:
        said = subjects(store.start, {change.commit for change in found})
        print(series.by_commit(found, said, len(history.series), store.label))
    return int(any(change.stands for change in found))


def _accept(args: argparse.Namespace) -> int:
    """mark the change at a commit as intended"""
    from ..history.adding import acceptance
    from ..history.changes import analyse

    store, history = _open(args)
    store.accept(accepted := acceptance(history, store.start, args.commit, args.glob))
    changes = (c for each in analyse(_open(args)[1], 0.0) for c in each.changes)
    count = sum(change.worse and change.status == "accepted" for change in changes)
    print(printable(f"accepted {accepted.commit}; slowdowns marked as intended: {count}"))
    return 0


def _store(args: argparse.Namespace) -> "HistoryStore":
    from ..history.store import HistoryStore

    if not args.store.strip():
        raise InputError("--store is empty; is a variable unset?")
    return HistoryStore(args.store, Path.cwd())


def _open(args: argparse.Namespace) -> tuple["HistoryStore", "History"]:
    """An empty answer is refused, because it would look like a history with no slowdown."""
    from ..history.series import History

    store = _store(args)
    history = History(store, lambda series: series.matches(args.glob))
    for problem in store.damaged:
        print("spyre-perf:", printable(problem), file=sys.stderr)
    if not history.moments:
        raise InputError(f"{store.label} holds no run; check --store, or use history add first")
    if not history.series:
        raise InputError(f"no test matches {args.glob!r}; history show lists them")
    return store, history
