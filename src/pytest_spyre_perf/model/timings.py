"""These records hold what the stopwatch measures."""

from typing import Annotated, Any

from msgspec import Meta

from .record import Amount, Record


class Series(Record, frozen=True):
    """A series is one metric in one process, in ms, or in MiB for memory and s for compiling."""

    value: Amount
    """`value` is what one call costs, with its share of the costs that recur."""
    error: Amount
    """`error` is the relative standard error of `value` within the process."""
    p50: Amount
    p95: Amount
    mean: Amount
    count: int


class Process(Record, frozen=True):
    """This holds the timings of one process, which is the unit of evidence for a verdict."""

    metrics: dict[str, Series]
    levels: tuple[dict[str, Any], ...] = ()
    """Only release 0.1 wrote `levels`, so they mark a baseline as outdated."""
    compile_cached: bool = False
    """Up to release 0.2, `compile_cached` said that a compile had skipped the front end."""
    blocks: dict[str, tuple[Amount, ...]] = {}
    """`blocks` gives each host metric and each probe a time for every stretch of samples."""
    neighbours: Amount = 0.0
    """Up to release 0.2, `neighbours` was the share of free CPU time that other programs used."""
    stream_mb: Annotated[int, Meta(ge=0, le=1024)] = 0
    """In release 0.1, `stream_mb` was the size of a probe that is no longer run."""
    queueing: Amount = 0.0
    """`queueing` is the log of the factor by which waiting for a CPU may have slowed samples."""
    own_plan: bool = False
    """`own_plan` says that the process compiled for itself, with a planner whose plans vary."""

    build_s: Amount = 0.0
    """`build_s` is the compile time that went to building binaries, which a cache may save."""
    earlier_tests: int = 0
    """`earlier_tests` counts the process's earlier measurements, which paid start-up costs."""
