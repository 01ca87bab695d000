"""Record and gate a small decoder, then catch two slips that a review would miss.

The first slip is in the model. The second is in a compiler pass, and is caught with nothing run.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).parent
FILES = ("decoder.py", "test_decoder.py", "weights_pass.py", "test_weights_pass.py")
# The test allows its work 2%. The stopwatch is given room, so that a busy machine is no matter.
MODEL = ("test_decoder.py", "--spyre-tolerance=100%", "--spyre-html=model.html")
COMPILER = ("test_weights_pass.py", "--spyre-compile-only", "--spyre-html=compiler.html")
RECORD = "--spyre-baseline-update"

# Each slip is a file, a line in it, and the line that replaces that one.
IN_THE_MODEL = (
    "decoder.py",
    "hidden = functional.silu(gate) * value",
    "hidden = (functional.silu(gate.double()) * value).float()",
)
IN_THE_PASS = (
    "weights_pass.py",
    "if strides[0] != 1 and strides[1] != 1:",
    "if strides[0] != 1 or strides[1] != 1:",
)
STEPS = [
    ("Record a baseline of the model", (*MODEL, RECORD), None, ("recorded",)),
    ("Gate the same code", MODEL, None, ("ok", "improved", "inconclusive")),
    ("Gate a slip in the model", MODEL, IN_THE_MODEL, ("regressed",)),
    ("Record what the compiler makes of one block", (*COMPILER, RECORD), None, ("recorded",)),
    ("Gate a slip in a compiler pass", COMPILER, IN_THE_PASS, ("regressed",)),
]


def run_pytest(project: Path, options: tuple[str, ...]) -> str:
    """Run pytest in the project, and return the verdict of its one test."""
    results = project / "results.json"
    results.unlink(missing_ok=True)
    print(f"$ pytest {' '.join(options)}", flush=True)
    command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=short", "-rN"]
    command += ["--disable-warnings", f"--spyre-json={results}", *options]
    # With one thread, whatever else runs on a small machine disturbs the test less.
    subprocess.run(command, cwd=project, env={"OMP_NUM_THREADS": "1", **os.environ})
    found = json.loads(results.read_text())["results"] if results.exists() else []
    return found[0]["verdict"] if found else "no result"


def main() -> int:
    project = Path(tempfile.mkdtemp(prefix="spyre-demo-"))
    for number, (title, options, slip, expected) in enumerate(STEPS, 1):
        print(f"\n## {number}. {title}\n")
        for name in FILES:
            shutil.copy(EXAMPLES / name, project)
        if slip:
            name, old, new = slip
            (project / name).write_text((EXAMPLES / name).read_text().replace(old, new))
            print(f"In {name}:\n  - {old}\n  + {new}\n")
        if (verdict := run_pytest(project, options)) not in expected:
            print(f"\nExpected {expected[0]}, but got {verdict}.")
            return 1
    print("\nThe gate passed the same code and failed both slips.")
    print(f"The reports are model.html and compiler.html, in {project}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
