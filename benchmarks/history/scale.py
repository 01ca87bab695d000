"""Time and memory of a large history, and of large imports.

python -m benchmarks.history.scale
"""

import json
import random
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from tests.support import browser, peer_files

from ..harness import Project, command

SERIES = 1000


def table(path: Path, commits: range) -> None:
    """Every tenth series has a step."""
    draw = random.Random(0)
    with path.open("w") as file:
        file.write("commit,date,test,metric,value,unit\n")
        for commit in commits:
            for test in range(SERIES):
                value = draw.lognormvariate(0.2 * (test % 10 == 0 and commit > test), 0.02)
                file.write(
                    f"c{commit},{1700000000 + commit},t.py::test_{test},wall,{value:.5},ms\n"
                )


def main(folder: Path) -> None:
    """Each row is a whole process."""
    Project(folder).commit()
    table(folder / "one.csv", range(5000, 5001))
    rows = []
    for points in (100, 1000):
        table(folder / "all.csv", range(points))
        for store in (f"store{points}", f"git:store{points}"):
            for label, args in (
                ("add one run to an empty store", ("add", "one.csv", "--store", f"{store}-empty")),
                (f"add {points} runs", ("add", "all.csv", "--store", store)),
                ("add one more", ("add", "one.csv", "--store", store)),
                ("changes", ("changes", "--store", store)),
            ):
                rows.append((f"{store}: {label}", *command(folder, "history", *args)))
    rows.append(
        (
            "show --html",
            *command(folder, "history", "show", "--store=store1000", "--html=index.html"),
        )
    )
    start = time.perf_counter()
    with browser.launched() as chromium, browser.opened(chromium, folder / "index.html") as page:
        assert browser.charts(page)
        rows.append(("start Chromium and draw a chart", time.perf_counter() - start, None))
    for make in (peer_files.pytest_benchmark, peer_files.google):
        for count in (10_000, 100_000):
            (folder / "peer.json").write_text(json.dumps(make(count=count)))
            label = f"{count} of {make.__name__}"
            rows.append(
                (f"add {label}", *command(folder, "history", "add", "peer.json", "--commit=c"))
            )
            rows.append((f"diff {label}", *command(folder, "diff", "peer.json", "peer.json")))
    print(tabulate(rows, ("", "seconds", "peak MiB"), "github", floatfmt=("", ".2f", ".0f")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
