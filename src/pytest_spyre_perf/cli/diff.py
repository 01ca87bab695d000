"""`spyre-perf diff`: whether one recorded file is slower than another, and where."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..text.errors import InputError
from ..text.quantities import format_ms, format_value, parse_tolerance, printable
from .trace import as_json, table

if TYPE_CHECKING:
    from ..gate.files import FileComparison

_DEFAULT_TOLERANCE = "10%"
_TOLD = 10
"""Failures that are told in full. The summary has them all."""
_VARIABLE = "PERF_REGRESSION_THRESHOLD"


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Register the subcommand."""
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
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Print the verdict. Files that cannot be compared are bad input, never a pass."""
    from ..gate.files import compare_files

    tolerance = _tolerance(args)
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
    """None where neither file holds results."""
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
    found = text.worst_first(compare_results(old, new, tolerance))
    compared = [result for result in found if result.verdict not in ("not-compared", "error")]
    if not compared:
        why = f" ({text.label(found[0])}: {found[0].reason})" if found else ""
        raise InputError(f"not-compared: the files share no measurement{printable(why)}")
    if args.json:
        top = found[0] if found[0].verdict == "error" else compared[0]
        whole = FileComparison(top.verdict, top.reason, top.metrics, top.causes, top.notes)
        print(as_json(replace(whole, results=tuple(found))))
    else:
        print(*(f"{text.failure(result)}\n" for result in found[:_TOLD] if result.failed), sep="\n")
        print(*text.summary(found), sep="\n")
    return 1 if found[0].failed else 2 if found[0].verdict == "error" else 0


def _tolerance(args: argparse.Namespace) -> float:
    origin, text = "--tolerance", args.tolerance
    if text is None:
        origin, text = _VARIABLE, os.environ.get(_VARIABLE) or _DEFAULT_TOLERANCE
    try:
        return parse_tolerance(text)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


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
            "+" * (cause.change_ms > 0) + format_ms(cause.change_ms),
            "" if cause.share is None else f"{cause.share:.0%}",
            " -> ".join(dict.fromkeys(format_value(n, "count") for n in cause.calls or ())),
        )
        for cause in comparison.causes
    ]
    if rows:
        yield table(("where", "kind", "change", "of added time", "calls"), rows, names=2)
    if comparison.notes:
        yield "\n".join(f"note: {printable(note)}" for note in comparison.notes)
