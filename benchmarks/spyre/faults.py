"""Plant faults in a copy of torch-spyre's source, and gate each with the ready suite and no card.

TORCH_SPYRE_SOURCE=CLONE python -m benchmarks.spyre.faults FOLDER [PYTEST OPTIONS]
"""

import sys
from pathlib import Path

from tabulate import tabulate

from .source import NO_CARD, ready_suite, unpack

# Each fault is appended to the module that lists the compiler's passes. The words beside it must
# be in what the failure shows.
FAULTS = {
    "LX planning off": ("LX -> HBM", "def _maybe_scratchpad_planning(graph): pass"),
    "8 cores for 32": (
        "split (",
        """
divide = _distribute_work
def _distribute_work(graph):
    with config.patch(sencores=8):
        divide(graph)
""",
    ),
    "A restickify added": (
        "+ restickify",
        """
collect = collect_spyre_hints
def collect_spyre_hints(graph):
    aten = torch.ops.aten
    for product in graph.find_nodes(op="call_function", target=aten.mm.default):
        node = left = product.args[0]
        with graph.inserting_before(product):
            for op, args, kwargs in 2 * [
                (aten.permute.default, ([1, 0],), {}),
                (aten.clone.default, (), {"memory_format": torch.contiguous_format}),
            ]:
                value = op(node.meta["val"], *args, **kwargs)
                node = graph.call_function(op, (node, *args), kwargs)
                node.meta |= {"val": value, "stack_trace": product.meta.get("stack_trace")}
        product.replace_input_with(left, node)
    collect(graph)
""",
    ),
    "Fusion lost": ("kernels", "def spyre_fuse_nodes(nodes): return nodes"),
    "A quadratic pass": (
        "compare_all_pairs",
        """
def compare_all_pairs(graph):
    for one in graph.operations:
        for other in graph.operations:
            one.get_read_writes().reads & other.get_read_writes().writes
validate = validate_ops
def validate_ops(graph):
    validate(graph)
    compare_all_pairs(graph)
""",
    ),
}


def shown(result: dict, folder: Path) -> str:
    """What a reader of one failure sees: its reason, its causes and the plan's diff."""
    diffs = [folder / path for path in result["artifacts"] if "plan.diff" in path]
    return "\n".join([result["reason"], str(result.get("causes")), *map(Path.read_text, diffs)])


def main(folder: Path, options: list[str]) -> None:
    project, rows = ready_suite(folder / "suite"), []
    source = unpack("HEAD", folder / "compiler")
    _, seconds = project.ours(
        "record", *NO_CARD, "--spyre-baseline-update", *options, PYTHONPATH=source
    )
    print(f"Recording took {seconds:.0f} s.", flush=True)
    for name, (words, code) in ({"None": ("", "")} | FAULTS).items():
        with (unpack("HEAD", source) / "torch_spyre/_inductor/passes.py").open("a") as passes:
            passes.write(code)
        results, _ = project.ours(name, *NO_CARD, *options, PYTHONPATH=source)
        red = [result for result in results if result["verdict"] == "regressed"]
        errors = sum(result["verdict"] == "error" for result in results)
        named = sum(words in shown(result, project.folder) for result in red)
        rows.append([name, f"{len(red)} of {len(results)}", errors, named, words])
        print(*rows[-1], file=sys.stderr, flush=True)
    print(tabulate(rows, ["fault", "regressed", "errors", "that show", "these words"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
