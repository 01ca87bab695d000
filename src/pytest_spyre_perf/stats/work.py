"""This module combines counts of the same work from several calls or processes."""

import hashlib
import statistics
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from ..model import Op, Work


def identity(op: Op) -> Hashable:
    """Return a key for what an op does, apart from its line and from a kernel's arbitrary name."""
    each_call = op.flops / (op.calls or 1), op.traffic / (op.calls or 1)
    named = () if op.step in ("kernel", "bundle") else (op.name, op.inputs, op.outputs)
    return *named, op.body, op.text, each_call


def digest(content: object) -> str:
    """Return a short digest of anything whose `repr` is the same in every process."""
    return hashlib.blake2b(repr(content).encode(errors="replace"), digest_size=8).hexdigest()


def mark(code: str) -> str:
    """Return a digest that tells a file's lines apart, and is too short to reveal their text."""
    return f"{zlib.crc32(code.encode(errors='replace')) & 0xFFFF:04x}"


def place(op: Op) -> tuple[str, str, str]:
    """Return a key for where an op is called from. A line that only moved keeps its key."""
    return op.name, op.source.rpartition(":")[0], op.mark or mark(op.code)


def merged(works: Sequence[Work]) -> Work:
    """Return the first one's rows with median times, marking those in which the others differ."""
    first = works[0]
    counts = {
        name: (min(least for least, _ in spans), max(most for _, most in spans))
        for name in first.counts
        for spans in [[work.counts[name] for work in works if name in work.counts]]
    }
    timed = [work for work in works if work.total_ms]
    total_ms = statistics.median(work.total_ms or 0 for work in timed) if timed else None
    # The machine's speed differed between processes, so each op's share of the call is pooled.
    scales = [(total_ms or 0) / work.total_ms if work.total_ms else None for work in works]
    return replace(
        first,
        counts=counts,
        ops=_rows([work.ops for work in works], scales),
        lines=_rows([work.lines for work in works], [1.0] * len(works)),
        total_ms=total_ms,
    )


def _rows(tables: Sequence[Sequence[Op]], scales: Sequence[float | None]) -> tuple[Op, ...]:
    keyed = [
        {(op.source, op.name, op.inputs, op.outputs, identity(op)): op for op in table}
        for table in tables
    ]
    calls = [Counter({key: op.calls for key, op in table.items()}) for table in keyed]
    ever = {key: op for table in reversed(keyed) for key, op in table.items()}
    varying = {place(op) for table in tables for op in table if op.varies}
    varying |= {place(op) for key, op in ever.items() if len({each[key] for each in calls}) > 1}
    times = defaultdict(list)
    for table, scale in zip(keyed, scales, strict=True):
        if scale:
            for key, op in table.items():
                times[key].append((op.ms * scale, op.gap_ms * scale))
    # A place that only another call reached must be known to vary too.
    elsewhere = {place(op): replace(op, calls=0, flops=0, traffic=0) for op in ever.values()}
    for op in tables[0]:
        elsewhere.pop(place(op), None)
    rows = []
    for key, op in keyed[0].items():
        ms, gap_ms = map(statistics.median, zip(*times[key] or [(0.0, 0.0)], strict=True))
        rows.append(replace(op, ms=ms, gap_ms=gap_ms, varies=place(op) in varying))
    return (*rows, *(replace(op, ms=0, gap_ms=0, varies=True) for op in elsewhere.values()))
