"""`spyre-perf export`: saved results in another tool's format."""

import argparse
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from ..text.errors import InputError

_FORMATS = (
    *("bencher", "github-action-benchmark", "pytest-benchmark", "pytorch", "csv"),
    *("spyre-xml", "spyre-kernel-xml", "spyre-bench"),
)


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Register the subcommand."""
    summary = "print results saved by --spyre-json in another tool's format"
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.add_argument("results", type=Path, metavar="RESULTS")
    parser.add_argument("--format", required=True, type=str.lower, choices=_FORMATS)
    parser.add_argument(
        "--version-info", metavar="JSON", help="for Spyre's XML: the commit of each component"
    )
    parser.set_defaults(run=run, prints_data=True)


def run(args: argparse.Namespace) -> int:
    """The verdicts are exported too, and do not decide the exit status."""
    from msgspec.structs import replace

    from ..importers.results import read_results
    from ..report.exports import dashboards, pytest_benchmark, spyre

    results, versions = read_results(args.results), _checked(args.version_info)
    if not any(result.metrics for result in results.results):
        raise InputError(f"{args.results} holds no measurement; export a run of performance tests")
    if results.date is None:  # Release 0.1 wrote none.
        saved = datetime.fromtimestamp(args.results.stat().st_mtime, UTC)
        results = replace(results, date=saved.isoformat(timespec="seconds"))
    writers = (
        dashboards.bencher,
        dashboards.github_action_benchmark,
        pytest_benchmark.saved_run,
        dashboards.pytorch,
        dashboards.spreadsheet,
        lambda results: spyre.report_xml(results, versions),
        lambda results: spyre.kernel_xml(results, versions),
        spyre.bench,
    )
    print(writers[_FORMATS.index(args.format)](results))
    if args.format == "spyre-bench" and len(results.results) > 1:
        said = "spyre-bench judges one measurement a command, so these have names of their own"
        print("spyre-perf:", said, file=sys.stderr)
    return 0


def _checked(version_info: str | None) -> str | None:
    try:
        return version_info and json.dumps(json.loads(version_info))
    except ValueError as error:
        example = '{"torch-spyre": {"commit": "abc123"}}'
        raise InputError(f"--version-info is not JSON ({error}); write '{example}'") from None
