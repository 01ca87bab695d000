"""A pytest plugin that gives measurements a clock which only `work` moves."""

import itertools
import os

from calm import now

from pytest_spyre_perf.system.clock import CLOCK

# Reading a variable takes other Python where it is unset, which counts as changed work. So a
# workload must read its variables once, outside the call.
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
# By the real clock a call of `work` takes microseconds, so this machine's noise would decide the
# price of any change in it. Here each reading takes a microsecond, so that every op has a time.
_ticks = itertools.count(step=1000)
CLOCK.op_ns = lambda: now["wall"] + next(_ticks)
CLOCK.process_ns = CLOCK.thread_ns = lambda: now["cpu"]
