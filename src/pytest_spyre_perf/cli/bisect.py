"""`spyre-perf bisect` finds the commits that made the tests slower."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..system.paths import lack_of_space
from ..text.errors import InputError
from ..text.labels import labelled
from ..text.quantities import printable, variable_is_on
from .history import add_tolerance, tolerance_of
from .trace import as_json

if TYPE_CHECKING:
    from ..history.bisect.culprits import Bisected

_INTERRUPTED = 130
_LISTED = 10


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "find the commits between GOOD and BAD that made the tests slower"
    parser = commands.add_parser(
        "bisect", help=summary, description=summary, epilog="What follows -- is given to pytest."
    )
    parser.add_argument("good", metavar="GOOD")
    parser.add_argument("bad", metavar="BAD")
    parser.add_argument("--setup", metavar="CMD", help="shell command that builds each commit")
    add_tolerance(parser)
    parser.add_argument("--json", type=Path, metavar="PATH", help="write the culprits as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Return 1 for a culprit, and 0 only where every test was shown to be no slower."""
    from ..history.bisect.culprits import bisect
    from ..session.progress import Progress
    from ..system.output import write_output

    progress = Progress()
    if not variable_is_on("BENCH_QUIET"):
        progress.open()
    try:
        revisions = args.good, args.bad
        found = bisect(
            revisions, args.pytest_args, args.setup, tolerance_of(args.tolerance), progress
        )
        print(*_sections(found), sep="\n\n")
        if args.json:
            write_output(args.json, as_json(_as_data(found)).encode())
    except KeyboardInterrupt:
        print("spyre-perf: interrupted; the same command goes on from here", file=sys.stderr)
        return _INTERRUPTED
    except OSError as error:
        full = lack_of_space(Path(error.filename or ".").parent)
        raise InputError(
            full or f"a file could not be written ({error}); check its rights"
        ) from None
    finally:
        progress.close()
    if found.undecided and not found.culprits:
        raise InputError(
            "the bisect is undecided for the tests above; for noise, add --spyre-runs=16 after --, "
            "and leave out a test that cannot run with --deselect=TEST"
        )
    return int(bool(found.culprits))


def _as_data(found: "Bisected") -> dict[str, object]:
    from ..history.bisect.search import deciding

    culprits = [
        {
            "test": each.result.test,
            "name": each.result.name,
            "metric": name,
            **({"source": metric.source} if metric.source else {}),
            "commits": list(each.commits),
            "change": metric.change,
            "interval": metric.interval,
            "causes": each.result.causes,
        }
        for each in found.culprits
        for name, metric in [deciding(each.result)]
    ]
    return {"culprits": culprits, "skipped": list(found.skipped), "undecided": found.undecided}


def _sections(found: "Bisected") -> Iterator[str]:
    from ..history.ancestry import short, subjects
    from ..report import text

    for each in found.culprits:
        said, count = subjects(Path.cwd(), each.commits), len(each.commits)
        lines = [printable(f"{short(c)} {said.get(c, '')}") for c in each.commits[:_LISTED]]
        several = f"among these {count} commits, which cannot be told apart:"
        title = "culprit:" if count == 1 else several
        yield "\n  ".join([title, *lines]) + f"\n\n{text.failure(each.result)}"
    for one in found.undecided:
        yield printable(f"cannot tell for {labelled(one.test, one.name)}: {one.reason}")
    if found.skipped:
        yield "\n".join(printable(f"skipped {short(c)}: {why}") for c, why in found.skipped.items())
    if not (found.culprits or found.undecided):
        yield "no culprit: no test is slower by more than the tolerance"
