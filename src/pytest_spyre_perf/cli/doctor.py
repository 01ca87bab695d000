"""`spyre-perf doctor` says whether this machine can be measured on, and what to mend."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..text.errors import InputError

if TYPE_CHECKING:
    from ..devices import Device
    from ..model import Environment


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "check the device, tracing and the environment"
    parser = commands.add_parser("doctor", help=summary, description=summary)
    parser.add_argument("--device", choices=("auto", "spyre", "cuda", "xpu", "cpu"), default="auto")
    parser.add_argument(
        "--self-test", action="store_true", help="record and gate a small suite, checking each step"
    )
    parser.add_argument(
        "--compiler",
        type=Path,
        metavar="FOLDER",
        help="check that the clone of torch-spyre in this folder compiles with no card",
    )
    parser.add_argument(
        "--output", type=Path, default="spyre-self-test.json", help="default: %(default)s"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Findings are advice, so only a device that cannot be had is an error."""
    if args.compiler:
        from . import compiler_check

        return compiler_check.run(args.compiler)
    if args.self_test:
        from . import self_test

        return self_test.run(args.device, args.output)
    for key, text in _findings(args.device):
        print(f"{key + ':':<13} {text}", flush=True)
    return 0


def _findings(name: str) -> Iterator[tuple[str, str]]:
    import torch

    from ..baselines import keys
    from ..devices import select
    from ..devices.environment import describe, harmful_settings
    from ..devices.spyre import tracing_remedy
    from ..measure.collectors.profiler import Profiler
    from ..measure.collectors.telemetry import obstacle
    from ..workers.inquiry import project

    device = select(name)
    yield "device", f"{device.label}, {device.count()} present"
    with project() as found:
        machine, variables, folder = found.machine, found.match_env, found.baseline_dir
    profiler = Profiler(device)
    try:
        tracing = profiler.can_trace()
    except RuntimeError as error:
        raise InputError(
            f"the {device.label} card cannot be used: {error}; one process holds a card until it "
            "exits, so end that one or select another card"
        ) from None
    environment = describe(device, tracing=tracing, machine=machine, variables=variables)
    facts = environment.hardware | environment.shown
    yield from ((name, value) for name, value in facts.items() if not name.startswith("config."))
    if device.activity is None:
        yield "tracing", "host ops only; the CPU has no device metric"
    elif tracing:
        yield "tracing", "works: a probe kernel reached the trace"
    else:
        on_spyre = device.kind == "spyre"
        remedy = tracing_remedy(torch.__version__) if on_spyre else "check the driver's profiler"
        remedy = f"it said {profiler.refusal!r}; {remedy}" if profiler.refusal else remedy
        yield "tracing", f"does not work, so device time will be estimated; {remedy}"
    yield "peaks", _peaks(device, environment)
    if device.kind == "spyre":
        yield "telemetry", obstacle() or "aiu-smi can start"
    yield "must match", ", ".join(f"{k}={v}" for k, v in keys.required(environment).items())
    yield "baseline key", keys.folder(environment)
    stored = len(list((folder / keys.folder(environment)).rglob("*.json")))
    yield "baselines", f"{stored} for this key in {folder}"
    problems = [*filter(None, [device.unfit()]), *harmful_settings(device)]
    yield from (("warning", problem) for problem in problems)
    if not problems:
        yield "variables", "none that spoils timings"


def _peaks(device: "Device", environment: "Environment") -> str:
    from ..baselines import peaks
    from ..measure.peaks import measure_peaks

    if device.kind == "spyre":  # Its eager ops are far from what its compiled graphs reach.
        return "not measured; for a roofline, give the card's with --spyre-peaks"
    found = measure_peaks(device)
    text = f"{found.gflop_s:g} GFLOP/s, {found.gb_s:g} GB/s"
    try:
        peaks.save(environment, found)
    except OSError as error:
        return f"{text}; not saved ({error.strerror}), so give them with --spyre-peaks"
    return f"{text}; saved for the HTML report's roofline"
