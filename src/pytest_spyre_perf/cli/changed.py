"""`spyre-perf changed` lists the tests that are worth timing, after a run that timed nothing."""

import argparse
import sys
from pathlib import Path

from ..text.errors import InputError


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "list the tests whose plan or work changed or was not compared, for pytest @FILE"
    parser = commands.add_parser("changed", help=summary, description=summary)
    parser.add_argument("results", type=Path, nargs="+", metavar="RESULTS")
    parser.set_defaults(run=run, prints_data=True)


def run(args: argparse.Namespace) -> int:
    """Print one id a line. A run that broke off is refused, since its list would lack tests."""
    from ..importers.results import read_results
    from ..report.markdown import NO_TESTS

    tests: dict[str, None] = {}
    for path in args.results:
        saved = read_results(path)
        if saved.exit_code not in (0, 1, NO_TESTS):
            raise InputError(
                f"{path} is from a run that broke off with status {saved.exit_code}, so tests are "
                "missing from it; see that run's log, and run it again"
            )
        for result in saved.results:
            if not result.same_work or result.verdict in ("error", "not-compared"):
                tests[result.test] = None
    for test in tests:
        print(test)
    if not tests:
        said = "nothing changed; skip the timed run, since an empty @FILE selects every test"
        print("spyre-perf:", said, file=sys.stderr)
    return 0
