"""`spyre-perf export` prints saved results in another tool's format."""

import argparse
import json
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from ..text.errors import InputError

_FORMATS = (
    *("bencher", "bencher-v0", "github-action-benchmark", "pytest-benchmark", "pytorch", "csv"),
    *("spyre-xml", "spyre-kernel-xml", "spyre-bench"),
)


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "print results saved by --spyre-json in another tool's format"
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.add_argument("results", type=Path, metavar="RESULTS")
    parser.add_argument("--format", required=True, type=str.lower, choices=_FORMATS)
    parser.add_argument(
        "--version-info", metavar="JSON", help="for Spyre's XML: the commit of each component"
    )
    parser.set_defaults(run=run, prints_data=True)


def run(args: argparse.Namespace) -> int:
    """Print the export. The results' verdicts do not decide the exit status."""
    from msgspec.structs import replace

    from ..importers.results import read_results
    from ..report.exports import dashboards, pytest_benchmark, spyre

    results, versions = read_results(args.results), _checked(args.version_info)
    if not any(result.metrics for result in results.results):
        raise InputError(f"{args.results} holds no measurement; export a run of performance tests")
    if results.date is None:  # Release 0.1 wrote no date.
        saved = datetime.fromtimestamp(args.results.stat().st_mtime, UTC)
        results = replace(results, date=saved.isoformat(timespec="seconds"))
    writers: dict[str, Callable[[], str]] = {
        "bencher": lambda: dashboards.bencher(results),
        "bencher-v0": lambda: dashboards.bencher(results, version=0),
        "github-action-benchmark": lambda: dashboards.github_action_benchmark(results),
        "pytest-benchmark": lambda: pytest_benchmark.saved_run(results),
        "pytorch": lambda: dashboards.pytorch(results),
        "csv": lambda: dashboards.spreadsheet(results),
        "spyre-xml": lambda: spyre.report_xml(results, versions),
        "spyre-kernel-xml": lambda: spyre.kernel_xml(results, versions),
        "spyre-bench": lambda: spyre.bench(results),
    }
    print(writers[args.format]())
    if args.format == "spyre-bench" and len(results.results) > 1:
        said = "spyre-bench judges only one measurement in a file; run one test in each command"
        print("spyre-perf:", said, file=sys.stderr)
    return 0


def _checked(version_info: str | None) -> str | None:
    try:
        return version_info and json.dumps(json.loads(version_info))
    except ValueError as error:
        example = '{"torch-spyre": {"commit": "abc123"}}'
        raise InputError(f"--version-info is not JSON ({error}); write '{example}'") from None
