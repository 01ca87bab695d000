"""This module reads the options. The command line wins, then the environment, then the ini file."""

import os
import re
import shutil
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from ..rules.verdicts import VERDICTS
from ..session.settings import Settings
from ..system.paths import repository_root
from ..text.errors import InputError
from ..text.quantities import (
    FALSE,
    parse_count,
    parse_limit,
    parse_peaks,
    parse_tolerance,
    variable_is_on,
)
from .pytest_private import ini_value

_THRESHOLD = "PERF_REGRESSION_THRESHOLD"


def _switch(text: str) -> bool:
    if text.lower() not in (*FALSE, "1", "true", "yes", "on"):
        raise InputError(f"{text!r} is neither true nor false")
    return text.lower() not in FALSE


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise InputError(f"{text!r} is not known; choose from {', '.join(choices)}")
        return text.lower()

    return parse


def _seconds(text: str) -> float:
    return 0.0 if re.fullmatch(r"0+(\.0*)?", text) else parse_limit(text)


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"""[^\s,"']+""", text))


def _verdicts(text: str) -> tuple[str, ...]:
    words = tuple(map(_one_of(*VERDICTS, "none"), _words(text)))
    if not words or ("none" in words and len(words) > 1):
        raise InputError(f"{text!r} is not a list of verdicts; name some, or none alone")
    return words


def _patterns(text: str) -> tuple[str, ...]:
    """Split patterns at lines and commas, but not at the commas among a test's parameters."""
    parts = re.split(r"\n|,(?![^\[\n]*\])", text)
    return tuple(filter(None, (part.strip().strip("\"'") for part in parts)))


def _store(text: str) -> str | Path:
    return text if text.lower().startswith("git:") else Path(text)


def _program(text: str) -> str:
    if not (found := shutil.which(os.path.expanduser(text))):
        raise InputError(f"{text!r} is not a program; name the environment's bin/python")
    return os.path.abspath(found)


_OPTIONS: dict[str, tuple[str | None, Callable[[str], Any], str]] = {
    "baseline_update": (None, _switch, "record baselines; no other run writes one"),
    "baseline_dir": ("DIR", Path, "default: baselines/ beside the config file"),
    "tolerance": ("X", parse_tolerance, f"allowed slowdown, as 0.05 or 5%; also {_THRESHOLD}"),
    "device": (
        "NAME",
        _one_of("auto", "spyre", "cuda", "xpu", "cpu", "meta"),
        "auto, spyre, cuda, xpu, cpu or meta",
    ),
    "machine": ("LABEL", str, "name the baseline set, and allow its hardware to differ"),
    "match_env": ("NAMES", _words, "more variables that must match to compare"),
    "runs": ("N", lambda text: parse_count(text, 1), "fresh processes; an update takes 3"),
    "against": ("REF", str, "compare with a git revision, measured now"),
    "base_setup": ("CMD", str, "shell command that builds the base, or a baseline's code"),
    "base_python": ("PATH", _program, "interpreter for the base revision"),
    "accept": ("GLOB", _patterns, "report these tests' regressions without failing; repeatable"),
    "max_time": ("S", parse_limit, "cap on sampling, for each measurement"),
    "confirm_time": ("S", _seconds, "cap on settling open verdicts, for the whole run"),
    "run_timeout": ("S", parse_limit, "cap on one test in an extra process; default 900"),
    "keep_compiled": (None, _switch, "do not reset Dynamo between tests"),
    "with_stack": (None, _switch, "record Python stacks in the attached trace"),
    "work_only": (None, _switch, "record and gate counts and their price, with no stopwatch"),
    "compile_only": (None, _switch, "gate what the compiler produced, and run no kernel"),
    "peaks": ("RATES", parse_peaks, "the device's limits for a roofline: 300 TFLOP/s, 200 GB/s"),
    "fail_on": ("LIST", _verdicts, "verdicts that fail a test, or none"),
    "only": (None, _switch, "run only performance tests"),
    "disable": (None, _switch, "call each workload once, unmeasured"),
    "artifacts": ("DIR", Path, "where traces go; default spyre-artifacts/"),
    "traces": ("WHICH", _one_of("failed", "all", "none"), "keep failed (default), all or none"),
    "json": ("PATH", Path, "write the results as JSON"),
    "markdown": ("PATH", Path, "write a pull-request comment"),
    "html": ("PATH", Path, "write a self-contained page"),
    "history": ("STORE", _store, "add this run to a folder or git:BRANCH, and show trends"),
    "trend": ("STORE", _store, "show trends from a store, without adding to it"),
    "benchmark": (None, _switch, "serve pytest-benchmark's fixture and marker"),
    "telemetry": (None, _switch, "run aiu-smi beside the traced pass"),
    "core_mhz": ("MHZ", parse_limit, "the card's core clock, for PT-array utilisation"),
    "quiet": (None, _switch, "for public logs: verdicts and no measurement; also BENCH_QUIET=1"),
}


