"""What the counts record."""

from typing import Literal

from .record import Amount, Count, Record

StepKind = Literal["kernel", "library", "fallback", "fx", "bundle", "spyre"]
"""A kernel that the compiler generated, a call of a library that it chose, an op that it left to
eager code, an op of the graph of a backend other than Inductor, a kernel for Spyre, or one of the
ops inside such a kernel."""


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
    step: StepKind | None = None
    """What it is in a compiled graph. An op that runs outside any graph has none."""
    body: str = ""
    """A digest of what else decides its cost, such as a kernel's loops or a call's strides."""
    text: str = ""
    """A digest of a kernel's generated code, which differs with the plan's `target`."""
    parts: tuple["Op", ...] = ()
    """For a kernel, what each of the user's lines put into it."""
    relayouts: Amount = 0
    traits: dict[str, str] = {}
    """What Spyre's compiler decided for it: its `split`, `input`, `output` and `loop`."""
    predicted_ms: Amount = 0
    """For a bundle, the time that Spyre's compiler expects. Its ops share that by their bytes."""
    beneath: Amount = 0
    """For a line's Python, the steps that ran inside the user's functions that it called."""


class SpyrePlan(Record, frozen=True):
    """What a plan for Spyre has besides."""

    predicted_ms: Amount | None
    """The compiler's estimate for one call. None where it could not price every op."""
    cost_model: str
    """A digest of the code that made the estimate. It is empty in a build that has none."""
    back_end_input: str
    """A digest of the files that IBM's tools build the kernels from."""


class Plan(Record, frozen=True):
    """What identifies the compiled graphs of one call. Their steps are among its ops."""

    digest: str
    """It ignores names, addresses, paths, line numbers and the machine."""
    text: str
    """A digest of the generated code itself, which only compares on an equal `target`."""
    target: str
    """The vector instructions and the number of threads that the code was generated for."""
    graphs: int
    spyre: SpyrePlan | None = None


class CompileCost(Record, frozen=True):
    """The calls that Python made while it compiled one measurement."""

    calls: int
    functions: dict[str, int]
    """The calls beneath each of the costliest functions, by `file:function`."""
    lines: dict[str, int] = {}
    """Where each of those functions begins. A baseline leaves them out."""


class Work(Record, frozen=True):
    """What one call does."""

    counts: dict[str, tuple[Count, Count]]
    """The least and the most that was seen of each count."""
    ops: tuple[Op, ...] = ()
    lines: tuple[Op, ...] = ()
    total_ms: Amount | None = None
    """The whole call, on the scale of its ops' times. None where they were not timed."""
    compiled: bool = False
    """Whether these are the ops of an eager call that stood in for compiled code."""
    size: int = 0
    """How many ops did the work, as a measure of how large a trace would be."""
    unknown: tuple[str, ...] = ()
    """Ops that have no formula for their FLOPs."""
    plan: Plan | None = None
    at_peak: tuple[Op, ...] = ()
    """The lines whose tensors are alive at the peak of memory, with their bytes as `allocated`."""
