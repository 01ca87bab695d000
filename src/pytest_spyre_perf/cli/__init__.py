"""The spyre-perf command. Exit 0 is fine, 1 a regression, 2 bad input."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from ..errors import InputError
from . import baselines, diff, doctor, report, trace


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return the exit status."""
    parser = argparse.ArgumentParser(prog="spyre-perf", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (trace, diff, baselines, report, doctor):
        command.add_parser(commands)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may hold what the locale cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except InputError as error:
        print("spyre-perf:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except BrokenPipeError:  # `spyre-perf trace FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
