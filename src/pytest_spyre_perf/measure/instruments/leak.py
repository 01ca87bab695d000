"""This instrument finds a leak, which is memory that calls keep and go on keeping.

A look at the allocators' totals clears nearly every workload at almost no cost. Only one that
fails that look is called for longer, to see whether its growth lasts and which line causes it.
"""

from collections import Counter

from ...model import Op, Reading
from ...rules.metrics import LEAK, METRICS, MIB
from ...stats.series import exactly
from ...system.clock import REAL_NS
from ..collectors.memory_level import SMALL_OBJECT, Level, sees_tensors, tidied_level
from ..collectors.work import holdings
from ..collectors.work.counter import no_collection
from ..collectors.work.lines import Line, UserFiles
from ..interference import repeating
from ..subject import Subject
from .base import Instrument, Order, added

_SUSPICIOUS_BYTES = METRICS[LEAK].least_growth * MIB / 2
"""This is half the least leak, since a stretch of calls may catch too few of a rare one's turns."""
_SUSPICIOUS_WHEN_BLIND = 16
"""Where the totals miss a tensor's data, the few bytes that describe it have to give it away."""
_LOOK_MS, _MOST_LOOK_CALLS = 20, 500
_SLOW_CALL_MS = 1000
"""More calls of this length would cost too much, so what the stopwatch saw has to do."""
_ONE_OFF_BYTES, _OBJECTS_OF_A_SAMPLE = 16 << 10, 200
"""The stopwatch itself keeps less than this many bytes in all, and small objects for each call."""
_LEAST_ROUND = 8
_LONGEST_SEARCH_NS = 30e9
"""What a C++ library keeps belongs to no line, so the search for one has to end some time."""


class Leak(Instrument):
    """The leak is measured once, since a later reading would find the same."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._found: tuple[float, tuple[Op, ...]] | None = None

    def read(self, reading: Reading, order: Order) -> Reading:
        if not self.bench.computes or reading.run.error:
            return reading
        if self._found is None:
            with repeating(), self.bench.watch.looking_away():
                self._found = self._measure()
        leaked_bytes, lines = self._found
        return added(reading, {LEAK: exactly(leaked_bytes / MIB)}, leaking_lines=lines)

    def _measure(self) -> tuple[float, tuple[Op, ...]]:
        """Return the bytes that each call keeps, and the lines that allocate them."""
        sees_data = sees_tensors(self.bench.target)
        threshold = _SUSPICIOUS_BYTES if sees_data else _SUSPICIOUS_WHEN_BLIND
        calls = round(self.bench.agreed(self._calls_that_showed_growth(threshold)))
        if not calls:
            return 0.0, ()
        self.bench.progress("looking for a leak")
        calls = max(calls, _LEAST_ROUND)
        if not (growth := self._lasting_growth(calls, threshold)):
            return 0.0, ()
        files = UserFiles(self.bench.root)
        by_line, object_bytes = self._growth_by_line(files, calls, growth.least_bytes)
        total = growth.bytes + growth.small_objects * object_bytes
        total = total if sees_data else max(total, sum(by_line.values()))
        return (total, holdings.as_rows(by_line, files)) if total > _SUSPICIOUS_BYTES else (0.0, ())

    def _calls_that_showed_growth(self, threshold: float) -> int:
        """The stopwatch's many calls show a rare leak, and a few more show one of small objects."""
        sampled, growth = self.subject.growth_while_timed
        # If the heap shrank, old garbage was freed meanwhile, and that may hide a leak.
        kept = abs(growth.bytes)
        kept += SMALL_OBJECT * max(0, growth.small_objects - _OBJECTS_OF_A_SAMPLE)
        if self.bench.agreed(sampled * (kept - threshold) > _ONE_OFF_BYTES):
            return sampled
        call_ms = max(self.bench.agreed(self.subject.call_ms), 1e-3)
        if self.bench.timed and call_ms > _SLOW_CALL_MS:
            return 0
        calls = min(_MOST_LOOK_CALLS, max(1, int(_LOOK_MS / call_ms)))
        if not self.bench.timed:  # There were no other calls, so these must show a rare leak too.
            calls = max(calls, min(_LEAST_ROUND, int(_SLOW_CALL_MS / call_ms)))
        with no_collection():  # All that these calls leave is then in the youngest generation.
            # A few calls may pay for something that happens once, so longer looks must agree.
            for factor in (1, 2, 4):
                grew = self._growth(factor * calls, generation=0).rough_bytes > threshold
                if not self.bench.agreed(grew):
                    return 0
        return calls

    def _lasting_growth(self, calls: int, threshold: float) -> Level | None:
        """Double the calls until the growth stops, as a cache's does, or has clearly lasted."""
        start, rounds, thresholds = REAL_NS(), 0, self.bench.thresholds
        while True:
            growth, rounds = self._growth(calls, generation=2), rounds + 1
            if not self.bench.agreed(growth.rough_bytes > threshold):
                return None
            lasted = (
                (REAL_NS() - start) / 1e9 > thresholds.leak_lasts_s
                or calls > thresholds.leak_lasts_calls
                or calls * growth.bytes > thresholds.leak_lasts_mb * MIB
            )
            if self.bench.agreed(lasted and rounds > 1):
                return growth
            calls *= 1 if self.bench.agreed(lasted) else 2

    def _growth(self, calls: int, generation: int) -> Level:
        device = self.bench.target
        before = first = tidied_level(device, generation)
        if generation == 0:  # A second reading shows how many small objects a reading itself keeps.
            before = tidied_level(device, generation)
        self._call(calls)
        after = tidied_level(device, generation)
        objects = after.small_objects - (before.small_objects - first.small_objects)
        # One kind of memory that happens to shrink must not hide a leak of the other kind.
        highest = Level(max(after.bytes, before.bytes), max(objects, before.small_objects))
        return highest.growth_since(before, calls)

    def _growth_by_line(
        self, files: UserFiles, most_calls: int, expected: float
    ) -> tuple[dict[Line, float], float]:
        """Return each line's growth for one call, and the mean size of Python's small objects.

        Where autograd's history grows, the lines that keep it are blamed for all that it holds.
        """
        tensors = holdings.TensorHoldings(files)

        def held_after(calls: int) -> tuple[Counter[Line], Counter[Line], float]:
            with tensors.watching():
                self._call(calls)
            tidied_level(self.bench.target, generation=2)
            in_python, object_bytes = holdings.python_holdings(files)
            return in_python + tensors.now(), tensors.history(), object_bytes

        deadline_ns = REAL_NS() + _LONGEST_SEARCH_NS
        with holdings.python_heap_traced():
            # State that every call replaces, such as gradients, is in both readings.
            (first, first_steps, _), calls, found = held_after(1), 0, False
            while not calls or self.bench.agreed(not found and calls < most_calls):
                more = max(_LEAST_ROUND, 3 * calls)
                (last, last_steps, object_bytes), calls = held_after(more), calls + more
                kept, steps = last - first, last_steps - first_steps
                found = bool(steps) or kept.total() > calls * expected / 4
                found |= REAL_NS() > deadline_ns
        if steps:
            total = max(expected, kept.total() / calls)
            return {
                line: total * each / steps.total() for line, each in steps.items()
            }, object_bytes
        return {line: size / calls for line, size in kept.items()}, object_bytes

    def _call(self, calls: int) -> None:
        workload, synchronize = self.subject.workload, self.bench.device.synchronize
        for _ in range(calls):
            workload.tokens.begin()
            workload.call()
        if synchronize:
            synchronize()
