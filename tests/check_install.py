"""Install the package in a clean environment outside the checkout, and run the main job there.

With no argument it builds both packages, checks them, and installs the wheel. An argument is what
to install in its place, such as git+file:///path/to/clone.
"""

import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parent.parent
TEST = """
import os, time

def test_it(spyre_profile):
    spyre_profile(time.sleep, float(os.environ["SECONDS_A_CALL"]))
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not (package := sys.argv[1:]):
            build = [sys.executable, "-m", "build", "--outdir", scratch, ROOT]
            subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
            package = list(scratch.glob("*.whl"))
            check = [sys.executable, "-m", "twine", "check", "--strict"]
            subprocess.run([*check, *package, *scratch.glob("*.tar.gz")], check=True)
        subprocess.run([sys.executable, "-m", "venv", scratch / "venv"], check=True)
        torch = f"torch=={version('torch').partition('+')[0]}"
        programs = scratch / "venv/bin"
        subprocess.run(
            [programs / "pip", "install", "-q", "--no-compile", torch, *package], check=True
        )
        assert list(scratch.glob("venv/lib/*/site-packages/pytest_spyre_perf/py.typed"))
        (project := scratch / "project").mkdir()
        (project / "test_it.py").write_text(TEST)
        for options, seconds, status in (
            (["--spyre-baseline-update", "--spyre-runs=2"], 0.01, 0),
            (["--spyre-tolerance=400%"], 0.01, 0),
            (["--spyre-html=report.html", "--spyre-runs=1"], 0.2, 1),
        ):
            env = os.environ | {
                "SECONDS_A_CALL": str(seconds),
                "PYTHONPATH": "",
                "PYTHONDONTWRITEBYTECODE": "",
            }
            done = subprocess.run([programs / "pytest", "-q", *options], cwd=project, env=env)
            assert done.returncode == status
        page = (project / "report.html").read_text()
        assert "regressed" in page and "Chart.js v" in page
        (trace,) = project.rglob("*.pt.trace.json")
        subprocess.run([programs / "spyre-perf", "trace", trace], check=True)
    print("The installed package recorded, passed, and failed the slower code.")


if __name__ == "__main__":
    main()
