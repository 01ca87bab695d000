"""How fast `spyre-perf trace` is as a whole process, and how it scales.

    python benchmarks/trace_speed.py --hta-python /path/to/venv/bin/python

Records a real torch trace, then times the command beside `key_averages()` on the same profile
and Holistic Trace Analysis on the same file. Install HTA (PyPI: HolisticTraceAnalysis) in an
environment of its own. The large file is the recorded trace repeated end to end.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tabulate import tabulate

# A child's peak memory starts at its parent's, so everything large runs in a child.
RECORD = """
import json, sys, time, torch
from torch.profiler import profile, record_function
torch.set_num_threads(1)
layers = [part for _ in range(20) for part in (torch.nn.Linear(16, 16), torch.nn.ReLU())]
model, x = torch.nn.Sequential(*layers), torch.randn(4, 16)

def record(steps):
    with torch.no_grad(), profile(record_shapes=True, profile_memory=True) as profiler:
        for step in range(steps):
            with record_function(f"ProfilerStep#{step}"):
                model(x)
    profiler.export_chrome_trace(sys.argv[1])
    with open(sys.argv[1], "rb") as file:
        return profiler, file.read().count(b'"ph":')

per_step = (record(20)[1] - record(10)[1]) / 10
profiler, events = record(round(int(sys.argv[2]) / per_step))
start = time.perf_counter()
profiler.key_averages()
print(json.dumps({"events": events, "seconds": time.perf_counter() - start}))
"""
REPEAT = """
import re, sys
source, target, copies = sys.argv[1], sys.argv[2], int(sys.argv[3])
text = open(source, "rb").read()
start, end = text.index(b"[", text.index(b'"traceEvents"')) + 1, text.rindex(b"]")
pieces = re.split(rb'(?<="ts": )([0-9]+)', text[start:end])
times = [int(piece) for piece in pieces[1::2]]
length = max(times) - min(times) + 1000
with open(target, "wb") as file:
    file.write(text[:start])
    for copy in range(copies):
        pieces[1::2] = [b"%d" % (time + copy * length) for time in times]
        file.write(b"," * (copy > 0) + b"".join(pieces))
    file.write(text[end:])
"""
# HTA's breakdowns need device events, so this is only its loading: the least that it can take.
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
TraceAnalysis(trace_dir=sys.argv[1])
"""


def python(code: str, *arguments: object) -> str:
    """Run `code` in a fresh interpreter and return what it printed."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def measure(command: list[str], repeats: int) -> tuple[float, float]:
    """The median seconds and the peak MiB of a whole process."""
    seconds, peaks_mb = [], []
    for _ in range(repeats):
        with tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            seconds.append(time.perf_counter() - start)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                errors.seek(0)
                sys.exit(f"{command[0]} failed:\n{errors.read().decode(errors='replace')}")
        peaks_mb.append(usage.ru_maxrss / 1024)
    return median(seconds), max(peaks_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hta-python", help="an interpreter that has HolisticTraceAnalysis")
    parser.add_argument("--events", type=int, default=200_000, help="default: %(default)s")
    parser.add_argument(
        "--scale", type=int, default=10, help="copies in the large file; 1 skips it"
    )
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    args = parser.parse_args()
    trace = [str(Path(sys.executable).with_name("spyre-perf")), "trace"]

    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "hta", "small.json"), Path(folder, "large.json")
        small.parent.mkdir()
        recorded = json.loads(python(RECORD, small, args.events).splitlines()[-1])
        events = recorded["events"]
        ours = measure([*trace, str(small)], args.repeats)
        rows = [
            ("spyre-perf trace", events, small, *ours),
            ("key_averages(), that call alone", events, small, recorded["seconds"], None),
        ]
        if args.hta_python:
            hta = measure([args.hta_python, "-c", HTA, str(small.parent)], args.repeats)
            rows.append(("Holistic Trace Analysis, loading only", events, small, *hta))
        if args.scale > 1:
            python(REPEAT, small, large, args.scale)
            scaled = measure([*trace, str(large)], args.repeats)
            rows.append(("spyre-perf trace", events * args.scale, large, *scaled))
        table = []
        for name, count, file, seconds, peak_mb in rows:
            size_mb = file.stat().st_size / (1 << 20)
            memory = (peak_mb, peak_mb and peak_mb / size_mb)
            table.append((name, count, size_mb, seconds, seconds / ours[0], *memory))
    headers = ("", "events", "file MiB", "seconds", "vs first row", "peak MiB", "peak / file")
    formats = ("", "", ".0f", ".2f", ".1f", ".0f", ".2f")
    print(tabulate(table, headers, tablefmt="github", floatfmt=formats, intfmt=","))


if __name__ == "__main__":
    main()
