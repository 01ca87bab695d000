"""A crowded measurement goes ahead of other processes, and leaves no trace of that."""

import os
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from pytest_spyre_perf.measure.host.priority import Priority
from pytest_spyre_perf.measure.host.scheduler import Scheduler
from pytest_spyre_perf.measure.timer import Timer
from pytest_spyre_perf.measure.workload import Workload


def nice(thread=0):
    return os.getpriority(os.PRIO_PROCESS, thread)


def may_rise():
    code = "import os; os.nice(-19)"
    return not nice() and not subprocess.run([sys.executable, "-Sc", code]).returncode


privileged = pytest.mark.skipif(
    sys.platform != "linux" or not may_rise(), reason="it needs Linux and CAP_SYS_NICE"
)


@contextmanager
def child():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid


@privileged
def test_threads_and_children_rise_together_and_all_come_back():
    done, priority = threading.Event(), Priority()
    worker = threading.Thread(target=done.wait, daemon=True)
    worker.start()
    with child() as older, child() as chosen:
        os.setpriority(os.PRIO_PROCESS, chosen, 5)
        priority.go_first()
        with child() as heir:
            family = [0, worker.native_id, older, heir, chosen]
            during = list(map(nice, family))
            priority.restore()
            after = list(map(nice, family))
    done.set()
    assert (during, after) == ([-19, -19, -19, -19, 5], [0, 0, 0, 0, 5])


@privileged
def test_a_run_under_nice_stays_polite():
    priority = Priority()
    with child() as other:
        os.nice(1)
        try:
            priority.go_first()
            assert (nice(), nice(other)) == (1, 0)
        finally:
            priority.restore()
            os.nice(-1)


def test_without_the_right_it_carries_on(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "setpriority", refuse)
    before, priority = nice(), Priority()
    priority.go_first()
    assert nice() == before


@privileged
@pytest.mark.parametrize(("queued_ns", "during"), [(0, 0), (10**12, -19)])
def test_only_a_measurement_that_queues_rises(queued_ns, during):
    class NoProbes:
        def run(self, parallel):
            return {}

    with closing(Scheduler()) as scheduler:
        scheduler.queued_ns = iter([0, queued_ns]).__next__
        asleep = Workload(threading.Event().wait, (0.01,), {})
        Timer(asleep, None, NoProbes, scheduler).window(1)
        scheduler.refresh()
        assert nice() == during
    assert nice() == 0
