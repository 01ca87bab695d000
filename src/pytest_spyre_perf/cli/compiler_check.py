"""This module checks that torch-spyre compiles with no card, and plans as it does on one."""

import os
from pathlib import Path

from ..model import Plan, Result
from ..system.processes import scratch_folder
from ..text.errors import InputError
from .trial_runs import Check, TrialRuns

_RECORD = ("graphs.py", "--spyre-baseline-update", "--spyre-runs=1")


def run(source: Path) -> int:
    """Compile a few small graphs with the compiler in `source`. The exit code is 1 if one fails."""
    if not (source / "torch_spyre" / "__init__.py").is_file():
        raise InputError(
            f"{source} has no torch_spyre package in it; give the root of a clone of torch-spyre"
        )
    path = os.pathsep.join(filter(None, [str(source.resolve()), os.environ.get("PYTHONPATH")]))
    with scratch_folder() as folder:
        runs = TrialRuns(folder, "spyre")
        results = _without_a_card(runs, PYTHONPATH=path)
    if failure := _failure(results, runs):
        print(f"The compiler in {source} does not work with no card: {failure}")
        return 1
    print(f"The compiler in {source} works with no card.")
    for name, result in results.items():
        device = result.metrics.get("device")
        time = f"{device.value * 1000:.1f} us, the compiler's estimate" if device else "no estimate"
        print(f"  {name}: {result.metrics['plan_bytes'].value:.2f} MB of HBM traffic, {time}")
    return 0


def plans_agree(runs: TrialRuns) -> Check:
    """Compile with the card's real runtime and with our substitute, and compare the plans."""
    assumption = "plans are the same with no card"
    on_card = runs.pytest("compiling on the card", *_RECORD, "--spyre-work-only")
    if failure := _failure(on_card, runs):
        return assumption, None, f"on the card, {failure}"
    cardless = _without_a_card(runs)
    if failure := _failure(cardless, runs):
        return assumption, False, f"with no card, {failure}"
    differing = [name for name in on_card if _plan(on_card[name]) != _plan(cardless[name])]
    if differing:
        return assumption, False, f"they differ for {', '.join(differing)}"
    return assumption, True, f"{len(on_card)} graphs have equal plans"


def _without_a_card(runs: TrialRuns, **variables: str) -> dict[str, Result]:
    return runs.pytest("compiling with no card", *_RECORD, "--spyre-compile-only", **variables)


def _failure(results: dict[str, Result], runs: TrialRuns) -> str | None:
    """Say why the last run lacks a Spyre plan for some graph, if it does."""
    if not results:
        return f"pytest gave no result: {[*runs.logs.values()][-1].strip()[-300:]}"
    for name, result in results.items():
        if result.verdict == "error":
            return result.reason
        if not _plan(result):
            return f"{name} launched no kernel that Spyre's compiler made"
    return None


def _plan(result: Result) -> Plan | None:
    plan = result.candidate.work.plan if result.candidate and result.candidate.work else None
    return plan if plan and plan.spyre else None