def register(parser: pytest.Parser) -> None:
    """Add the options. None has a default here, or the ini file would never apply."""
    group = parser.getgroup("spyre-perf", "performance gate (pytest-spyre-perf)")
    for name, (metavar, _, text) in _OPTIONS.items():
        kind: dict[str, Any] = {"metavar": metavar} if metavar else {"const": "true"}
        action = "append" if metavar else "append_const"
        group.addoption(_flag(name), action=action, help=text.replace("%", "%%"), **kind)
        parser.addini(f"spyre_{name}", f"default for {_flag(name)}", default=None)


def read(config: pytest.Config, given: Namespace) -> Settings:
    """Return the settings, or raise UsageError. `given` may be from before any conftest loads."""
    values: dict[str, Any] = {}
    for name, (_, parse, _) in _OPTIONS.items():
        # Every source is checked, so that a fault does not wait for the day that it applies.
        for source, text, folder in _sources(config, given, name):
            try:
                value = parse(text.strip()) if text.strip() or parse is _verdicts else None
            except InputError as error:
                raise pytest.UsageError(f"{source}: {error}") from None
            if value is None and source == "--spyre-against":
                raise pytest.UsageError("--spyre-against is empty; is a variable unset?")
            if isinstance(value, Path):
                value = Path(os.path.abspath(folder / value.expanduser()))
            if value is not None:
                values.setdefault(name, value)
    root = _root(config, given, values.get("baseline_dir"))
    start = config.invocation_params.dir
    values.setdefault("baseline_dir", root / "baselines")
    values.setdefault("artifacts", start / "spyre-artifacts")
    values["in_ci"] = variable_is_on("CI")
    values["quiet"] = values.get("quiet") or variable_is_on("BENCH_QUIET")
    # Other tests could not pass where nothing is computed.
    values["only"] = values.get("only") or values.get("compile_only", False)
    settings = Settings(root, **values)
    _check(settings, given)
    return settings


def _flag(name: str) -> str:
    return "--spyre-" + name.replace("_", "-")


def _sources(config: pytest.Config, given: Namespace, name: str) -> Iterator[tuple[str, str, Path]]:
    """Yield each place that sets `name`, with its text and the folder that a path there starts
    from."""
    start = config.invocation_params.dir
    if texts := getattr(given, f"spyre_{name}", None):
        yield _flag(name), "\n".join(texts) if name in ("accept", "match_env") else texts[-1], start
    if name == "tolerance":
        yield _THRESHOLD, os.environ.get(_THRESHOLD, ""), start
    if (value := ini_value(config, f"spyre_{name}")) is not None:
        text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
        if not (config.inipath and config.inipath.suffix == ".toml"):
            text = "\n".join(_as_meant(line, name) for line in text.splitlines())
        yield f"the ini key spyre_{name}", text, config.inipath.parent if config.inipath else start


def _as_meant(line: str, name: str) -> str:
    """An ini file keeps a line's quotes and comment in its value. A shell command has its own."""
    if quoted := re.fullmatch(r"""\s*(["'])((?:(?!\1).)*)\1\s*(?:[#;].*)?""", line):
        return quoted[2]
    return line if name == "base_setup" else re.sub(r"\s[#;][^\]]*$", "", line)


def _root(config: pytest.Config, given: Namespace, baseline_dir: Path | None) -> Path:
    if config.inipath:
        return config.inipath.parent
    here = config.invocation_params.dir
    named = [here / arg.partition("::")[0] for arg in getattr(given, "file_or_dir", None) or ()]
    start = Path(os.path.abspath(next(filter(os.path.exists, named), here)))
    if repository := repository_root(start):
        return repository
    for folder in (start, *start.parents):
        if any(folder.glob("baselines/*-" + "[0-9a-f]" * 10)) and not baseline_dir:
            return folder
        if baseline_dir and folder == baseline_dir.parent and here.is_relative_to(folder):
            return folder
    return here if start.is_relative_to(here) else config.rootpath


def _check(settings: Settings, given: Namespace) -> None:
    pairs = (("baseline_update", "against"), ("baseline_update", "disable"))
    for one, other in pairs:
        if getattr(settings, one) and getattr(settings, other):
            raise pytest.UsageError(f"{_flag(one)} and {_flag(other)} exclude each other; drop one")
    if settings.compile_only and settings.device == "meta":
        raise pytest.UsageError(
            "the compiler generates nothing for the meta device; with --spyre-compile-only name "
            "the device to compile for, such as --spyre-device=cpu, whose weights stay unfilled"
        )
    if getattr(given, "spyre_base_python", None) and not settings.against:
        raise pytest.UsageError("--spyre-base-python applies to a base; add --spyre-against=REF")
    if os.path.isfile(settings.baseline_dir):
        raise pytest.UsageError(f"{settings.baseline_dir} is a file; baselines need a folder")
