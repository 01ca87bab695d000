"""What the stopwatch records."""

from typing import Annotated

from msgspec import Meta

from .record import Amount, Record


class Series(Record, frozen=True):
    """One metric in one process: milliseconds, but MiB for memory and seconds for compile."""

    value: Amount
    """What one call costs, with its share of the costs that recur."""
    error: Amount
    """Relative standard error of `value` within the process."""
    p50: Amount
    p95: Amount
    mean: Amount
    count: int


class Level(Record, frozen=True):
    """In baselines of release 0.1: the workload's times while the machine ran at one speed."""

    canary_ms: Amount
    """A fixed piece of work on the calling thread, timed beside the samples."""
    values: dict[str, Amount]
    """The centre of each host metric."""
    parallel_canary_ms: Amount | None = None
    """The same on all of torch's threads, for a workload that uses them."""
    waiting: Amount = 0.0
    """Time that its threads spent queueing for a CPU, as a share of wall time."""


class Process(Record, frozen=True):
    """The timings of one process: the unit of evidence."""

    metrics: dict[str, Series]
    levels: tuple[Level, ...] = ()
    """Written by release 0.1 only, quietest first."""
    compile_cached: bool = False
    """Written up to release 0.2 only, when a compile could skip the front end."""
    blocks: dict[str, tuple[Amount, ...]] = {}
    """For each stretch of samples, its host metrics and the time of each probe beside them."""
    neighbours: Amount = 0.0
    """Written up to release 0.2 only: the share of the free CPU time that others used."""
    stream_mb: Annotated[int, Meta(ge=0, le=1024)] = 0
    """Written by release 0.1 only: the size of a probe that is no longer run."""
    queueing: Amount = 0.0
    """The log of how many times faster its samples could have been without waiting for a CPU."""
    own_plan: bool = False
    """Whether it compiled for itself, with a planner whose plans vary."""

    build_s: Amount = 0.0
    """The part of compiling that went to building binaries, which a cache may or may not save."""
    earlier_tests: int = 0
    """How many measurements came before this one in its process. Each pays some start-up costs."""
