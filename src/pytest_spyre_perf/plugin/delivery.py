"""Turning a test's results into its failure, its properties and a payload for the controller."""

import dataclasses
import shlex
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from ..baselines import keys
from ..gate.evidence import Evidence
from ..model import SLOW, Reading, Result
from ..report import artifacts, text
from ..report.quiet import redacted
from ..session import policy
from ..session.measurements import Finding, Measurements
from ..system.paths import shown
from ..text.errors import InputError
from ..text.patterns import only
from ..workers.protocol import Outcome
from . import marker
from .attributes import PAYLOAD
from .options import in_ci
from .parameters import parameters
from .payload import Payload, set_properties
from .pytest_private import show_only_message
from .startup import Startup

DESCRIBE = pytest.StashKey[Callable[[Result], Result]]()
"""On a test: adds what its `benchmark` fixture was told."""


class GateError(AssertionError):
    """A verdict that fails its test."""

    __module__ = "builtins"  # So that pytest's one-line summary has room for the reason.


class Delivery:
    """For one test."""

    def __init__(self, startup: Startup, item: pytest.Item, measurements: Measurements) -> None:
        self._startup, self._item, self.measurements = startup, item, measurements
        self._settings, self._test = startup.settings, measurements.test
        self._payload: Payload | None = None
        self._message = ""

    def refuse_after_crash(self, *, in_setup: bool) -> None:
        """End the test before it can crash this process as it did an earlier one."""
        __tracebackhide__ = True
        if crash := self.measurements.crash(in_setup=in_setup):
            self._deliver([crash], None)
            pytest.skip(crash.result.reason)

    def conclude(self, failure: BaseException | None) -> None:
        """After the test's own assertions, which raised `failure`. Raises GateError."""
        __tracebackhide__ = True
        measurements = self.measurements
        if measurements.concluded:
            return
        why = _why(failure) if failure else None
        findings = measurements.conclude(why, marker.own_budgets(self._item))
        if self._startup.is_extra:
            return
        broke = failure and not isinstance(failure, pytest.skip.Exception)
        if broke and measurements.names and not findings and not self._settings.disable:
            said = failure if isinstance(failure, InputError) else why
            findings = [measurements.error(measurements.names[-1], f"nothing was measured: {said}")]
        self._deliver(findings, failure)

    def annotate(self, report: pytest.TestReport) -> None:
        """Put what was found on the report, once."""
        found = self._for_parent(report) if self._startup.is_extra else self._for_controller(report)
        if found:
            setattr(report, PAYLOAD, msgspec.json.encode(found).decode())

    def _deliver(self, findings: Sequence[Finding], failure: BaseException | None) -> None:
        __tracebackhide__ = True
        files: dict[str, bytes] = {}
        results = [self._finish(finding, files) for finding in findings]
        self._payload = Payload(results, files)
        results = list(map(redacted, results)) if self._settings.quiet else results
        set_properties(self._item.user_properties, results)
        failed = [result for result in results if result.failed]
        if failed and not failure:
            self._message = "\n\n".join(text.failure(each, self._accept_from()) for each in failed)
            raise GateError(self._message)

    def _for_parent(self, report: pytest.TestReport) -> Outcome | None:
        if not self.measurements.concluded or report.when == "teardown":
            return None
        measured, parent = self.measurements.measured, self._startup.parent
        if not (parent and parent.assignment.keep_traces):
            measured = [replace(one, reading=Reading(one.reading.run)) for one in measured]
        digest = zlib.crc32(self._item.path.read_bytes())
        return Outcome(self._test, "passed", measured=measured, file_digest=digest)

    def _for_controller(self, report: pytest.TestReport) -> Payload | None:
        payload, self._payload = self._payload, None
        if payload and self._message and report.failed and report.longrepr:
            show_only_message(report, self._message)
        page = self._item.config.getoption("htmlpath", None)
        if payload and page:
            from pytest_html import extras

            start = self._item.config.invocation_params.dir
            paths = [start / path for result in payload.results for path in result.artifacts]
            links = [extras.url(artifacts.link(path, start / page), path.name) for path in paths]
            setattr(report, "extras", [*getattr(report, "extras", []), *links])  # noqa: B010
        return payload

    def _finish(self, finding: Finding, files: dict[str, bytes]) -> Result:
        item, traces = self._item, self._settings.traces
        aliases = {item.nodeid, self._test, item.name, self._test.partition("::")[0]}
        result = policy.apply(self._settings, self._storable(finding), aliases)
        result = replace(result, test=item.nodeid, command=self._command(result))
        result = replace(result, params=parameters(item))
        if describe := item.stash.get(DESCRIBE, None):
            result = describe(result)
        if result.verdict in SLOW and (trends := self._startup.trends):
            result = trends.added(result)
        wanted = traces == "all" or (
            traces == "failed" and (result.failed or result.verdict in SLOW)
        )
        if not wanted or finding.reading is None or finding.evidence is None:
            return result
        return self._attach(result, finding.reading, finding.evidence, finding.base_trace, files)

    def _storable(self, finding: Finding) -> Finding:
        """The baseline is written after teardown, when its test can no longer fail."""
        result, startup = finding.result, self._startup
        if (
            result.verdict == "recorded"
            and result.candidate
            and "baselines" not in startup.workerinput
        ):
            try:
                self.measurements.session.store.rehearse(result.candidate)
            except InputError as error:
                result = replace(result, verdict="error", reason=f"not recorded: {error}")
        return dataclasses.replace(finding, result=result)

    def _attach(
        self,
        result: Result,
        reading: Reading,
        evidence: Evidence,
        base_trace: str | None,
        shipped: dict[str, bytes],
    ) -> Result:
        """A worker that may not share the controller's disk sends its files along."""
        startup, rank = self._startup, self._startup.rank
        inner = Path(keys.file(self._test, result.name)).with_suffix("")
        remote = startup.workerinput.get("artifacts")
        folder = (self.measurements.folder if remote else self._settings.artifacts) / inner
        paths, notes = artifacts.save(folder, result, reading, evidence, base_trace, rank)
        if remote:
            shipped |= {str(inner / path.name): path.read_bytes() for path in paths}
            paths = [remote / inner / path.name for path in paths]
        elif rank is not None:
            others = artifacts.traces_of_ranks(folder, startup.world_size)
            paths = list(dict.fromkeys([*others, *paths])) if reading.trace and paths else paths
        names = tuple(shown(path, startup.config.invocation_params.dir) for path in paths)
        return replace(result, artifacts=names, notes=(*result.notes, *notes))

    def _command(self, result: Result) -> str | None:
        config, settings = self._item.config, self._settings
        if result.verdict not in ("regressed", "not-compared", "improved"):
            return None
        if result.verdict == "not-compared" and not result.candidate:
            return None
        if settings.against:
            words = [f"--spyre-against={settings.against}", f"--spyre-accept={only(self._test)}"]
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
        ] + [
            f"--spyre-{name.replace('_', '-')}"
            for name in ("work_only", "benchmark")
            if getattr(given, f"spyre_{name}")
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


def _why(failure: BaseException) -> str:
    if isinstance(failure, pytest.skip.Exception):
        return "the test was skipped"
    said = str(failure).strip().partition("\n")[0][:200]
    kind = "" if isinstance(failure, InputError) else f"{type(failure).__name__}: "
    return f"the test failed ({kind}{said})"
