"""These hooks stand in for pytest-benchmark's own."""

import os
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from ..runner import RUNNER
from ..startup import Startup
from . import flags

if TYPE_CHECKING:
    from .fixture import BenchmarkFixture


class BenchmarkHooks:
    """`args` is the command line if pytest has yet to parse it, and otherwise None."""

    def __init__(self, startup: Startup, args: list[str] | None) -> None:
        config = startup.config
        if args is None:
            added = [*config.getini("addopts"), *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
            args = [*added, *map(str, config.invocation_params.args)]
        self._flags, self._settings = flags.take(startup, args), startup.settings
        # pytest-benchmark would end the run on meeting a `benchmark` that is not its own.
        for plugin in config.pluginmanager.get_plugins():
            if getattr(plugin, "__name__", None) == "pytest_benchmark.plugin":
                config.pluginmanager.unregister(plugin)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "benchmark: pytest-benchmark's options for a test")

    def pytest_report_header(self) -> list[str]:
        said = "spyre-perf: --benchmark-disable is on, so no benchmark is measured or gated"
        return [said] if self._flags.disable else []

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        only, skip = self._flags.only, self._flags.skip and not self._flags.only
        for item in items:
            is_benchmark = "benchmark" in getattr(item, "fixturenames", ())
            if (skip and is_benchmark) or (only and not is_benchmark):
                item.add_marker(pytest.mark.skip(f"--benchmark-{'only' if only else 'skip'}"))

    @pytest.fixture
    def benchmark(
        self, request: pytest.FixtureRequest, spyre_profile: object
    ) -> Iterator["BenchmarkFixture"]:
        """Measure a callable as pytest-benchmark does, and gate it against its baseline."""
        from ..delivery import DESCRIBE
        from .fixture import BenchmarkFixture

        measurements = request.config.stash[RUNNER].measurements(request.node)
        disabled = self._flags.disable or self._settings.disable
        fixture = BenchmarkFixture(request.node, measurements, vars(self._flags), disabled=disabled)
        request.node.stash[DESCRIBE] = fixture.describe
        with fixture.cleanup:
            yield fixture

    @pytest.fixture
    def benchmark_weave(self, benchmark: "BenchmarkFixture") -> Any:
        """Return `benchmark.weave`, which measures a function when it is next called."""
        return benchmark.weave
