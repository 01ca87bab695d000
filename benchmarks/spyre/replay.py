"""Gate each of torch-spyre's commits against the one before it, with the ready suite and no card.

    TORCH_SPYRE_SOURCE=CLONE python -m benchmarks.spyre.replay FOLDER FIRST_COMMIT

Each commit that touches the package takes over a minute of one core. A run can be resumed.
"""

import json
import sys
from pathlib import Path

from tabulate import tabulate

from ..harness import OURS, command
from .source import NO_CARD, git, ready_suite, unpack


def gate(commit: str, folder: Path) -> list[dict]:
    """Compare one commit with the stored baselines, and then make it the baseline."""
    project, saved = ready_suite(folder / "suite"), folder / f"{commit}.json"
    if not saved.exists():
        package = unpack(commit, folder / "compiler")
        project.pytest(OURS, *NO_CARD, f"--spyre-json={saved}", PYTHONPATH=package)
        command(project.folder, "baselines", "accept", "--all", saved)
    return json.loads(saved.read_text())["results"]


def row(commit: str, results: list[dict]) -> list[object]:
    moved = [result["plan_change"] for result in results if result.get("plan_change")]
    sizes = sorted(change["size"] for change in moved)
    return [
        commit,
        sum(result["verdict"] == "error" for result in results),
        len(moved),
        f"{sizes[0]:+.1%} to {sizes[-1]:+.1%}" if sizes else "",
        sum(not result.get("same_work") for result in results),
        sum(result["failed"] for result in results),
        git("log", "-1", "--format=%s", commit)[:70],
    ]


def main(folder: Path, first: str) -> None:
    everything = git("log", "--reverse", "--format=%h", f"{first}..HEAD").split()
    commits = git("log", "--reverse", "--format=%h", f"{first}..HEAD", "--", "torch_spyre").split()
    tests = len(gate(first, folder))
    rows = [row(commit, gate(commit, folder)) for commit in commits]
    headers = ["commit", "errors", "plans changed", "by", "for the card", "red", "subject"]
    print(tabulate([each for each in rows if any(each[1:6])], headers, disable_numparse=True))
    print(f"{len(commits)} of {len(everything)} commits touch the package. Of those:")
    print(f"  {sum(not each[1] for each in rows)} compile all {tests} tests,")
    print(f"  {sum(bool(each[2]) for each in rows)} change a plan,")
    print(f"  {sum(bool(each[5]) for each in rows if not each[2])} are red with no plan changed.")
    timed = sum(each[4] for each in rows)
    print(f"The card would time {timed} of their {tests * len(rows)} tests.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
