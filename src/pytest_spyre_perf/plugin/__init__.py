"""This is the pytest plugin. It imports nothing heavy until a performance test is found."""

import os
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from ..workers import CHANNEL_VARIABLE
from . import marker, options
from .runner import RUNNER, Runner
from .startup import STARTUP, Startup

if TYPE_CHECKING:
    from ..session.profile import SpyreProfile


def pytest_addoption(parser: pytest.Parser) -> None:
    options.register(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, args: list[str]
) -> Generator[None, None, None]:
    """Run the extra processes before any conftest is loaded, as one may keep the card."""
    if CHANNEL_VARIABLE in os.environ:
        early_config.known_args_namespace.cov_source = []
    _start(Startup(early_config, early_config.known_args_namespace), args)
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    if STARTUP not in config.stash:  # A conftest loaded the plugin.
        _start(Startup(config, config.option), None)
    if parent := config.stash[STARTUP].parent:
        from .extra_process import neutralise

        neutralise(config.option, parent.assignment)
    return (yield)


def _start(startup: Startup, args: list[str] | None) -> None:
    if startup.settings.benchmark:
        from .pytest_benchmark.hooks import BenchmarkHooks

        startup.config.pluginmanager.register(BenchmarkHooks(startup, args), "spyre_perf_benchmark")
    startup.prepare()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", marker.DESCRIPTION)
    config.addinivalue_line("markers", "requires_spyre: skip where there is no Spyre card")
    startup = config.stash.get(STARTUP, None) or Startup(config, config.option)
    startup.configure()
    runner = config.stash[RUNNER] = Runner(startup)
    plugins: list[object] = [runner, runner.collection]
    if startup.parent:
        from .extra_process import ExtraProcess

        plugins.append(ExtraProcess(startup, startup.parent, runner))
    elif not hasattr(config, "workerinput"):
        from .controller import Controller

        plugins.append(Controller(startup, runner))
    if hasattr(config.hook, "pytest_configure_node") and not hasattr(config, "workerinput"):
        from .xdist_controller import XdistController

        plugins.append(XdistController(startup))
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"spyre_perf_{type(plugin).__name__.lower()}")


@pytest.fixture
def spyre_profile(request: pytest.FixtureRequest) -> Iterator["SpyreProfile"]:
    """Measure a callable and gate it against its baseline: `spyre_profile(fn, *args)`."""
    from ..measure.interference import process_state_kept
    from ..session.profile import SpyreProfile

    with process_state_kept():
        yield SpyreProfile(request.config.stash[RUNNER].measurements(request.node))
