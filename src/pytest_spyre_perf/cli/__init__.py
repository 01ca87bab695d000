"""The spyre-perf command. It exits with 1 for a regression, and with 2 if it has no answer."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib.metadata import version

from ..text.errors import InputError
from ..text.quantities import variable_is_on, without_figures
from . import baselines, bisect, changed, diff, doctor, export, history, report, trace


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return the exit status."""
    parser = argparse.ArgumentParser(prog="spyre-perf", description=__doc__)
    parser.add_argument("--version", action="version", version=version("pytest-spyre-perf"))
    parser.set_defaults(prints_data=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (trace, diff, baselines, changed, report, export, history, bisect, doctor):
        command.add_parser(commands)
    words = list(sys.argv[1:] if argv is None else argv)
    end = words.index("--") if words[:1] == ["bisect"] and "--" in words else len(words)
    args = parser.parse_args(words[:end], argparse.Namespace(pytest_args=words[end + 1 :]))
    is_data = args.prints_data or getattr(args, "json", None) is True
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may hold what the locale cannot show.
        sys.stdout.reconfigure(encoding="utf-8" if is_data else None, errors="backslashreplace")
    try:
        status = _run(args, is_data=is_data)
        sys.stdout.flush()
    except InputError as error:
        print("spyre-perf:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except BrokenPipeError:  # The reader has gone, as in `spyre-perf trace FILE | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _run(args: argparse.Namespace, *, is_data: bool) -> int:
    """Run a subcommand. With BENCH_QUIET, only data that was asked for keeps its figures."""
    if is_data or not variable_is_on("BENCH_QUIET"):
        return int(args.run(args))
    said = io.StringIO()
    try:
        with redirect_stdout(said):
            return int(args.run(args))
    finally:
        print(without_figures(said.getvalue()), end="")
