"""What an update of the compiled Granite example costs, and whether its forks differ.

python -m benchmarks.recording
"""

import shutil
import statistics
import tempfile
from math import log
from pathlib import Path

from .harness import Project

EXAMPLES = Path(__file__).parent.parent / "examples"
TEST = "test_granite.py::test_granite_prefill"
UPDATE = ("--spyre-baseline-update", "--spyre-runs=5")


def spread(results: list[dict], first: int) -> float:
    """Of the log wall times of the processes from `first` on."""
    processes = results[0]["candidate"]["processes"][first:]
    return statistics.stdev(log(process["metrics"]["wall"]["value"]) for process in processes)


def main(rounds: int = 4) -> None:
    """With a warm compile cache. The first process of a baseline is pytest's own."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch))
        for name in ("granite.py", "test_granite.py"):
            shutil.copy(EXAMPLES / name, scratch)
        project.ours("warm", TEST)
        unforked = Path(scratch, "unforked.py")
        unforked.write_text("from pytest_spyre_perf.workers import forks\nforks._safe = bool\n")
        rows = []
        for _ in range(rounds):
            forked, forked_s = project.ours("forked", TEST, *UPDATE)
            fresh, fresh_s = project.ours("fresh", TEST, *UPDATE, "-punforked")
            plain_s = project.ours("plain", TEST, "--spyre-runs=1", "--spyre-tolerance=900%")[1]
            rows.append((plain_s, forked_s, fresh_s, spread(forked, 1), spread(fresh, 1)))
    plain_s, forked_s, fresh_s, forks, fresh = map(statistics.fmean, zip(*rows, strict=True))
    print(f"A plain run takes {plain_s:.1f} s.")
    for label, seconds, between in (("forked", forked_s, forks), ("fresh", fresh_s, fresh)):
        print(
            f"An update, {label}: {seconds:.1f} s, {seconds / plain_s:.2f}x; spread {between:.1%}."
        )


if __name__ == "__main__":
    main()
