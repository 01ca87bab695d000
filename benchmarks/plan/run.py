"""Changes to the compiler and harmless edits, gated on their plans beside a busy neighbour.

    python -m benchmarks.plan.run FOLDER

It takes about 15 minutes, and needs the machine to itself. Every workload runs on one thread.
"""

import json
import shutil
import sys
from pathlib import Path

from tabulate import tabulate

from ..harness import Project, neighbour
from . import truth
from .changes import CASES, COMPILER, HARMLESS, MODELS, SLOW_PASSES

HERE = Path(__file__).parent
ONE_THREAD = {"OMP_NUM_THREADS": 1}


def gate(project: Project, cases: list[str], *options: str, **variables: object) -> dict[str, dict]:
    """One pytest run of these cases, in this order."""
    tests = [f"test_suite.py::test_gate[{case}]" for case in cases]
    results = project.ours("gate", *tests, *options, **ONE_THREAD, **variables)[0]
    return {result["test"].partition("[")[2][:-1]: result for result in results}


def record(project: Project, mode: str) -> dict[str, dict]:
    """Every case of a model gets that model's baseline."""
    found = gate(project, [f"{model}-same" for model in MODELS], mode, "--spyre-baseline-update")
    for model in MODELS:
        others = [f"[{case}]" for case in CASES if case.startswith(model)]
        project.share_baselines(f"[{model}-same]", others)
    return found


def first_cause(result: dict, field: str) -> str:
    return str((result["causes"] or [{}])[0].get(field))


def detection(project: Project, true: dict[str, dict]) -> None:
    """Print each case's outcome, and the figures over all."""
    record(project, "--spyre-work-only")
    with neighbour(busy=True):
        found = gate(project, list(true), "--spyre-work-only", "--spyre-tolerance=3%")
    red = [case for case in true if found[case]["failed"]]
    lines = {
        case: line in first_cause(found[case], "code")
        for case, (_, line) in COMPILER.items()
        if line and case in red
    }
    rows = [
        [
            case,
            true[case]["code_changed"],
            result["plan"]["changed"],
            100 * true[case]["slowdown"],
            100 * result["metrics"]["work"]["change"],
            result["verdict"],
            lines.get(case),
        ]
        for case, result in found.items()
    ]
    headers = ["case", "code changed", "plan changed", "truth, %", "priced, %", "verdict", "line"]
    print(tabulate(rows, headers, floatfmt=".1f"))
    for changed in (True, False):
        told = [row[2] for row in rows if row[1] == changed]
        print(f"Code changed is {changed}: the plan changed in {sum(told)} of {len(told)}.")
    costly = [case for case in COMPILER if true[case]["slowdown"] >= 0.05]
    for label, cases in (("Costing 5% or more", costly), ("Harmless", HARMLESS)):
        print(f"{label}: {sum(case in red for case in cases)} of {len(cases)} fail.")
    print(f"The right line came first in {sum(lines.values())} of {len(lines)}.")


def compile_calls(project: Project) -> None:
    """Their spread between orders, what harmless edits add, and whether a slow pass is named."""
    recorded = record(project, "--spyre-compile-only")
    cases = [*SLOW_PASSES, *reversed(recorded), *HARMLESS]
    found = gate(project, cases, "--spyre-compile-only", PYTHONHASHSEED=1)
    for case in cases:
        change = found[case]["metrics"]["compile_calls"]["change"]
        named = first_cause(found[case], "name")
        print(f"{case}: compile_calls {change:+.3%}, {found[case]['verdict']}, names {named}")


def main(folder: Path) -> None:
    project = Project(folder)
    shutil.copytree(HERE / "models", folder / "models", dirs_exist_ok=True)
    shutil.copy(HERE / "changes.py", folder)
    shutil.copy(HERE / "suite.py", folder / "test_suite.py")
    if not (known := folder / "truth.json").exists():
        truth.main(known)
    detection(project, json.loads(known.read_text()))
    compile_calls(project)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
