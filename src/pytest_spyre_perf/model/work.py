"""What the counts record."""

from .record import Amount, Count, Record


class Op(Record, frozen=True):
    """What one line of the user's code did with one op on one set of shapes, in one call."""

    name: str
    """`python` for the line's own Python, whose `calls` are the functions and lines that it ran."""
    source: str = ""
    code: str = ""
    inputs: str = ""
    outputs: str = ""
    calls: Amount = 0
    flops: Count = 0
    traffic: Count = 0
    """In bytes, as `allocated` is."""
    allocated: Count = 0
    syncs: Amount = 0
    inner: tuple[str, ...] = ()
    """The ops that did its work, such as `aten::addmm` for `aten::linear`."""
    callers: tuple[str, ...] = ()
    """The user's lines further out. A baseline leaves them out."""
    ms: Amount = 0
    gap_ms: Amount = 0
    """The Python that led up to it."""
    varies: bool = False
    """Whether it differed between calls or processes."""
    mark: str = ""
    """Where git does not track the file, `code` is empty and this short digest stands for it."""


class Work(Record, frozen=True):
    """What one call does."""

    counts: dict[str, tuple[Count, Count]]
    """The least and the most that was seen of each count."""
    ops: tuple[Op, ...] = ()
    lines: tuple[Op, ...] = ()
    total_ms: Amount | None = None
    """The whole call, on the scale of its ops' times. None where they were not timed."""
    compiled: bool = False
    """Then the ops are those of the eager program, and the Python that of the compiled one."""
    size: int = 0
    """How many ops did the work, as a measure of how large a trace would be."""
    unknown: tuple[str, ...] = ()
    """Ops that have no formula for their FLOPs."""
