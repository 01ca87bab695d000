"""This module keeps torchrun's ranks in step, so that their collectives cannot deadlock."""

import os
import statistics
import time
from collections import Counter
from typing import Any

import msgspec
from msgspec.structs import replace

from ..model import Run
from ..rules.metrics import WALL
from ..rules.thresholds import Thresholds
from ..stats.steady import settled
from ..text.errors import InputError
from ..text.quantities import format_ms
from .collectors.compile import CompileWatch
from .timer import Timer
from .warmup import SLOW_CALL_MS

_POLL_S = 0.001
_MOST_ROUNDS = 8


class Ranks:
    """The ranks talk through torchrun's own store, which leaves the test's process groups alone."""

    def __init__(self, patience_s: float) -> None:
        from torch.distributed.rendezvous import rendezvous  # Some builds of torch lack it.

        self.rank, self.size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        self._patience_s = patience_s
        self._store: Any = next(rendezvous("env://"))[0]
        self._session = self._store.add(f"spyre_perf/sessions/{self.rank}", 1)
        self._visits: Counter[str] = Counter()
        self._scope, self._exchanges = "", 0

    def enter(self, test: str) -> None:
        """Begin a test. Each test has its own keys, so one that goes wrong spares the next."""
        self._visits[test] += 1
        self._scope = f"spyre_perf/{self._session}/{test!a}/{self._visits[test]}"
        self._exchanges = 0

    def leave(self, *, passed: bool) -> None:
        """Release any rank that waits for this one. Later calls for the same test do nothing."""
        self._store.compare_set(f"{self._scope}/left/{self.rank}", "", str(int(passed)))

    def failed(self) -> list[int]:
        """Return the ranks on which this test did not pass."""
        return [rank for rank in range(self.size) if self._wait("left", rank) != b"1"]

    def most(self, value: float) -> float:
        """Return the largest `value` that any rank gave."""
        return max(map(float, self._gather(repr(float(value)).encode())))

    def warm_up(
        self, timer: Timer, watch: CompileWatch, calls: int | None, thresholds: Thresholds
    ) -> list[float]:
        """Make equally many calls on every rank, until no rank compiles or gets faster."""
        curve: list[float] = []
        length = 1 if calls is None else calls
        for _ in range(_MOST_ROUNDS):
            times = [timer.window(1).samples_ms[WALL][0] for _ in range(length)]
            curve += times
            if calls is not None:
                break
            call_ms = self.most(statistics.median(times))
            is_steady = settled(times, thresholds) or call_ms > SLOW_CALL_MS
            if not self.most(bool(watch.poll()) or not is_steady):
                break
            length = max(3, min(300, int(150 / max(call_ms, 1e-3))))
        return curve

    def count(self, seconds: float, call_ms: float) -> int:
        """Return how many calls the slowest rank can make in this time."""
        return min(2000, int(seconds * 1e3 / max(self.most(call_ms), 1e-3)))

    def slowest(self, run: Run) -> Run:
        """Give every rank the same run: each metric at its worst, and the slowest's trace."""
        runs = [msgspec.json.decode(x, type=Run) for x in self._gather(msgspec.json.encode(run))]
        if broken := next((one for one in runs if one.error), None):
            return broken
        if WALL not in run.timings.metrics:
            return runs[0]
        walls = [one.timings.metrics[WALL].value for one in runs]
        slowest = runs[walls.index(max(walls))]
        metrics = {
            name: max(
                (one.timings.metrics.get(name, series) for one in runs), key=lambda s: s.value
            )
            for name, series in slowest.timings.metrics.items()
        }
        each = ", ".join(f"rank {rank} {format_ms(ms)}" for rank, ms in enumerate(walls))
        return replace(
            slowest,
            timings=replace(slowest.timings, metrics=metrics, blocks={}),
            environment=runs[0].environment,
            inputs=runs[0].inputs,
            drift=max((one.drift for one in runs), key=abs),
            notes=(*slowest.notes, f"gated on the slowest rank: {each}"),
        )

    def _gather(self, data: bytes) -> list[bytes]:
        self._exchanges += 1
        self._store.set(f"{self._scope}/{self._exchanges}/{self.rank}", data)
        return [self._wait(str(self._exchanges), rank) for rank in range(self.size)]

    def _wait(self, step: str, rank: int) -> bytes:
        key, left = (f"{self._scope}/{name}/{rank}" for name in (step, "left"))
        for _ in range(int(self._patience_s / _POLL_S) + 1):
            gone = self._store.check([left])
            if self._store.check([key]):
                return bytes(self._store.get(key))
            if gone:
                break
            time.sleep(_POLL_S)
        raise InputError(
            f"rank {rank} did not reach this measurement: it failed, skipped or hung; every rank "
            "must make the same spyre_profile calls"
        )
