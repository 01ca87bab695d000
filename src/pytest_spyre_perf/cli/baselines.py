"""`spyre-perf baselines` lists, compares and prunes baselines, and stores a CI run's results."""

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path

from ..baselines import changes
from ..baselines.figures import PREDICTED_DEVICE, headline
from ..baselines.orphans import is_gone_for_good, is_orphan
from ..baselines.store import Store
from ..model import Baseline, Result
from ..rules.metrics import DEVICE, WALL
from ..system import git
from ..text.errors import InputError
from ..text.patterns import only, selects
from ..text.quantities import format_ms, printable


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "list, compare, prune or accept stored baselines"
    parser = commands.add_parser("baselines", help=summary, description=summary)
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for name, run, text in (
        ("list", _list, "show what is stored"),
        ("diff", _diff, "say how the baselines differ from those of a git revision"),
        ("prune", _prune, "remove the baselines of tests that are gone"),
        ("accept", _accept, "store what a run with --spyre-json measured"),
    ):
        action = actions.add_parser(name, help=text, description=text)
        action.add_argument("--dir", type=Path, help="default: where pytest would look from here")
        action.set_defaults(run=run)
    prune, accept = actions.choices["prune"], actions.choices["accept"]
    prune.add_argument("--dry-run", action="store_true", help="name them, and remove nothing")
    prune.add_argument("tests", nargs="*", metavar="TEST", help="remove these, even without proof")
    diff = actions.choices["diff"]
    diff.add_argument("ref", nargs="?", default="HEAD", metavar="REF", help="default: HEAD")
    accept.add_argument("results", type=Path, nargs="+", metavar="RESULTS")
    accept.add_argument("--all", action="store_true", help="also store the results that passed")


def _list(args: argparse.Namespace) -> int:
    from tabulate import tabulate

    store, rows, problems = _store(args), [], list[str]()
    for path, baseline in _read_all(store, problems):
        times = {name: format_ms(figure[0]) for name, figure in headline(baseline).items()}
        predicted = f"{times[PREDICTED_DEVICE]} predicted" if PREDICTED_DEVICE in times else ""
        cells = (times.get(WALL, ""), times.get(DEVICE, predicted), len(baseline.processes))
        origin = ((baseline.commit or "")[:12], path.relative_to(store.root).parts[0])
        rows.append([printable(str(cell)) for cell in (changes.label(baseline), *cells, *origin)])
    none = f"no baselines in {store.root}; record them with pytest --spyre-baseline-update"
    headers = ("test", "wall", "device", "processes", "commit", "machine and configuration")
    print(tabulate(rows, headers, disable_numparse=True) if rows else none)
    return _finish(problems)


def _diff(args: argparse.Namespace) -> int:
    top, commit = git.resolve(Path.cwd(), args.ref)
    if not (folder := _store(args).root).resolve().is_relative_to(top):
        raise InputError(f"{folder} is outside this repository; run this where they are committed")
    lines = changes.since(folder, top, commit)
    print(*map(printable, lines or [f"no baseline differs from {args.ref}"]), sep="\n")
    return 0


def _prune(args: argparse.Namespace) -> int:
    from ..workers.inquiry import project

    problems: list[str] = []
    with project(args.dir) as found:
        store = Store(found.baseline_dir)
        stored = list(_read_all(store, problems))
        files = {baseline.test.partition("::")[0] for _, baseline in stored}
        there = sorted(file for file in files if (found.root / file).is_file())
        if files and not there and not store.root.is_relative_to(found.root):
            raise InputError(
                f"no test of {store.root} is under {found.root}; run this in their project"
            )
        collected = found.collect(there)
    problems += [f"{file} cannot be collected: {why}" for file, why in collected.errors.items()]
    orphans = [(p, b) for p, b in stored if is_orphan(b.test, found.root, collected.tree)]
    for path, baseline in orphans:
        aliases = (baseline.test, baseline.test.rpartition("::")[2])
        if args.tests and not any(selects(pattern, aliases) for pattern in args.tests):
            continue
        if not (args.tests or is_gone_for_good(baseline.test, found.root, collected.tree)):
            command = shlex.join(["spyre-perf", "baselines", "prune", only(baseline.test)])
            why = "another checkout, option or machine may still collect it"
            print(printable(f"kept {changes.label(baseline)}: {why}; if it is gone, run {command}"))
            continue
        if not args.dry_run:
            store.remove(path)
        done = "would remove" if args.dry_run else "removed"
        print(printable(f"{done} {changes.label(baseline)}: {path}"))
    if not orphans:
        print("no orphaned baselines")
    return _finish(problems)


def _accept(args: argparse.Namespace) -> int:
    from ..importers.results import read_results
    from ..report.text import label

    results = [result for path in args.results for result in read_results(path).results]
    if not results:
        raise InputError("these results hold no measurement; give a run of performance tests")
    store, problems = _store(args), []
    for result in results:
        said = _why_not(result, everything=args.all)
        try:
            if result.candidate and not said:
                change = changes.replacing(store, result.candidate)
                said = f"stored in {store.save(result.candidate)}{_caveat(result.candidate)}"
                said += f"; {change}" if change else ""
        except InputError as error:
            problems.append(str(error))
        else:
            print(printable(f"{label(result)}: {said}"))
    if all(_why_not(result, everything=True) for result in results):
        problems.append("nothing in these results is fit to be a baseline; fix the tests above")
    return _finish(problems)


def _caveat(baseline: Baseline) -> str:
    from ..gate.recording import busy
    from ..rules.thresholds import DEFAULTS

    queued = busy(baseline.processes, DEFAULTS)
    if not queued and (len(baseline.processes) >= 3 or "source" in baseline.environment.settings):
        return ""
    why = queued or "it was measured in under three processes"
    return f"; {why}, so an update on a quiet machine would gate more tightly"


def _why_not(result: Result, *, everything: bool) -> str | None:
    if result.candidate is None or result.verdict in ("error", "over-budget"):
        return f"not stored, since its verdict is {result.verdict} and its timings are unfit"
    # Storing every passing run would let small slowdowns add up unseen.
    if result.verdict in ("ok", "inconclusive") and not everything:
        return f"left as it is: {result.verdict} (--all stores it)"
    return None


def _store(args: argparse.Namespace) -> Store:
    from ..workers.inquiry import project

    if args.dir:
        return Store(args.dir)
    with project() as found:
        return Store(found.baseline_dir)


def _read_all(store: Store, problems: list[str]) -> Iterator[tuple[Path, Baseline]]:
    for path in store.files():
        try:
            yield path, store.read(path)
        except InputError as error:
            problems.append(str(error))


def _finish(problems: list[str]) -> int:
    if problems:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        raise InputError(problems[0] + more)
    return 0
