"""Turning a test's results into its failure, its properties and a parcel for the controller."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pytest
from msgspec.structs import replace

from ..baselines import keys
from ..gate.evidence import Evidence
from ..model import Reading, Result
from ..paths import shown
from ..report import artifacts, text
from .launch import Launch
from .options import in_ci
from .parcel import Parcel

_SUFFIXES = {"ms": "_ms", "s": "_s", "MB": "_mb"}
_WORTH_A_TRACE = ("regressed", "over-budget", "inconclusive")


class GateError(AssertionError):
    """A verdict that fails its test."""

    __module__ = "builtins"  # So that pytest's one-line summary has room for the reason.


@dataclass(frozen=True)
class Finding:
    """A result, with what is needed to explain it."""

    result: Result
    reading: Reading | None = None
    evidence: Evidence | None = None
    base_trace: str | None = None
    excused: bool = False
    """It never fails: the change under review added or reshaped it."""
    acceptable: bool = False
    """--spyre-accept waives it although it is no regression."""


class Delivery:
    """For one test."""

    def __init__(self, launch: Launch, item: pytest.Item, test: str, scratch: Path) -> None:
        self._launch, self._item, self._test, self._scratch = launch, item, test, scratch
        self._settings = launch.settings
        self._parcel: Parcel | None = None
        self._message = ""

    def deliver(self, findings: Sequence[Finding], failure: BaseException | None) -> None:
        """Raise GateError where a verdict fails the test, unless it has its own `failure`."""
        __tracebackhide__ = True
        files: dict[str, bytes] = {}
        results = [self._finish(finding, files) for finding in findings]
        self._parcel = Parcel(results, files)
        properties = self._item.user_properties
        properties[:] = [pair for pair in properties if not str(pair[0]).startswith("spyre_")]
        for result in results:
            properties += _properties(result)
        failed = [result for result in results if result.failed]
        if failed and not failure:
            self._message = "\n\n".join(text.failure(each, self._accept_from()) for each in failed)
            raise GateError(self._message)

    def hand_over(self, report: pytest.TestReport) -> Parcel | None:
        """The parcel, once. pytest-html gets its links here."""
        parcel, self._parcel = self._parcel, None
        if parcel and self._message and report.failed and report.longrepr:
            # The frames above a verdict are pytest's own, and explain nothing.
            traceback: Any = getattr(report.longrepr, "reprtraceback", None)
            entries = getattr(traceback, "reprentries", [])
            for entry in entries[-1:]:
                traceback.extraline = None
                entry.lines = [f"E   {line}".rstrip() for line in self._message.splitlines()]
                entry.reprfileloc = entry.reprfuncargs = entry.reprlocals = None
            del entries[:-1]
        page = self._item.config.getoption("htmlpath", None)
        if parcel and page:
            from pytest_html import extras

            start = self._item.config.invocation_params.dir
            paths = [start / path for result in parcel.results for path in result.artifacts]
            links = [extras.url(artifacts.link(path, start / page), path.name) for path in paths]
            setattr(report, "extras", [*getattr(report, "extras", []), *links])  # noqa: B010
        return parcel

    def _finish(self, finding: Finding, files: dict[str, bytes]) -> Result:
        settings, result = self._settings, finding.result
        waivable = result.verdict in ("regressed", "inconclusive") or finding.acceptable
        accepted = waivable and any(map(self._matches, settings.accept))
        failed = result.verdict in settings.fail_on and not accepted and not finding.excused
        result = replace(
            result,
            test=self._item.nodeid,
            failed=failed,
            accepted=accepted,
            command=self._command(result),
        )
        wanted = settings.traces == "all" or (
            settings.traces == "failed" and (failed or result.verdict in _WORTH_A_TRACE)
        )
        if not wanted or finding.reading is None or finding.evidence is None:
            return result
        return self._attach(result, finding.reading, finding.evidence, finding.base_trace, files)

    def _attach(
        self,
        result: Result,
        reading: Reading,
        evidence: Evidence,
        base_trace: str | None,
        shipped: dict[str, bytes],
    ) -> Result:
        """A worker that may not share the controller's disk sends its files along."""
        launch, rank = self._launch, self._launch.rank
        inner = Path(keys.file(self._test, result.name)).with_suffix("")
        remote = launch.workerinput.get("artifacts")
        folder = (self._scratch if remote else self._settings.artifacts) / inner
        paths, notes = artifacts.save(folder, result, reading, evidence, base_trace, rank)
        if remote:
            shipped |= {str(inner / path.name): path.read_bytes() for path in paths}
            paths = [remote / inner / path.name for path in paths]
        elif rank is not None:
            others = artifacts.traces_of_ranks(folder, launch.world_size)
            paths = list(dict.fromkeys([*others, *paths])) if reading.trace and paths else paths
        names = tuple(shown(path, launch.config.invocation_params.dir) for path in paths)
        return replace(result, artifacts=names, notes=(*result.notes, *notes))

    def _matches(self, pattern: str) -> bool:
        item = self._item
        names = {item.nodeid, self._test, item.name, self._test.partition("::")[0]}
        names |= {name.partition("[")[0] for name in names}
        patterns = (pattern, pattern.replace("[", "[[]"))
        return pattern in names or any(fnmatchcase(name, p) for name in names for p in patterns)

    def _command(self, result: Result) -> str | None:
        config, settings = self._item.config, self._settings
        if result.verdict not in ("regressed", "not-compared", "improved"):
            return None
        if result.verdict == "not-compared" and not result.candidate:
            return None
        if settings.against:
            words = [f"--spyre-against={settings.against}", f"--spyre-accept={self._test}"]
            return shlex.join(["pytest", *words]) if result.verdict == "regressed" else None
        path = shown(self._item.path, config.invocation_params.dir)
        target = f"{'./' * path.startswith(('-', '@'))}{path}::{self._test.partition('::')[2]}"
        return shlex.join(["pytest", target, "--spyre-baseline-update", *self._repeated_options()])

    def _repeated_options(self) -> list[str]:
        """Those on the command line that decide which baseline is meant."""
        given = self._item.config.option
        return [
            f"--spyre-{name.replace('_', '-')}={value}"
            for name in ("baseline_dir", "device", "machine", "match_env")
            for value in getattr(given, f"spyre_{name}") or ()
        ]

    def _accept_from(self) -> str | None:
        if not in_ci() or self._settings.against:
            return None
        path, start = self._settings.json, self._item.config.invocation_params.dir
        command = [
            "spyre-perf",
            "baselines",
            "accept",
            shown(path, start) if path else "results.json",
        ]
        return shlex.join(command) + (
            "" if path else "  # after a run with --spyre-json=results.json"
        )


def _properties(result: Result) -> list[tuple[str, Any]]:
    pairs: list[tuple[str, Any]] = [("verdict", result.verdict), ("reason", result.reason)]
    for name, metric in result.metrics.items():
        pairs.append((name + _SUFFIXES.get(metric.unit, ""), float(f"{metric.value:.6g}")))
    pairs += [("artifact", path) for path in result.artifacts]
    suffix = "" if result.name is None else f"[{result.name}]"
    return [(f"spyre_{key}{suffix}", value) for key, value in pairs]
