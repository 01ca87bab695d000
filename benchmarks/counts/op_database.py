"""Count the samples of torch's own op database, forward and backward, and compare with torch.

python -m benchmarks.counts.op_database
"""

import itertools
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

from pytest_spyre_perf.devices import Cpu
from pytest_spyre_perf.measure.collectors.work.counter import WorkCounter
from pytest_spyre_perf.measure.workload import Workload

from .products import by_torch, only_products_counted

SAMPLES = 6


def calls(info) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the first samples of one op, each without and with its backward pass."""
    dtypes = info.supported_dtypes("cpu")
    dtype = torch.float32 if torch.float32 in dtypes else min(dtypes, key=str, default=None)
    trains = info.supports_autograd and dtype is torch.float32
    samples = info.sample_inputs("cpu", dtype, requires_grad=trains) if dtype else ()
    for sample in itertools.islice(samples, SAMPLES):

        def forward(sample=sample):
            return info(sample.input, *sample.args, **sample.kwargs)

        def backward(forward=forward):
            outputs = [x for x in tree_leaves(forward()) if getattr(x, "requires_grad", False)]
            torch.autograd.backward(outputs, [torch.ones_like(each) for each in outputs])

        yield "forward", torch.no_grad()(forward)
        if trains:
            yield "backward", backward


def outcome(call: Callable[[], object]) -> str:
    try:
        theirs = by_torch(call)
    except Exception:
        theirs = 0
    try:
        call()
    except Exception:
        return "does not run by itself"
    try:
        with only_products_counted():
            work = WorkCounter(Workload(call, (), {}), Cpu(), Path.cwd(), compiled=False).count()
    except Exception:
        return "crashes"
    if not theirs:
        return "counted, with no other count"
    return "agrees" if abs(work.counts["flops"][1] / theirs - 1) <= 0.02 else "differs"


def sweep(infos: Sequence) -> dict[str, Counter[str]]:
    """Return, for each outcome, how many calls of which op had it."""
    found = defaultdict(Counter)
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        for info in infos:
            for direction, call in calls(info):
                found[outcome(call)][f"{info.full_name} {direction}"] += 1
    return found


if __name__ == "__main__":
    print(f"{len(op_db)} ops")
    for name, ops in sweep(op_db).items():
        print(
            f"{name}: {ops.total()} calls",
            *(ops if name in ("crashes", "differs") else ()),
            sep="; ",
        )
