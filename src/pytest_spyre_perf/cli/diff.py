"""`spyre-perf diff` says whether one recorded file is slower than another, and where."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..text.errors import InputError
from ..text.quantities import format_ms, format_value, printable
from .history import tolerance_of
from .trace import as_json, table

if TYPE_CHECKING:
    from ..gate.files import FileComparison
    from ..model import Results

_DEFAULT_TOLERANCE = "10%"
_TOLD = 10
"""This many failures are explained in full. The summary lists them all."""
_VARIABLE = "PERF_REGRESSION_THRESHOLD"


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "compare two traces, Tracy reports or files of results, ours or another tool's"
    parser = commands.add_parser("diff", help=summary, description=summary)
    parser.add_argument("old", type=Path, metavar="OLD")
    parser.add_argument("new", type=Path, metavar="NEW")
    parser.add_argument(
        "--tolerance",
        metavar="X",
        help=f"allowed slowdown, as 0.02 or 2%% (default: ${_VARIABLE} or {_DEFAULT_TOLERANCE}%)",
    )
    parser.add_argument(
        "--between",
        nargs="+",
        metavar="NAME",
        help="what counts as a call: one span or zone, or a pair of signposts",
    )
    anyway = "compare results from different machines, Pythons or loads"
    parser.add_argument("--compare-anyway", action="store_true", help=anyway)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Print the verdict. Files that cannot be compared are bad input, never a pass."""
    from ..gate.files import compare_files

    if args.tolerance is None:
        tolerance = tolerance_of(os.environ.get(_VARIABLE) or _DEFAULT_TOLERANCE, _VARIABLE)
    else:
        tolerance = tolerance_of(args.tolerance)
    if (status := _between_results(args, tolerance)) is not None:
        return status
    comparison = compare_files(args.old, args.new, tolerance, _window(args.between))
    if args.json:
        print(as_json(comparison))
    if comparison.verdict == "not-compared":
        raise InputError(f"not-compared: {printable(comparison.reason)}")
    if not args.json:
        print("\n\n".join(_sections(comparison)))
    return int(comparison.verdict in ("regressed", "suspect"))


def _between_results(args: argparse.Namespace, tolerance: float) -> int | None:
    """Compare two files of results, and return the exit status. Return None for other files."""
    from msgspec.structs import replace

    from ..gate.files import FileComparison
    from ..gate.results import compare_results
    from ..importers.results import as_results
    from ..inputs.source import read_content
    from ..report import text

    old, new = (as_results(read_content(path), path) for path in (args.old, args.new))
    if not old and not new:
        return None
    if not old or not new or args.between:
        results, other = (args.old, args.new) if old else (args.new, args.old)
        why = "--between is for traces" if old and new else f"{other} does not"
        raise InputError(f"{results} holds results, and {why}; compare two files of one kind")
    if not args.compare_anyway:
        _refuse_other_machine(old, new)
    # A run that lost requests does not show its true load, so its name may differ.
    if len(old.results) == len(new.results) == 1 and (
        args.compare_anyway or new.results[0].verdict == "error"
    ):
        old = replace(old, results=(replace(old.results[0], test=new.results[0].test),))
    found = text.worst_first(compare_results(old, new, tolerance))
    compared = [result for result in found if result.verdict not in ("not-compared", "error")]
    errors = [result for result in found if result.verdict == "error"]
    if not (compared or errors):
        if shared := next((result for result in found if result.metrics), None):
            raise InputError(printable(f"not-compared: {text.label(shared)}: {shared.reason}"))
        raise InputError(f"not-compared: the files share no measurement{_why_apart(old, new)}")
    failures = [result for result in found if result.failed]
    if args.json:
        top = (errors or compared)[0]
        whole = FileComparison(top.verdict, top.reason, top.metrics, top.causes, top.notes)
        print(as_json(replace(whole, results=tuple(found))))
    elif compared:
        for result in failures[:_TOLD]:
            print(text.failure(result), end="\n\n")
        print(*text.summary(found), sep="\n")
    if not compared:
        raise InputError(printable(f"nothing was compared, after an error {errors[0].reason}"))
    return 1 if failures else 2 if errors else 0


def _refuse_other_machine(old: "Results", new: "Results") -> None:
    """Raise unless some machine of one file could be a machine of the other."""
    from ..baselines.keys import machine_of

    before, after = (
        {tuple(machine_of(r.environment).items()) for r in side.results if r.environment}
        for side in (old, new)
    )
    differences = [
        [f"{name} is {now[name]}, was {was}" for name, was in one if now.get(name, was) != was]
        for one in sorted(before)
        for now in map(dict, sorted(after))
    ]
    if differences and all(differences):
        raise InputError(
            f"not-compared: the files come from different machines ({'; '.join(differences[0])}); "
            "measure both on one machine, or add --compare-anyway"
        )


def _why_apart(old: "Results", new: "Results") -> str:
    if failed := [result for result in old.results if result.verdict == "error"]:
        return printable(f", since {failed[0].test} failed in the old file: {failed[0].reason}")
    firsts = [
        " on ".join(filter(None, (r.test, r.device))) for s in (old, new) for r in s.results[:1]
    ]
    return printable(
        f" (they begin with {' and with '.join(firsts) or 'nothing'}); give two runs of the same "
        "benchmarks, or add --compare-anyway if each file has only one"
    )


def _window(names: list[str] | None) -> str | tuple[str, str] | None:
    if names is None:
        return None
    if len(names) > 2:
        raise InputError(f"--between got {len(names)} names; give one span, or two signposts")
    return names[0] if len(names) == 1 else (names[0], names[1])


def _sections(comparison: "FileComparison") -> Iterator[str]:
    yield f"{comparison.verdict}: {comparison.reason}"
    rows = [
        (
            cause.name,
            cause.kind,
            ("+" if cause.change_ms > 0 else "") + format_ms(cause.change_ms),
            "" if cause.share is None else f"{cause.share:.0%}",
            " -> ".join(dict.fromkeys(format_value(n, "count") for n in cause.calls or ())),
        )
        for cause in comparison.causes
    ]
    if rows:
        yield table(("where", "kind", "change", "of added time", "calls"), rows, names=2)
    if comparison.notes:
        yield "\n".join(f"note: {printable(note)}" for note in comparison.notes)
