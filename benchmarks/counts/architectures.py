"""Count 16 architectures, eager and compiled, inference and training, and compare with torch.

    python -m benchmarks.counts.architectures FOLDER

It needs timm.
"""

import shutil
import sys
from pathlib import Path

from tabulate import tabulate

from ..harness import Project

HERE = Path(__file__).parent


def sweep(folder: Path, *options: str) -> dict[str, tuple[str, float | None, bool]]:
    """Return each case's verdict, its FLOPs over torch's count, and whether it has a leak."""
    project, counted = Project(folder), folder / "theirs.txt"
    shutil.copy(HERE / "suite.py", folder / "test_suite.py")
    options = (
        "--spyre-work-only",
        "--spyre-baseline-update",
        "-o",
        f"pythonpath={HERE.parents[1]}",
        *options,
    )
    results, _ = project.ours("sweep", *options, THEIRS=counted, OMP_NUM_THREADS=1)
    theirs = dict(line.split() for line in counted.read_text().splitlines())
    found = {}
    for result in results:
        case = result["test"].partition("[")[2].removesuffix("]")
        work = (result.get("candidate") or {}).get("work")
        # A generated kernel holds no product, and its FLOPs are not among torch's.
        ops = [op for op in work["ops"] if op.get("step") != "kernel"] if work else []
        ratio = sum(op.get("flops", 0) for op in ops) / int(theirs[case]) if work else None
        found[case] = result["verdict"], ratio, "leak" in result["metrics"]
    return found


if __name__ == "__main__":
    found = sweep(Path(sys.argv[1]).resolve())
    rows = [(case, *outcome) for case, outcome in found.items()]
    print(tabulate(rows, ("case", "verdict", "ours over torch's", "leak"), floatfmt=".3f"))
