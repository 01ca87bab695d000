"""Record the Granite prefill, gate it unchanged, then gate a model with a wider MLP."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TEST = f"{Path(__file__).with_name('test_granite.py')}::test_granite_prefill"
STEPS = [
    ("Record a baseline", ["--spyre-baseline-update"], {}, ("recorded",)),
    ("Gate the same code", [], {}, ("ok", "improved")),
    ("Gate a model with a 16x wider MLP", [], {"GRANITE_MLP_WIDTH": "6144"}, ("regressed",)),
]


def main() -> int:
    scratch = Path(tempfile.mkdtemp(prefix="spyre-demo-"))
    results, page = scratch / "results.json", scratch / "report.html"
    command = [
        sys.executable,
        "-m",
        "pytest",
        TEST,
        "-q",
        "--disable-warnings",
        "--show-capture=no",
    ]
    command += [f"--spyre-baseline-dir={scratch / 'baselines'}", f"--spyre-json={results}"]
    command += [f"--spyre-artifacts={scratch / 'spyre-artifacts'}", f"--spyre-html={page}"]
    for number, (title, options, variables, expected) in enumerate(STEPS, 1):
        print(f"\n## {number}. {title}\n", flush=True)
        results.unlink(missing_ok=True)
        # One thread, so that whatever else runs on a small machine disturbs it less.
        subprocess.run(command + options, env={"OMP_NUM_THREADS": "1", **os.environ, **variables})
        found = json.loads(results.read_text())["results"] if results.exists() else []
        verdict = found[0]["verdict"] if found else "no result"
        if verdict not in expected:
            print(f"\nExpected {expected[0]}, but got {verdict}.")
            return 1
    print(f"\nThe gate passed the same code and failed the slower model. Its report is {page}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
