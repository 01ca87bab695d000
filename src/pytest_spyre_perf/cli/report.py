"""`spyre-perf report`: saved results, merged and rendered with the verdicts of their runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..text.quantities import printable, variable_is_on

if TYPE_CHECKING:
    from ..model import Result, Results


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Register the subcommand."""
    summary = "merge and render results saved by --spyre-json"
    parser = commands.add_parser("report", help=summary, description=summary)
    parser.add_argument("results", type=Path, nargs="+", metavar="RESULTS")
    parser.add_argument("--json", type=Path, metavar="PATH", help="write the merged results")
    parser.add_argument(
        "--markdown", type=Path, metavar="PATH", help="write a pull-request comment"
    )
    parser.add_argument("--html", type=Path, metavar="PATH", help="write a self-contained page")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every metric and note")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Nothing is judged again: a result fails here exactly if it failed in its run."""
    from ..importers.results import read_results
    from ..report import markdown, output, sweeps, text
    from ..report.quiet import public

    start = Path.cwd()
    shards = [(path, read_results(path)) for path in args.results]
    merged = _merge(shards, start)
    if args.json:
        _refuse_to_replace_a_shard(args.json, shards)
    # Reports come first, so that a closed pipe cannot cost them.
    targets = output.Targets(args.json, args.markdown, args.html)
    quiet = variable_is_on("BENCH_QUIET")
    problems = output.write_reports(merged, targets, start, quiet=quiet)
    merged = public(merged, quiet=quiet)
    ordered = text.worst_first(merged.results)
    titles, notes = markdown.titles(ordered), list(merged.notes)
    repeats = set() if args.verbose else sweeps.repeats(ordered)
    if repeats:
        notes.append(f"failures with the same cause as one above: {len(repeats)}; -v prints them")
    for title, result in zip(titles, ordered, strict=True):
        if result.failed and id(result) not in repeats:
            print(f"___ {printable(title)} ___\n{text.failure(result, verbose=args.verbose)}\n")
    print(*text.summary(ordered, notes, titles, verbose=args.verbose), sep="\n")
    for problem in problems:
        print("spyre-perf:", printable(problem), file=sys.stderr)
    return 2 if problems else int(merged.exit_code not in (0, markdown.NO_TESTS))


def _refuse_to_replace_a_shard(target: Path, shards: Sequence[tuple[Path, "Results"]]) -> None:
    """In `report --json shard*.json`, the shell makes the first shard the output."""
    from ..importers.results import read_results
    from ..system.output import holds_results, slip

    if not os.access(target, os.R_OK) or not holds_results(target):
        return
    if any(target.samefile(path) for path, _ in shards):
        return  # All that it holds is among the merged results.
    if not read_results(target).merged or any(shard.merged for _, shard in shards):
        raise slip(target, "saved results")


def _merge(shards: Sequence[tuple[Path, "Results"]], start: Path) -> "Results":
    from msgspec.json import encode
    from msgspec.structs import replace

    from ..model import Results
    from ..report.markdown import NO_TESTS
    from ..system.files import FORMAT

    results: dict[bytes, Result] = {}
    notes: dict[bytes | str, str] = {}
    codes = []
    several = len({shard.commit for _, shard in shards} - {None}) > 1
    for path, shard in shards:
        for result in shard.results:
            if several and not result.commit:
                result = replace(result, commit=shard.commit, date=shard.date)
            # By content, so a copy counts once and one test on two devices counts twice.
            artifacts = tuple(_locate(artifact, path, start) for artifact in result.artifacts)
            key = encode(replace(result, artifacts=()))
            results.setdefault(key, replace(result, artifacts=artifacts))
        notes |= {note: note for note in shard.notes}
        failed = any(result.failed for result in shard.results)
        if shard.exit_code not in (0, NO_TESTS):
            codes.append(shard.exit_code)
            if shard.exit_code != 1 or not failed:
                note = f"{path}: pytest exited with status {shard.exit_code}; see that run's log"
                notes.setdefault(os.fsencode(path.resolve()), note)
        elif failed:
            codes.append(1)
    against = ", ".join(dict.fromkeys(shard.against for _, shard in shards if shard.against))
    return Results(
        FORMAT,
        tuple(results.values()),
        max(codes, default=0),
        tuple(dict.fromkeys(notes.values())),
        against or None,
        None if several else next((shard.commit for _, shard in shards if shard.commit), None),
        None if several else max((shard.date or "" for _, shard in shards), default="") or None,
        any(shard.dirty for _, shard in shards),
        tuple(dict.fromkeys(line for _, shard in shards for line in shard.baseline_changes)),
        merged=True,
    )


def _locate(artifact: str, results_file: Path, start: Path) -> str:
    """Return an artifact's path from `start`. It was saved relative to wherever pytest ran."""
    from ..system.paths import shown

    beside = Path(os.path.abspath(results_file)).parent
    # A downloaded shard keeps its layout, in which the results may lie in a subfolder.
    between = [folder for folder in beside.parents if folder.is_relative_to(start)]
    for folder in (beside, *between, start):
        if os.path.exists(folder / artifact):
            return shown(folder / artifact, start)
    return artifact
