"""`spyre-perf trace` shows where the time in one recorded file went."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..text.quantities import format_ms, format_number, plural, printable

if TYPE_CHECKING:
    from ..traces.overview import Overview, Total

_ROWS = 10
_NAME_WIDTH = 70


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Register the subcommand."""
    summary = "show where the time in a Kineto trace or Tracy report went"
    parser = commands.add_parser("trace", help=summary, description=summary)
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="the trace or report, which may be gzipped"
    )
    parser.add_argument("--json", action="store_true", help="print every row, as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Print the file's totals."""
    from ..traces.overview import read_overview

    overview = read_overview(args.file)
    print(as_json(overview) if args.json else "\n\n".join(_sections(overview)))
    return 0


def as_json(record: object) -> str:
    """Return a record as indented JSON."""
    import msgspec

    return json.dumps(msgspec.to_builtins(record), indent=2)


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> str:
    """Lay out a table whose first `names` columns are text from the file, and the rest figures."""
    from tabulate import tabulate

    cells = [[*map(_short, row[:names]), *row[names:]] for row in rows]
    alignment = ["left"] * names + ["right"] * (len(headers) - names)
    return tabulate(cells, headers, colalign=alignment, disable_numparse=True)


def _short(name: str) -> str:
    name = printable(name.removeprefix("void ").replace("(anonymous namespace)::", ""))
    return name if len(name) <= _NAME_WIDTH else name[: _NAME_WIDTH - 3] + "..."


def _sections(overview: "Overview") -> Iterator[str]:
    yield "\n".join(f"{label:<10} {printable(text)}" for label, text in _facts(overview))
    for kind, totals in (
        ("kernel", overview.kernels),
        ("op", overview.ops),
        ("span", overview.spans),
        ("transfer", overview.transfers),
    ):
        if totals:
            yield _totals(kind, totals)
    if overview.gaps:
        rows = [(gap.after, gap.before, format_ms(gap.duration_ms)) for gap in overview.gaps]
        yield table(("gap after", "before", "idle"), rows, names=2)
    if overview.warnings:
        yield "\n".join(f"warning: {printable(warning)}" for warning in overview.warnings)


def _facts(overview: "Overview") -> Iterator[tuple[str, str]]:
    yield "device", overview.device + (f" ({overview.hardware})" if overview.hardware else "")
    if overview.kernel_ms is not None:
        yield (
            "kernels",
            f"{format_ms(overview.kernel_ms)} in {plural(overview.kernel_count, 'run')}",
        )
    for label, ms in (
        ("transfers", overview.transfer_ms or None),
        ("busy", overview.busy_ms),
        ("idle", overview.idle_ms),
    ):
        if ms is not None:
            yield label, format_ms(ms)
    if overview.memory_peak_mb is not None:
        yield "memory", f"{format_number(overview.memory_peak_mb)} MiB at its peak"
    if overview.calls:
        each = overview.device_ms_per_call
        of_kernels = f", with {format_ms(each)} of kernels each" if each else ""
        yield "calls", f"{overview.calls}{of_kernels}"


def _totals(kind: str, totals: Sequence["Total"]) -> str:
    top = totals[:_ROWS]
    columns: dict[str, list[float | None]] = {
        "self": [total.self_ms for total in top],
        "total": [total.total_ms for total in top],
        "device": [total.device_ms for total in top],
    }
    columns = {name: values for name, values in columns.items() if set(values) != {None}}
    rows = [
        [total.name, str(total.calls), *("" if ms is None else format_ms(ms) for ms in times)]
        for total, *times in zip(top, *columns.values(), strict=True)
    ]
    title = kind if len(totals) == len(top) else f"{kind} (top {len(top)} of {len(totals)})"
    return table((title, "calls", *columns), rows)
