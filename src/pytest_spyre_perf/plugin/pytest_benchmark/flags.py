"""This module honours each of pytest-benchmark's flags, or refuses it and names a stand-in."""

import argparse
from dataclasses import replace
from typing import NoReturn

import pytest

from ...text.quantities import FALSE, parse_count, parse_limit
from ..startup import Startup

_PREFIX = "--benchmark-"
_INSTEAD = {
    ("save", "autosave", "save-data"): "use --spyre-baseline-update, and commit baselines/",
    ("storage", "netrc"): "use --spyre-baseline-dir or --spyre-history",
    ("compare",): "a plain run compares with the baselines, and --spyre-against with a revision",
    ("compare-fail",): "use --spyre-tolerance",
    ("histogram",): "use --spyre-html",
    ("columns", "sort", "group-by", "name", "time-unit"): "use --spyre-html or --spyre-markdown",
    ("quiet",): "use --spyre-quiet",
    ("verbose",): "--spyre-json has every detail",
    ("cprofile", "cprofile-loops", "cprofile-top", "cprofile-dump"): (
        "use --spyre-traces=all with --spyre-with-stack"
    ),
    ("timer",): "wall, CPU and device time are all measured, and @perf_budget chooses among them",
    ("min-time", "calibration-precision"): "short calls are batched; use --spyre-max-time",
    ("precision", "confidence"): "use --spyre-tolerance and --spyre-runs",
    ("warmup", "warmup-iterations"): (
        "warm-up lasts until the timings settle, or for spyre_profile.measure(warmup=) calls"
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise pytest.UsageError(message)


def take(startup: Startup, args: list[str]) -> argparse.Namespace:
    """Take pytest-benchmark's flags out of `args`, so that it need not be installed."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    for switch in ("skip", "only", "disable", "enable", "disable-gc"):
        parser.add_argument(_PREFIX + switch, dest=switch.replace("-", "_"), action="store_true")
    parser.add_argument(_PREFIX + "max-time", dest="max_time", type=parse_limit)
    parser.add_argument(_PREFIX + "min-rounds", dest="min_rounds", type=parse_count)
    parser.add_argument(_PREFIX + "json", dest="json")
    parser.add_argument(_PREFIX + "warmup", dest="warmup", nargs="?", default="on", const="on")
    flags, args[:] = parser.parse_known_args(args)
    refused = [arg.partition("=")[0] for arg in args if arg.startswith(_PREFIX)]
    if flags.warmup.lower() in FALSE:
        refused.append(_PREFIX + "warmup")
    elif flags.warmup.lower() not in ("on", "auto", "true", "yes", "1"):
        raise pytest.UsageError(
            f"--benchmark-warmup took {flags.warmup!r} for its value; write --benchmark-warmup=on"
        )
    if refused:
        lines = [
            f"{flag} does not apply with --spyre-benchmark: {_instead(flag)}" for flag in refused
        ]
        raise pytest.UsageError("\n".join([*lines, "If it is in addopts, -o addopts= drops it."]))
    flags.disable = flags.disable and not flags.enable
    if (flags.disable or (flags.skip and not flags.only)) and startup.settings.baseline_update:
        raise pytest.UsageError(
            "--spyre-baseline-update has nothing to record while benchmarks are disabled or "
            "skipped; add --benchmark-enable or --benchmark-only"
        )
    if flags.json:
        path = startup.config.invocation_params.dir / flags.json
        startup.settings = replace(startup.settings, benchmark_json=path)
    return flags


def _instead(flag: str) -> str:
    known = (text for names, text in _INSTEAD.items() if flag.removeprefix(_PREFIX) in names)
    return next(known, "it is not known; check its spelling")
