"""The pytest plugin. Until a performance test is found, it imports nothing heavy."""

import os
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from ..runs import CHANNEL_VARIABLE
from . import marker, options
from .launch import LAUNCH, Launch
from .runner import RUNNER, Runner

if TYPE_CHECKING:
    from .fixture import SpyreProfile


def pytest_addoption(parser: pytest.Parser) -> None:
    options.register(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """A conftest may take the card for good, so extra processes run before any is loaded."""
    if CHANNEL_VARIABLE in os.environ:
        early_config.known_args_namespace.cov_source = []
    Launch(early_config, early_config.known_args_namespace).prepare()
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    if LAUNCH not in config.stash:  # A conftest loaded the plugin.
        Launch(config, config.option).prepare()
    if link := config.stash[LAUNCH].link:
        link.neutralise(config.option)
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", marker.DESCRIPTION)
    config.addinivalue_line("markers", "requires_spyre: skip where there is no Spyre card")
    launch = config.stash.get(LAUNCH, None) or Launch(config, config.option)
    launch.configure()
    runner = config.stash[RUNNER] = Runner(launch)
    plugins: list[object] = [runner, runner.collection]
    if launch.link:
        from .child import Child

        plugins.append(Child(launch, launch.link, runner))
    elif not hasattr(config, "workerinput"):
        from .controller import Controller

        plugins.append(Controller(launch, runner))
    if hasattr(config.hook, "pytest_configure_node") and not hasattr(config, "workerinput"):
        from .workers import Dispatcher

        plugins.append(Dispatcher(launch))
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"spyre_perf_{type(plugin).__name__.lower()}")


@pytest.fixture
def spyre_profile(request: pytest.FixtureRequest) -> Iterator["SpyreProfile"]:
    """Measure a callable and gate it against its baseline: `spyre_profile(fn, *args)`."""
    from ..measure.interference import process_state_kept
    from .fixture import SpyreProfile

    with process_state_kept():
        yield SpyreProfile(request.config.stash[RUNNER].trial(request.node))
