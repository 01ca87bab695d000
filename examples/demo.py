"""Record a small decoder, gate it unchanged, then gate it with a slip that a review would miss."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

LINE = "hidden = functional.silu(gate) * value"
SLIP = "hidden = (functional.silu(gate.double()) * value).float()"
STEPS = [
    ("Record a baseline", LINE, ["--spyre-baseline-update"], ("recorded",)),
    ("Gate the same code", LINE, [], ("ok", "improved", "inconclusive")),
    (f"Gate it with a slip: {SLIP}", SLIP, [], ("regressed",)),
]


def main() -> int:
    examples, project = Path(__file__).parent, Path(tempfile.mkdtemp(prefix="spyre-demo-"))
    shutil.copy(examples / "test_decoder.py", project)
    model, results = (examples / "decoder.py").read_text(), project / "results.json"
    command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=short", "-rN"]
    command += [f"--spyre-json={results}", "--spyre-html=report.html"]
    for number, (title, line, options, expected) in enumerate(STEPS, 1):
        print(f"\n## {number}. {title}\n", flush=True)
        (project / "decoder.py").write_text(model.replace(LINE, line))
        results.unlink(missing_ok=True)
        # One thread, so that whatever else runs on a small machine disturbs it less.
        subprocess.run(command + options, cwd=project, env={"OMP_NUM_THREADS": "1", **os.environ})
        found = json.loads(results.read_text())["results"] if results.exists() else []
        verdict = found[0]["verdict"] if found else "no result"
        if verdict not in expected:
            print(f"\nExpected {expected[0]}, but got {verdict}.")
            return 1
    print(f"\nThe gate passed the same code and failed the slip. See {project / 'report.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
