"""These records hold what the counts found in one call."""

from typing import Literal

from .record import Amount, Count, Record

StepKind = Literal["kernel", "library", "fallback", "fx", "bundle", "spyre"]
"""A step is a kernel that the compiler generated, a call of a library that it chose, an op that
it left to eager code, an op of the graph of a backend other than Inductor, a kernel for Spyre,
or one of the ops inside such a kernel."""


class Op(Record, frozen=True):
    """This record holds what one line of the user's code did with one op on one set of shapes,
    in one call."""

    name: str
    """A line's own Python has the name `python`, and its `calls` are the functions and lines it
    ran."""
    source: str = ""
    code: str = ""
    inputs: str = ""
    outputs: str = ""
    calls: Amount = 0
    flops: Count = 0
    traffic: Count = 0
    """`traffic` and `allocated` are in bytes."""
    allocated: Count = 0
    syncs: Amount = 0
    inner: tuple[str, ...] = ()
    """`inner` holds the ops that did its work, such as `aten::addmm` for `aten::linear`."""
    callers: tuple[str, ...] = ()
    """`callers` holds the user's lines further out. A baseline leaves them out."""
    ms: Amount = 0
    gap_ms: Amount = 0
    """`gap_ms` is the time in the Python that led up to the op."""
    varies: bool = False
    """`varies` says whether the row differed between calls or processes."""
    mark: str = ""
    """Where git does not track the file, `code` is empty and this short digest stands for it."""
    step: StepKind | None = None
    """`step` is the op's role in a compiled graph. An op that runs outside any graph has none."""
    body: str = ""
    """`body` is a digest of what else decides the cost, such as a kernel's loops or a call's
    strides."""
    text: str = ""
    """`text` is a digest of a kernel's generated code, which differs with the plan's `target`."""
    parts: tuple["Op", ...] = ()
    """For a kernel, `parts` holds what each of the user's lines put into it."""
    relayouts: Amount = 0
    traits: dict[str, str] = {}
    """`traits` holds what Spyre's compiler decided: the `split`, `input`, `output` and `loop`."""
    predicted_ms: Amount = 0
    """This is the time that Spyre's compiler expects of a bundle. Its ops share that by their
    bytes."""
    beneath: Amount = 0
    """For a line's Python, `beneath` counts the steps inside the user's functions that it
    called."""


class SpyrePlan(Record, frozen=True):
    """This record holds what only a plan for Spyre has."""

    predicted_ms: Amount | None
    """This is the compiler's estimate for one call, or None where it could not price every op."""
    cost_model: str
    """`cost_model` is a digest of the code that made the estimate. It is empty in a build that
    has none."""
    back_end_input: str
    """`back_end_input` is a digest of the files that IBM's tools build the kernels from."""


class Plan(Record, frozen=True):
    """This record holds what identifies the compiled graphs of one call. Their steps are among
    its ops."""

    digest: str
    """`digest` ignores names, addresses, paths, line numbers and the machine."""
    text: str
    """`text` is a digest of the generated code itself, which only compares on an equal `target`."""
    target: str
    """`target` is the vector instructions and the number of threads that the code was generated
    for."""
    graphs: int
    spyre: SpyrePlan | None = None


class CompileCost(Record, frozen=True):
    """This record holds the calls that Python made while it compiled one measurement."""

    calls: int
    functions: dict[str, int]
    """`functions` holds the calls beneath each of the costliest functions, by `file:function`."""
    lines: dict[str, int] = {}
    """`lines` says where each of those functions begins. A baseline leaves them out."""


class Work(Record, frozen=True):
    """This record holds what one call does."""

    counts: dict[str, tuple[Count, Count]]
    """`counts` holds the least and the most that was seen of each count."""
    ops: tuple[Op, ...] = ()
    lines: tuple[Op, ...] = ()
    total_ms: Amount | None = None
    """`total_ms` is the whole call on the scale of its ops' times, or None if they were not
    timed."""
    compiled: bool = False
    """`compiled` says whether these are the ops of an eager call that stood in for compiled
    code."""
    size: int = 0
    """`size` says how many ops did the work, as a measure of how large a trace would be."""
    unknown: tuple[str, ...] = ()
    """`unknown` holds ops that have no formula for their FLOPs."""
    plan: Plan | None = None
    at_peak: tuple[Op, ...] = ()
    """`at_peak` holds the lines whose tensors are alive at the peak of memory, with their bytes
    as `allocated`."""
