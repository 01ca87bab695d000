"""What is settled before any conftest is loaded: settings, the card, and earlier processes."""

import os
import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .. import clock  # noqa: F401  Bound now, before a test can freeze time.
from ..errors import InputError
from ..runs import CHANNEL_VARIABLE, compile_cache_variables
from . import options, workers
from .progress import Progress

if TYPE_CHECKING:
    from ..runs.peer import Invocation
    from .child import Link
    from .prelude import Prelude

_RUNS_NO_TEST = (
    *("help", "version", "collectonly", "markers", "showfixtures", "show_fixtures_per_test"),
    *("setuponly", "setupplan", "cacheshow", "looponfail"),
)


class Launch:
    """One for each pytest process."""

    def __init__(self, config: pytest.Config, given: Namespace) -> None:
        config.stash[LAUNCH] = self
        self.config = config
        self.cleanup = ExitStack()
        config.add_cleanup(self.cleanup.close)
        self.patch = self.cleanup.enter_context(pytest.MonkeyPatch.context())
        self.settings = options.read(config, given)
        self.seat = workers.take_seat(self.patch)
        self.link: Link | None = None
        self.prelude: Prelude | None = None
        self.is_child = CHANNEL_VARIABLE in os.environ
        """Also true for the xdist workers of an extra process."""
        self.skip: list[str] | None = None
        """In a process that runs every performance test unasked, the ones to leave out."""
        self.progress = Progress()
        self.cleanup.callback(self.progress.close)
        self._given = given
        self._cache_chosen = self.is_child
        if self.is_child:
            from . import child

            self.link = child.Link(int(os.environ.pop(CHANNEL_VARIABLE)), self.settings)
            self.settings = replace(self.settings, root=Path(self.link.plan.root))
            self.skip = None if self.link.plan.on_demand else self.link.plan.skip
        # Tests and conftests change these, and an extra process must start as this one did.
        self._env, self._path = dict(os.environ), list(sys.path)

    @property
    def world_size(self) -> int:
        """How many ranks torchrun started."""
        return int(self._env["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in self._env else 1

    @property
    def rank(self) -> int | None:
        """This process's rank, where there are several."""
        return int(self._env["RANK"]) if self.world_size > 1 else None

    @property
    def runs(self) -> int:
        """The least number of processes behind a result."""
        return self.settings.runs or (5 if self.settings.baseline_update else 1)

    @property
    def workerinput(self) -> dict[str, Any]:
        """What the xdist controller sent to this worker."""
        sent: dict[str, Any] = getattr(self.config, "workerinput", {}).get("spyre_perf", {})
        return sent

    @cached_property
    def scratch(self) -> Path:
        """A folder that lasts as long as this run."""
        from ..processes import scratch_folder

        if self.link:
            return Path(self.link.plan.scratch)
        return self.cleanup.enter_context(scratch_folder())

    def prepare(self) -> None:
        """Run the processes that must come before this one."""
        settings, given = self.settings, self._given
        idle = settings.disable or any(getattr(given, name, None) for name in _RUNS_NO_TEST)
        if idle or self.is_child or workers.in_worker():
            return
        if settings.compile_cache:
            self.choose_compile_cache()
        alone = self.rank is not None or workers.any_remote(getattr(given, "tx", ()))
        if alone and settings.against:
            raise pytest.UsageError(
                "--spyre-against starts processes of its own on this host, so it works neither "
                "under torchrun nor over remote gateways; use stored baselines there"
            )
        if alone or not (settings.against or self.runs > 1):
            return
        from .prelude import run_prelude

        self._open_progress()
        self.choose_compile_cache()
        try:
            self.prelude = run_prelude(self)
        except InputError as error:
            raise pytest.UsageError(f"--spyre-against={settings.against}: {error}") from None
        except KeyboardInterrupt:
            self.progress.say("interrupted; no baseline was changed")
            raise SystemExit(pytest.ExitCode.INTERRUPTED) from None

    def configure(self) -> None:
        """A worker takes over what its controller settled."""
        if sent := self.workerinput:
            self.is_child, self.skip = sent["is_child"], sent["skip"]
            self._cache_chosen |= sent["cache_chosen"]
            fail_on = tuple(sent["fail_on"])
            self.settings = replace(self.settings, tolerance=sent["tolerance"], fail_on=fail_on)
            if sent["prelude"]:
                from .prelude import decode

                self.prelude = decode(sent["prelude"])
        if not self.is_child:
            self._open_progress()

    def briefing(self) -> dict[str, Any]:
        """What `configure` reads in a worker."""
        return {
            "is_child": self.is_child,
            "skip": self.skip,
            "cache_chosen": self._cache_chosen and self.compile_cache == "private",
            "tolerance": self.settings.tolerance,
            "fail_on": self.settings.fail_on,
            "prelude": self.prelude and self.prelude.encoded(),
        }

    @cached_property
    def compile_cache(self) -> str:
        """A stale hit would replay the kernels of an older compiler, or of the other revision."""
        settings = self.settings
        if settings.compile_cache:
            return settings.compile_cache
        spyre = settings.device in ("auto", "spyre") and workers.spyre_installed()
        return "private" if spyre or settings.against else "shared"

    def choose_compile_cache(self) -> None:
        """For this process and those that it starts."""
        if not self._cache_chosen and self.compile_cache != "shared":
            variables = compile_cache_variables(self.scratch / "cache")
            self._env |= variables
            for name, value in variables.items():
                self.patch.setenv(name, value)
        self._cache_chosen = True

    def invocation(self) -> "Invocation":
        """How to start this run again."""
        from ..runs.peer import Invocation

        return Invocation(
            sys.executable,
            [str(arg) for arg in self.config.invocation_params.args],
            self.config.invocation_params.dir,
            self._env,
            self._path,
            self.scratch,
            self.settings.run_timeout,
            fresh_cache=self.compile_cache == "fresh",
        )

    def _open_progress(self) -> None:
        if getattr(self._given, "verbose", 0) < -1:
            return
        capture = self.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else ExitStack():
            self.progress.open()


LAUNCH = pytest.StashKey[Launch]()
