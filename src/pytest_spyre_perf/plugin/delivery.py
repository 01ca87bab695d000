"""Turning a test's results into its failure, its properties and a payload for the controller."""

import ast
import dataclasses
import functools
import shlex
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from ..baselines import keys
from ..gate.judge import Case, Judgement
from ..model import SLOW, Reading, Result
from ..report import artifacts, notes, text
from ..report.quiet import publishable, redacted
from ..session import policy
from ..session.confirming import wants_more
from ..session.measurements import Measurements
from ..session.paired import base_reading
from ..system.paths import shown
from ..text.errors import InputError
from ..text.patterns import only
from ..text.privacy import first_line, quotable
from ..workers.protocol import TestOutcome
from . import marker
from .attributes import PAYLOAD
from .parameters import hidden_values, parameters
from .payload import Payload, set_properties
from .pytest_private import show_only_message
from .startup import Startup

DESCRIBE = pytest.StashKey[Callable[[Result], Result]]()
"""A test stashes here a function that adds what its `benchmark` fixture was told."""


class GateError(AssertionError):
    """A verdict that fails its test."""

    __module__ = "builtins"  # So that pytest's one-line summary has room for the reason.


class Delivery:
    """Judges one test, raises its failure and attaches its results to its report."""

    def __init__(self, startup: Startup, item: pytest.Item, measurements: Measurements) -> None:
        self._startup, self._item, self.measurements = startup, item, measurements
        self._settings, self._test = startup.settings, measurements.test
        self._payload: Payload | None = None
        self._message = ""

    def refuse_after_crash(self, *, in_setup: bool) -> None:
        """End the test before it can crash this process as it did an earlier one."""
        __tracebackhide__ = True
        if crash := self.measurements.crash(in_setup=in_setup):
            self._report([crash], None)
            pytest.skip(crash.result.reason)

    def only_notes(self, failure: BaseException) -> bool:
        """Where nothing is computed, an assertion after the measurement has no values to check."""
        measurements = self.measurements
        all_measured = measurements.names and len(measurements.measured) == len(measurements.names)
        if not (
            self._settings.compile_only and isinstance(failure, AssertionError) and all_measured
        ):
            return False
        said = first_line(quotable(str(failure), hidden_values(self._item)), 80)
        measurements.notes.append(
            f"the test ended at an assertion ({said}), which does not count where outputs have no "
            "values; any measurement after it was not made"
        )
        return True

    def conclude(self, failure: BaseException | None) -> bool:
        """Call this after the test's own assertions, which may have raised `failure`.

        It returns True where a verdict is open, so that `deliver` must follow once that has been
        confirmed. Otherwise it delivers at once.
        """
        __tracebackhide__ = True
        measurements, settings = self.measurements, self._settings
        if measurements.concluded:
            return False
        secrets = hidden_values(self._item)
        why = _why(failure, secrets) if failure else None
        measurements.conclude(why, marker.own_budgets(self._item))
        if self._startup.is_extra:
            return False
        can_wait = measurements.can_wait and measurements.session.device.shareable
        if can_wait and not settings.against and wants_more(measurements.dossier):
            return True
        self.deliver(failure)
        return False

    def deliver(self, failure: BaseException | None = None) -> None:
        """Judge the test. Unless it has failed already, this fails it, skips it or lets it pass."""
        __tracebackhide__ = True
        measurements = self.measurements
        judgements = measurements.judgements()
        broke = failure and not isinstance(failure, pytest.skip.Exception)
        if broke and measurements.names and not judgements and not self._settings.disable:
            why = measurements.dossier.why_not_passed
            said = (
                quotable(str(failure), hidden_values(self._item))
                if isinstance(failure, InputError)
                else why
            )
            judgements = [
                measurements.error(measurements.names[-1], f"nothing was measured: {said}")
            ]
        self._report(judgements, failure)

    def annotate(self, report: pytest.TestReport) -> None:
        """Put what was found on the report, once."""
        found = self._for_parent(report) if self._startup.is_extra else self._for_controller(report)
        if found:
            setattr(report, PAYLOAD, msgspec.json.encode(found).decode())

    def _report(self, judgements: Sequence[Judgement], failure: BaseException | None) -> None:
        __tracebackhide__ = True
        files: dict[str, bytes] = {}
        results = [self._finish(judgement, files) for judgement in judgements]
        self._payload = Payload(results, files)
        results = list(map(redacted, results)) if self._settings.quiet else results
        set_properties(self._item.user_properties, results)
        if notes.has_prediction(results):
            self._item.user_properties.append(("spyre_note", notes.PREDICTION))
        if failure:
            return
        if failed := [result for result in results if result.failed]:
            accept_from, verbose = self._accept_from(), self._item.config.get_verbosity() > 0
            told = (text.failure(each, accept_from, verbose=verbose) for each in failed)
            self._message = "\n\n".join(told)
            if self._item.config.getoption("tbstyle") == "native":
                raise GateError(self._message)
            # In CI pytest repeats the whole exception at the end, so `annotate` adds the rest.
            raise GateError("\n".join(map(text.headline, failed)))
        for result in results:
            if result.verdict == "not-compared" and not result.accepted:
                self._message = f"not compared: {result.reason}"
                self._payload = replace(self._payload, skipped_by_gate=True)
                pytest.skip(self._message)

    def _for_parent(self, report: pytest.TestReport) -> TestOutcome | None:
        if not self.measurements.concluded or report.when == "teardown":
            return None
        measured, parent = self.measurements.measured, self._startup.parent
        if not (parent and parent.assignment.keep_traces):
            measured = [replace(one, reading=Reading(one.reading.run)) for one in measured]
        digest = _digest_of_code(self._item.path)
        return TestOutcome(self._test, "passed", measured=measured, file_digest=digest)

    def _for_controller(self, report: pytest.TestReport) -> Payload | None:
        payload, self._payload = self._payload, None
        native = self._item.config.getoption("tbstyle") == "native"
        if payload and self._message and report.failed and report.longrepr and not native:
            show_only_message(report, self._message)
        elif payload and self._message and report.skipped and isinstance(report.longrepr, tuple):
            report.longrepr = (str(self._item.path), (report.location[1] or 0) + 1, self._message)
        page = self._item.config.getoption("htmlpath", None)
        if payload and page:
            from pytest_html import extras

            start = self._item.config.invocation_params.dir
            paths = [start / path for result in payload.results for path in result.artifacts]
            links = [extras.url(artifacts.link(path, start / page), path.name) for path in paths]
            setattr(report, "extras", [*getattr(report, "extras", []), *links])  # noqa: B010
        return payload

    def _finish(self, judgement: Judgement, files: dict[str, bytes]) -> Result:
        item, traces = self._item, self._settings.traces
        aliases = {item.nodeid, self._test, item.name, self._test.partition("::")[0]}
        result = policy.apply(self._settings, self._storable(judgement), aliases)
        result = replace(result, test=item.nodeid, command=self._command(result, judgement))
        result = replace(result, params=parameters(item))
        if describe := item.stash.get(DESCRIBE, None):
            result = describe(result)
        if result.verdict in SLOW and (trends := self._startup.trends):
            result = trends.added(result)
        slow = result.failed or result.verdict in SLOW or result.plan_change is not None
        if judgement.case and (traces == "all" or (traces == "failed" and slow)):
            result = self._attach(result, judgement.case, files)
        return publishable(result, self._settings.root)

    def _storable(self, judgement: Judgement) -> Judgement:
        """The baseline is written after teardown, when its test can no longer fail."""
        result, is_local = judgement.result, "baselines" not in self._startup.workerinput
        if result.verdict == "recorded" and result.candidate and is_local:
            try:
                self.measurements.session.store.rehearse(result.candidate)
            except InputError as error:
                result = replace(result, verdict="error", reason=f"not recorded: {error}")
        return dataclasses.replace(judgement, result=result)

    def _attach(self, result: Result, case: Case, shipped: dict[str, bytes]) -> Result:
        """A worker that may not share the controller's disk sends its files along."""
        startup, rank = self._startup, self._startup.rank
        inner = Path(keys.file(self._test, result.name)).with_suffix("")
        remote = startup.workerinput.get("artifacts")
        folder = (self.measurements.folder if remote else self._settings.artifacts) / inner
        reading = case.reading or Reading(case.evidence.runs[0])
        attempts = self.measurements.session.earlier.pairings.get(self._test, [])
        base = base_reading(attempts, result.name)
        paths, problems = artifacts.save(
            folder, result, reading, case.evidence, base, rank, self._settings.root
        )
        if remote:
            shipped |= {str(inner / p.relative_to(folder)): p.read_bytes() for p in paths}
            paths = [remote / inner / path.relative_to(folder) for path in paths]
        elif rank is not None:
            others = artifacts.traces_of_ranks(folder, startup.world_size)
            paths = list(dict.fromkeys([*others, *paths])) if reading.trace and paths else paths
        names = tuple(shown(path, startup.config.invocation_params.dir) for path in paths)
        return replace(result, artifacts=names, notes=(*result.notes, *problems))

    def _command(self, result: Result, judgement: Judgement) -> str | None:
        config, settings = self._item.config, self._settings
        if result.verdict not in ("regressed", "suspect", "not-compared", "improved"):
            return None
        if result.verdict == "not-compared" and not result.candidate:
            return None
        path = shown(self._item.path, config.invocation_params.dir)
        if path.startswith(("-", "@")):  # pytest would take it for an option, or a file of options.
            path = f"./{path}"
        words = ["--spyre-baseline-update"]
        if settings.against:
            if not (result.verdict in ("regressed", "suspect") or judgement.acceptable):
                return None
            words = [f"--spyre-against={settings.against}", f"--spyre-accept={only(self._test)}"]
        if config.option.noconftest:
            words.append("--noconftest")
        target = f"{path}::{self._test.partition('::')[2]}"
        return shlex.join(["pytest", target, *words, *self._repeated_options()])

    def _repeated_options(self) -> list[str]:
        """Return the options on the command line that decide which baseline is meant."""
        given = self._item.config.option
        return [
            f"--spyre-{name.replace('_', '-')}={value}"
            for name in ("baseline_dir", "device", "machine", "match_env")
            for value in getattr(given, f"spyre_{name}") or ()
        ] + [
            f"--spyre-{name.replace('_', '-')}"
            for name in ("work_only", "compile_only", "benchmark")
            if getattr(given, f"spyre_{name}")
        ]

    def _accept_from(self) -> str | None:
        if not self._settings.in_ci or self._settings.against:
            return None
        path, start = self._settings.json, self._item.config.invocation_params.dir
        if not path:
            return "spyre-perf baselines accept results.json  # after --spyre-json=results.json"
        return shlex.join(["spyre-perf", "baselines", "accept", shown(path, start)])


@functools.cache
def _digest_of_code(file: Path) -> int:
    data = file.read_bytes()
    try:
        return zlib.crc32(ast.dump(ast.parse(data)).encode())
    except (SyntaxError, ValueError):  # Another plugin may collect tests from any kind of file.
        return zlib.crc32(data)


def _why(failure: BaseException, secrets: Sequence[str]) -> str:
    if isinstance(failure, pytest.skip.Exception):
        return "the test was skipped"
    said = first_line(quotable(str(failure), secrets))
    kind = "" if isinstance(failure, InputError) else f"{type(failure).__name__}: "
    return f"the test failed ({kind}{said})"
