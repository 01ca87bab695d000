"""A pytest plugin that gives measurements a clock which only `work` moves."""

import os

from calm import now

from pytest_spyre_perf.system.clock import CLOCK

# Reading this in each call would take other Python where it is unset, and count as changed work.
_MS = float(os.environ.get("MS", 2))
now |= {"wall": 0, "cpu": 0}


def work(ms=None, cpu=True):
    """Take this long, or as long as the variable MS says."""
    ns = round(1e6 * (_MS if ms is None else ms))
    now["wall"] += ns
    now["cpu"] += ns * cpu
    return ms


def _wall_ns():
    now["wall"] += 1  # Even a workload that does nothing must let time pass.
    return now["wall"]


CLOCK.wall_ns = _wall_ns
CLOCK.process_ns = CLOCK.thread_ns = lambda: now["cpu"]
