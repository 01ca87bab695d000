"""One final result for each measurement of a run."""

import os
from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from ..baselines import changes
from ..baselines.store import Store
from ..model import Charts, Result, Results
from ..report import text
from ..report.annotations import annotations
from ..report.output import Targets, write_reports
from ..report.quiet import public, redacted
from ..system import git
from ..system.clock import REAL_NS
from ..system.files import FORMAT, write_atomically
from ..system.paths import repository_root
from ..text.errors import InputError
from ..text.privacy import quotable
from .payload import Payload, set_properties
from .startup import Startup

_MOST_ORPHANS = 20
_CHARTED = 24
"""Green results after this many lose their timeline, which no report would draw."""


class RunResults:
    """A test's results are pending until its teardown has passed."""

    def __init__(self, startup: Startup) -> None:
        self._startup, self._settings = startup, startup.settings
        self._store = Store(self._settings.baseline_dir)
        self._writes = not startup.rank
        self._pending: dict[tuple[str, object], list[Result]] = {}
        self._spoilt: set[tuple[str, object]] = set()
        self._final: dict[tuple[str, object], list[Result]] = {}
        self._unmeasured: dict[str, str] = {}
        self._untold: set[str] = set()
        self._verbose = startup.config.get_verbosity() > 0
        self._problems: list[str] = []
        self._keeps_all = any(
            (self._settings.json, self._settings.history, self._settings.benchmark_json)
        )
        # Git is asked now, before an update has changed any baseline.
        self._commit = git.commit_of(self._settings.root) if self._keeps_all else None
        self._dirty = bool(self._commit) and git.is_dirty(self._settings.root)

    def enter(self, report: pytest.TestReport, payload: str | None) -> None:
        """Follow one phase of a test."""
        each = self._startup.config.getoption("dist", None) == "each"
        key = (report.nodeid, getattr(report, "worker_id", None) if each else None)
        if report.when == "setup" or str(report.outcome) == "rerun":
            self._spoilt.discard(key)
            self._pending.pop(key, None)
        if str(report.outcome) == "rerun":
            return
        sent = msgspec.json.decode(payload, type=Payload) if payload else None
        if not (report.passed or (sent and sent.skipped_by_gate)):
            self._spoilt.add(key)
        if sent:
            self._open(key, report, sent)
        if report.when not in ("setup", "call"):  # Teardown, or xdist's word of a crashed worker.
            passed = key not in self._spoilt
            self._spoilt.discard(key)
            if key in self._pending:
                pending = self._pending.pop(key)
                self._final[key] = [self._settle(result, passed=passed) for result in pending]
                self._correct(report, pending, self._final[key])

    def close(self, orphans: list[str], status: int) -> tuple[list[str], int]:
        """Write the reports. Return the summary, and the run's exit status."""
        settings, start = self._settings, self._startup.config.invocation_params.dir
        for key, pending in self._pending.items():
            self._final[key] = [self._settle(result, passed=False) for result in pending]
        results = tuple(result for each in self._final.values() for result in each)
        date = datetime.now(UTC).isoformat(timespec="seconds")
        whole = Results(FORMAT, results, 0, (), settings.against, self._commit, date, self._dirty)
        if settings.history and self._writes and results:
            self._add_to_history(whole)
        if not status and (self._problems or any(result.failed for result in results)):
            status = pytest.ExitCode.TESTS_FAILED
        notes = (*self._problems, *self._notes(list(dict.fromkeys(orphans))))
        targets = Targets(settings.json, settings.markdown, settings.html, settings.benchmark_json)
        notes = tuple(quotable(note).replace(f"{settings.root}{os.sep}", "") for note in notes)
        whole = replace(whole, exit_code=int(status), notes=notes)
        if settings.against or settings.markdown or settings.json or settings.in_ci:
            whole = replace(whole, baseline_changes=self._baseline_changes())
        problems = (
            write_reports(whole, targets, start, quiet=settings.quiet) if self._writes else []
        )
        if problems and status in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
            status = pytest.ExitCode.TESTS_FAILED
        told = public(whole, quiet=settings.quiet)
        lines = text.summary(
            told.results,
            [*told.notes, *text.baseline_changes(told), *(f"error: {line}" for line in problems)],
            untold=self._untold,
            verbose=self._verbose,
        )
        if self._startup.earlier and not settings.quiet:  # pytest's own clock started after them.
            seconds = REAL_NS() / 1e9 - self._startup.began_s
            lines[-1] += f"; {seconds:.0f} s in all, with the processes that ran first"
        if self._writes and os.environ.get("GITHUB_ACTIONS") == "true":
            lines += annotations(told.results, settings.root)
        return lines, status

    def _correct(self, report: pytest.TestReport, told: list[Result], final: list[Result]) -> None:
        """A write that failed after all becomes an error of the teardown, in every output."""
        changed = [new for old, new in zip(told, final, strict=True) if old.verdict != new.verdict]
        if changed:
            shown = list(map(redacted, final)) if self._settings.quiet else final
            set_properties(report.user_properties, shown)
        if report.passed and (failed := [result for result in changed if result.failed]):
            report.outcome, report.longrepr = "failed", failed[0].reason

    def _add_to_history(self, results: Results) -> None:
        from ..history.adding import from_results
        from ..history.store import HistoryStore

        try:
            if not results.commit:
                no_commit = "there is no commit here; use spyre-perf history add --commit"
                raise InputError(git.refusal(self._settings.root) or no_commit)
            store = HistoryStore(str(self._settings.history), self._settings.root)
            store.add(from_results(results))
        except InputError as error:
            self._problems.append(f"error: this run was not added to the history: {error}")

    def _open(self, key: tuple[str, object], report: pytest.TestReport, payload: Payload) -> None:
        # An expected failure does not turn the run red.
        results = [replace(r, failed=r.failed and report.failed) for r in payload.results]
        self._pending[key] = results
        if any(r.failed and f" {r.verdict}: " not in report.longreprtext for r in results):
            self._untold.add(report.nodeid)  # The test's own failure took the place of the gate's.
        self._unmeasured.pop(report.nodeid, None)
        if not results and not report.failed:
            idle = (
                "not measured (--spyre-disable)" if self._settings.disable else "measured nothing"
            )
            self._unmeasured[report.nodeid] = "skipped" if report.skipped else idle
        folder = self._settings.artifacts
        for name, data in payload.files.items():
            try:
                if (folder / name).resolve().is_relative_to(folder.resolve()):
                    write_atomically(folder / name, data)
            except OSError as error:
                note = f"{folder / name} could not be saved: {error.strerror}"
                self._pending[key] = [replace(r, notes=(*r.notes, note)) for r in results]

    def _settle(self, result: Result, *, passed: bool) -> Result:
        settings = self._settings
        if not passed and not result.failed:
            result = replace(result, candidate=None)
        if result.verdict == "recorded":
            result = self._record(result)
        # These are most of a result's size, and a large suite has thousands.
        return replace(
            result,
            charts=self._charts(result)
            if settings.json or settings.html or settings.benchmark_json
            else None,
            candidate=result.candidate if self._keeps_all else None,
            kernels=result.kernels if settings.json or settings.html or self._verbose else (),
        )

    def _record(self, result: Result) -> Result:
        try:
            if (candidate := result.candidate) is None:
                reason = "not recorded: the test, or another of its measurements, did not pass"
                return replace(result, verdict="error", reason=reason)
            result = replace(result, replaces=changes.replacing(self._store, candidate))
            if self._writes:
                self._store.save(candidate)
        except InputError as error:
            return replace(result, verdict="error", reason=str(error), failed=True)
        return result

    def _baseline_changes(self) -> tuple[str, ...]:
        """An update has said what it changed already, test by test."""
        settings = self._settings
        if settings.baseline_update or not repository_root(settings.root.resolve()):
            return ()
        start = git.commit_of(settings.root, settings.against) if settings.against else None
        start = start or changes.reviewed_since(settings.root)
        return tuple(changes.since(settings.baseline_dir, settings.root, start)) if start else ()

    def _charts(self, result: Result) -> Charts | None:
        plain = result.verdict in ("ok", "recorded") and len(self._final) > _CHARTED
        return replace(result.charts, timeline=()) if result.charts and plain else result.charts

    def _notes(self, orphans: list[str]) -> list[str]:
        earlier = self._startup.earlier
        notes = [*(earlier.notes if earlier else ()), *orphans[:_MOST_ORPHANS]]
        if self._final and (refusal := git.refusal(self._settings.root)):
            notes.insert(0, f"these results have no commit: {refusal}")
        if len(orphans) > _MOST_ORPHANS:
            notes.append(f"and {len(orphans) - _MOST_ORPHANS} more orphaned baselines")
        for why in dict.fromkeys(self._unmeasured.values()):
            tests = [test for test, reason in self._unmeasured.items() if reason == why]
            # A test that is now skipped gates nothing any more, so each is named.
            most = _MOST_ORPHANS if why == "skipped" else 1
            more = f" and {len(tests) - most} more" if len(tests) > most else ""
            notes.append(f"{why}: {', '.join(tests[:most])}{more}")
        return notes
