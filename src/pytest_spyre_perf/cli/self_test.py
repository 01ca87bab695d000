"""`spyre-perf doctor --self-test` does the whole job on this device, checking each assumption.

This process never opens the device, since the processes that it starts must.
"""

import getpass
import json
import os
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import msgspec

from ..model import Result
from ..system.output import write_output
from ..system.processes import scratch_folder
from ..text.privacy import without_credentials, without_folders
from ..text.quantities import printable
from .compiler_check import plans_agree
from .trial_runs import Check, TrialRuns

_HOLD = """
import subprocess, sys, torch
from pytest_spyre_perf.devices import select
torch.ones(1).to(select(sys.argv[1]).open())
if sys.argv[2:]:
    second = subprocess.run([sys.executable, "-c", sys.argv[2], sys.argv[1]], timeout=120)
    print("second process:", "refused" if second.returncode else "admitted")
"""


def run(device: str, target: Path) -> int:
    """Print the table, write `target`, and return 1 if anything did not hold."""
    from tabulate import tabulate

    with scratch_folder() as folder:
        runs = TrialRuns(folder, device)
        checks = list(_checks(runs))
    words = {True: "held", False: "FAILED", None: "not checked"}
    rows = [(what, words[held], printable(seen)) for what, held, seen in checks]
    print(tabulate(rows, ("assumption", "", "seen"), maxcolwidths=(None, None, 70)))
    report = {
        "version": metadata.version("pytest-spyre-perf"),
        "checks": [dict(zip(("name", "outcome", "seen"), row, strict=True)) for row in rows],
        "results": msgspec.to_builtins(runs.results),
        "logs": {label: log[-20_000:] for label, log in runs.logs.items()},
    }
    write_output(target, json.dumps(_anonymous(report), indent=1).encode())
    print(f"\nAttach {target} to a bug report. It holds no host or user name.")
    return int(any(held is False for _, held, _ in checks))


def _checks(runs: TrialRuns) -> Iterator[Check]:
    facts = runs.doctor("opening the device")
    if "baseline key" not in facts:
        yield "the device opens", False, runs.logs["opening the device"].strip()[-300:]
        return
    yield "the device opens", True, facts["device"]
    kind = facts["device"].partition(",")[0].lower()
    telemetry = facts.get("telemetry") == "aiu-smi can start"
    recorded = runs.pytest("recording", "--spyre-baseline-update", "--spyre-runs=3")
    yield "three processes record", _all_are(recorded, "recorded"), _verdicts(recorded)
    gated = runs.pytest("gating", *(["--spyre-telemetry"] if telemetry else []))
    yield (
        "unchanged code passes",
        _all_are(gated, "ok", "improved", "inconclusive"),
        _verdicts(gated),
    )
    if not _all_are(recorded, "recorded"):
        return
    yield from _planted(runs.pytest("planting a slowdown and a fallback", PLANTED="1"), kind)
    yield from _trace(recorded["module"], kind)
    if kind == "spyre":
        yield plans_agree(runs)
    said = runs.python("opening the device twice", "-c", _HOLD, kind, _HOLD)
    wanted = "refused" if kind == "spyre" else "admitted"
    seen = "".join(re.findall("second process: .*", said)) or said.strip()[-200:]
    yield "one owner" if kind == "spyre" else "processes share the device", wanted in seen, seen
    changed = {"SENCORES": "2"} if kind == "spyre" else {"TORCH_COMPILE_DISABLE": "1"}
    changed = {
        name: "1" if os.environ.get(name) == value else value for name, value in changed.items()
    }
    keys = facts["baseline key"], runs.doctor("changing a setting", **changed).get("baseline key")
    found = bool(gated) and all(result.verdict != "not-compared" for result in gated.values())
    yield "the key repeats, and follows settings", found and keys[1] not in (None, keys[0]), keys[0]
    rows = sum(len(result.telemetry) for result in gated.values())
    seen = f"{rows} rows" if telemetry else facts.get("telemetry", "only Spyre has it")
    yield "telemetry", bool(rows) if telemetry else None, seen


def _planted(planted: dict[str, Result], kind: str) -> Iterator[Check]:
    op, module = planted.get("op"), planted.get("module")
    yield "a slowdown fails", bool(op and op.verdict == "regressed"), op.reason if op else ""
    top = op.causes[0] if op and op.causes else None
    named = bool(top and "planted" in (top.code or ""))
    yield "its line is named", named, f"{top.name} at {top.source}" if top else "no cause"
    if kind == "spyre":
        seen = next((note for note in (module.notes if module else ()) if "fallback" in note), "")
    else:
        ops = module.metrics.get("ops") if module else None
        seen = (
            f"{ops.value:g} ops, was {ops.baseline:g}"
            if ops and ops.baseline and ops.change
            else ""
        )
    yield "a fallback is seen", bool(seen), seen or "torch.sin left no mark"


def _trace(module: Result, kind: str) -> Iterator[Check]:
    profile = module.candidate and module.candidate.profile
    spans = [entry for entry in (profile.entries if profile else ()) if entry.kind == "module"]
    yield "modules have spans", bool(spans), f"{len(spans)} modules"
    on_card, kernels = kind != "cpu", module.kernels
    seen = f"{len(kernels)} kinds of kernel" if kernels else "; ".join(module.notes) or "none"
    yield "kernel records", bool(kernels) if on_card else None, seen if on_card else "it has none"
    linked = sum(bool(span.device_ms) for span in spans)
    seen = f"{linked} of {len(spans)} modules have device time"
    yield "kernels link to their ops", linked == len(spans) if kernels else None, seen
    if kind == "spyre":
        shown = module.environment.shown if module.environment else {}
        count = sum(name.startswith("config.") for name in shown)
        yield "the compiler's settings are read", bool(count) or None, f"{count} settings"
        count = sum(bool(kernel.source) for kernel in kernels)
        yield "kernels have provenance", bool(count) or None, f"{count} of {len(kernels)}"


def _all_are(results: dict[str, Result], *verdicts: str) -> bool:
    return len(results) == 2 and all(result.verdict in verdicts for result in results.values())


def _verdicts(results: dict[str, Result]) -> str:
    said = (f"{name} {result.verdict}: {result.reason}" for name, result in results.items())
    return "; ".join(said) or "pytest wrote no result; its output is in the file"


def _anonymous(value: object) -> object:
    """Remove the names of the host and the user, and folders too, which are often named after
    people."""
    if isinstance(value, dict):
        return {key: _anonymous(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_anonymous(inner) for inner in value]
    if not isinstance(value, str):
        return value
    names = {socket.gethostname(), socket.gethostname().partition(".")[0], Path.home().name}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names.add(getpass.getuser())
    text = without_folders(without_credentials(value))
    for name in sorted(filter(None, names), key=len, reverse=True):
        edge = "" if len(name) > 3 else r"\b"
        text = re.sub(edge + re.escape(name) + edge, "(name)", text)
    return text
