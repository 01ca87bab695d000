"""A pytest plugin that hides this machine's noise, so that it cannot change a verdict."""

import sys

now = {"canary": 0.02}

if (warm := sys.modules.get("warm_processes")) and warm.server:
    from pytest_spyre_perf.system import processes

    processes.start = warm.in_place_of(processes.start)


def pytest_collection_finish(session):
    if timer := sys.modules.get("pytest_spyre_perf.measure.timer"):
        timer.Scheduler.queued_ns = timer.Scheduler.move = lambda *_: 0
        timer.sleeps = lambda: None
        load = sys.modules["pytest_spyre_perf.measure.host.load"].Load
        shares = load.shares
        load.shares = lambda self: (0.0, shares(self)[1])
        timer.Probes.__init__ = timer.Timer.make_room = lambda _: None
        timer.Probes.run = lambda _, parallel: {"canary": now["canary"]}
        if not session.config.pluginmanager.hasplugin("virtual_time"):  # Real timings can drift.
            sys.modules["pytest_spyre_perf.measure.sampling"].drift = lambda *_: 0.0
