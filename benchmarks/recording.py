"""What an update of the compiled Granite example costs, against a plain run.

python -m benchmarks.recording
"""

import shutil
import statistics
import tempfile
from pathlib import Path

from .harness import Project

EXAMPLES = Path(__file__).parent.parent / "examples"
TEST = "test_granite.py::test_granite_prefill"


def main(rounds: int = 3) -> None:
    """The binaries are already in the cache, and the plain run is one process."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch))
        for name in ("granite.py", "test_granite.py"):
            shutil.copy(EXAMPLES / name, scratch)
        project.commit()
        project.ours("warm", TEST)
        rows = []
        for _ in range(rounds):
            (result,), update_s = project.ours("update", TEST, "--spyre-baseline-update")
            plain_s = project.ours("plain", TEST, "--spyre-confirm-time=0")[1]
            rows.append((plain_s, update_s, result["processes"]))
    plain_s, update_s, processes = map(statistics.fmean, zip(*rows, strict=True))
    print(f"A plain run takes {plain_s:.1f} s.")
    print(
        f"An update takes {update_s:.1f} s in {processes:.1f} processes: {update_s / plain_s:.2f}x."
    )


if __name__ == "__main__":
    main()
