"""Moving and pinning threads leaves no trace."""

import os
import threading

import pytest

from pytest_spyre_perf.measure.host.scheduler import Scheduler

CPUS = os.sched_getaffinity(0)
pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")


def test_pins_are_undone_also_for_a_thread_that_inherited_one():
    done = threading.Event()
    worker, heir = (threading.Thread(target=done.wait) for _ in range(2))
    worker.start()
    busy = [threading.get_native_id(), worker.native_id]
    scheduler = Scheduler()
    scheduler._running_ns = lambda: dict.fromkeys(busy, 10**15)
    try:
        scheduler.spread()
        heir.start()
        first, second = map(os.sched_getaffinity, busy)
        assert (len(first), len(second), first == second) == (1, 1, False)
    finally:
        scheduler.close()
        masks = [os.sched_getaffinity(thread.native_id or 0) for thread in (worker, heir)]
        done.set()
    assert [os.sched_getaffinity(0), *masks] == [CPUS] * 3


def test_a_move_respects_the_cpus_that_the_user_chose():
    chosen = {min(CPUS)}
    os.sched_setaffinity(0, chosen)
    scheduler = Scheduler()
    try:
        scheduler.move(max(CPUS))
        assert (scheduler.cpu(), os.sched_getaffinity(0)) == (min(CPUS), chosen)
    finally:
        scheduler.close()
        os.sched_setaffinity(0, CPUS)
