"""What each change really does, found without the plugin: to the generated code, and to the time.

python -m benchmarks.plan.truth FILE
"""

import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch._inductor import config
from torch._inductor.graph import GraphLowering

from .changes import COMPILER, HARMLESS, MODELS, build

TURNS = 150
_NAME = re.compile(r"cpp_fused\w*|\b(?:arg|buf|primals_|tangents_)\d\w*")


def compiled(case: str, folder: Path) -> tuple[Callable[[], object], list[str]]:
    """The warm workload, and its generated code without comments or the names of its buffers."""
    sources: list[str] = []
    GraphLowering.save_output_code = sources.append
    workload, change = build(case, folder)
    with change():
        workload()
    kernels = [text for each in sources for text in re.findall(r"r?'''(.*?)'''", each, re.DOTALL)]
    calls = [
        line.strip()
        for each in sources
        for line in each.splitlines()
        if re.match(r"\s+(\w+ = )?(cpp_fused|extern_kernels|torch\.ops|empty_strided)", line)
    ]
    return workload, [*kernels, *(_NAME.sub("_", line) for line in calls)]


def slowdown(before: Callable[[], object], after: Callable[[], object]) -> float:
    """The median ratio of many turns, in each of which a warm call is timed."""

    def seconds(workload: Callable[[], object]) -> float:
        workload()
        start = time.perf_counter()
        workload()
        return time.perf_counter() - start

    return statistics.median(seconds(after) / seconds(before) for _ in range(TURNS)) - 1


def main(target: Path) -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
    # glibc then keeps freed tensors, as it does under the plugin, and page faults decide nothing.
    torch.ones(31 << 18)
    truth = {}
    with tempfile.TemporaryDirectory() as scratch:
        for model in MODELS:
            for case in (case for case in (*COMPILER, *HARMLESS) if case.startswith(model)):
                torch.compiler.reset()
                before, old = compiled(f"{model}-same", Path(scratch))
                after, new = compiled(case, Path(scratch))
                truth[case] = {"code_changed": old != new, "slowdown": slowdown(before, after)}
                print(case, truth[case], flush=True)
    target.write_text(json.dumps(truth))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
