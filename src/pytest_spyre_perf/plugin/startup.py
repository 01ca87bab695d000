"""This module settles the settings, the card and earlier processes before conftests load."""

import os
import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..session.progress import Progress
from ..system import clock, import_environment  # The clock is bound before a test can freeze time.
from ..text.errors import InputError
from ..workers import CHANNEL_VARIABLE
from . import options, xdist

if TYPE_CHECKING:
    from ..history.trends import Trends
    from ..session.earlier import Earlier
    from ..workers.parent import Parent
    from ..workers.worker import Invocation

_RUNS_NO_TEST = (
    *("help", "version", "collectonly", "markers", "showfixtures", "show_fixtures_per_test"),
    *("setuponly", "setupplan", "cacheshow", "looponfail"),
)


class Startup:
    """Each pytest process has one `Startup`, which the plugin's other parts share."""

    def __init__(self, config: pytest.Config, given: Namespace) -> None:
        config.stash[STARTUP] = self
        self.config = config
        import_environment.watch()
        self.modules_of_pytest = frozenset(sys.modules)
        self.cleanup = ExitStack()
        config.add_cleanup(self.cleanup.close)
        self.patch = self.cleanup.enter_context(pytest.MonkeyPatch.context())
        self.settings = options.read(config, given)
        self.slot = xdist.take_slot(self.patch)
        self.parent: Parent | None = None
        self.earlier: Earlier | None = None
        self.is_extra = CHANNEL_VARIABLE in os.environ
        """`is_extra` is true in an extra process, and in the xdist workers that one starts."""
        self.skip: list[str] | None = None
        """In a process that runs every performance test, `skip` lists those to leave out."""
        self.progress = Progress()
        self.cleanup.callback(self.progress.close)
        self.began_s = clock.REAL_NS() / 1e9
        self._given = given
        if self.is_extra:
            from ..workers import parent
            from ..workers.protocol import Hello

            own = self.settings
            hello = Hello(
                str(own.root), str(own.baseline_dir), own.machine, own.match_env, own.runs
            )
            self.parent = parent.Parent(int(os.environ.pop(CHANNEL_VARIABLE)), hello)
            assignment = self.parent.assignment
            self.settings = replace(own, root=Path(assignment.root))
            self.skip = None if assignment.on_demand else assignment.skip
        # Tests and conftests change these, and an extra process must start as this one did.
        self._env, self._path = dict(os.environ), list(sys.path)
        if self.settings.compile_only and self.settings.device in ("spyre", "auto"):
            self._substitute_for_the_card()

    def _substitute_for_the_card(self) -> None:
        from .installed_spyre import has_compiler

        if self.settings.device == "auto" and not has_compiler():
            return
        from ..cardless.loading import SUBSTITUTION

        try:
            SUBSTITUTION.begin(self.settings.root, self.scratch, self.patch.setenv)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None

    @property
    def world_size(self) -> int:
        """Return how many ranks torchrun started."""
        return int(self._env["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in self._env else 1

    @property
    def rank(self) -> int | None:
        """Return this process's rank, if there are several."""
        return int(self._env["RANK"]) if self.world_size > 1 else None

    @property
    def workerinput(self) -> dict[str, Any]:
        """Return what the xdist controller sent to this worker."""
        sent: dict[str, Any] = getattr(self.config, "workerinput", {}).get("spyre_perf", {})
        return sent

    @cached_property
    def scratch(self) -> Path:
        """Return a folder that lasts as long as this run."""
        from ..system.processes import scratch_folder

        if self.parent:
            return Path(self.parent.assignment.scratch)
        return self.cleanup.enter_context(scratch_folder())

    @cached_property
    def trends(self) -> "Trends | None":
        """Return the trends of the history store, if one is configured."""
        if not (place := self.settings.trend or self.settings.history):
            return None
        from ..history.trends import Trends

        return Trends(str(place), self.settings.root)

    def prepare(self) -> None:
        """Run the processes that must come before this one."""
        settings, given = self.settings, self._given
        idle = settings.disable or any(getattr(given, name, None) for name in _RUNS_NO_TEST)
        if idle or self.is_extra or xdist.in_worker():
            return
        alone = self.rank is not None or xdist.any_remote(getattr(given, "tx", ()))
        if alone and settings.against:
            raise pytest.UsageError(
                "--spyre-against starts processes of its own on this host, so it works neither "
                "under torchrun nor over remote gateways; use stored baselines there"
            )
        runs = settings.runs or (settings.thresholds.recorded if settings.baseline_update else 1)
        if not settings.runs and settings.baseline_dir.is_dir() and self._plans_vary:
            # No other plan can be tried once this process holds the card.
            runs = max(runs, settings.thresholds.recorded)
        if alone or not (settings.against or (runs > 1 and settings.mode == "timed")):
            return

        self._open_progress()
        try:
            invocation, progress = self.invocation(), self.progress
            if settings.against:
                from ..session.revisions import measure_against

                self.earlier = measure_against(invocation, settings, settings.against, progress)
            else:
                from ..session.earlier import measure_beforehand

                self.earlier = measure_beforehand(invocation, settings, runs - 1, progress)
        except InputError as error:
            option = f"--spyre-against={settings.against}: " if settings.against else ""
            raise pytest.UsageError(f"{option}{error}") from None
        except KeyboardInterrupt:
            self.progress.say("interrupted; no baseline was changed")
            raise SystemExit(pytest.ExitCode.INTERRUPTED) from None

    def configure(self) -> None:
        """In an xdist worker, take over what the controller settled. Then open the progress."""
        if sent := self.workerinput:
            self.is_extra, self.skip = sent["is_extra"], sent["skip"]
            self.settings = replace(self.settings, **sent["settings"])
            if sent["earlier"]:
                import msgspec

                from ..session.earlier import Earlier

                self.earlier = msgspec.json.decode(sent["earlier"], type=Earlier)
        if not self.is_extra:
            self._open_progress()

    def briefing(self) -> dict[str, Any]:
        """Return what `configure` reads in an xdist worker."""
        shared = {name: getattr(self.settings, name) for name in ("tolerance", "in_ci", "quiet")}
        earlier = None
        if self.earlier:
            import msgspec

            earlier = msgspec.json.encode(self.earlier)
        return {
            "is_extra": self.is_extra,
            "skip": self.skip,
            "settings": shared,
            "earlier": earlier,
        }

    @cached_property
    def _plans_vary(self) -> bool:
        from .installed_spyre import is_installed, plans_vary

        return self.settings.device in ("auto", "spyre") and is_installed() and plans_vary()

    def invocation(self) -> "Invocation":
        """Return the way to start this run again in another process."""
        from ..workers.worker import Invocation

        return Invocation(
            sys.executable,
            [str(arg) for arg in self.config.invocation_params.args],
            self.config.invocation_params.dir,
            self._env,
            self._path,
            self.scratch,
            self.settings.run_timeout,
        )

    def _open_progress(self) -> None:
        if self.settings.quiet or getattr(self._given, "verbose", 0) < -1:
            return
        capture = self.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else ExitStack():
            self.progress.open()


STARTUP = pytest.StashKey[Startup]()
