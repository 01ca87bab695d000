"""The readers of pytest-benchmark's, Google Benchmark's and spyre-bench's results."""

import math
import re
from collections.abc import Iterator

from ..model import Environment, Series
from ..rules.metrics import CPU, DEVICE, MIB, WALL, definition
from ..text.quantities import base_unit, printable
from .peers import (
    IMPORTED,
    MEDIAN_ERROR_PER_IQR,
    Json,
    PeerBenchmark,
    PeerResults,
    from_samples,
    from_summary,
)

_GOOGLE_METRICS = {
    "real_time": WALL,
    "cpu_time": CPU,
    "items_per_second": "throughput",
    "bytes_per_second": "byte_throughput",
}
_SPYRE_BENCH_METRICS = {
    "kernel.time.mean": DEVICE,
    "kernel.total_duration": WALL,
    "cpu.time.mean": CPU,
    "transfer.time.mean": "transfer",
    "compile.time": "compile",
    "memory.peak": "memory",
}


def read_pytest_benchmark(file: Json) -> PeerResults:
    """Read each benchmark's own summary, since its samples are saved only on request."""
    tool, machine = "pytest-benchmark", file.get("machine_info") or {}
    cpu = machine["cpu"] if isinstance(machine.get("cpu"), dict) else {}
    version = str(machine.get("python_version") or "")
    language = machine.get("python_implementation") or "CPython"
    environment = _environment(
        hardware={
            "cpu": cpu.get("brand_raw") or cpu.get("brand") or machine.get("processor"),
            "cores": cpu.get("count") and f"{int(cpu['count'])} cores",
            "system": machine.get("system"),
            "architecture": machine.get("machine"),
        },
        settings={
            "source": tool,
            "python": version and f"{language} {'.'.join(version.split('.')[:2])}",
        },
        shown={"python": version},
    )
    found = []
    for row in file["benchmarks"]:
        name, stats = str(row.get("fullname") or row["name"]), row["stats"]
        deviation = stats.get("stddev")
        if "iqr" in stats:
            deviation = MEDIAN_ERROR_PER_IQR * float(stats["iqr"])
        centre = stats["median"] if "median" in stats else stats["mean"]
        wall = from_summary(centre, deviation, stats.get("rounds"), 1e3)
        found.append(PeerBenchmark(name, environment, {WALL: wall}))
    about, date = file.get("commit_info") or {}, file.get("datetime")
    known = about.get("id") not in (None, "unversioned", "unknown")
    commit = printable(str(about["id"])) if known else None
    return PeerResults(tool, found, commit, date and str(date), bool(about.get("dirty")))


def read_google_benchmark(file: Json) -> PeerResults:
    """Read each benchmark from its repetitions or, where those were not saved, its aggregates."""
    tool, context = "Google Benchmark", file.get("context") or {}
    # The file does not name the CPU, but the sizes of the caches tell most models apart.
    caches = "/".join(str(int(cache["size"]) >> 10) for cache in context.get("caches") or ())
    cores, mhz = context.get("num_cpus"), context.get("mhz_per_cpu")
    environment = _environment(
        hardware={
            "cores": cores and f"{int(cores)} cores",
            "caches": caches and f"{caches} KiB caches",
        },
        settings={"source": tool, "build": context.get("library_build_type")},
        shown={"clock": mhz and f"{float(mhz) / 1e3:.1f} GHz"},
    )
    runs: dict[str, dict[str, list[Json]]] = {}
    for row in file["benchmarks"]:
        suffixed = re.fullmatch(r"(.*)_(mean|median|stddev|cv|BigO|RMS)", row["name"])
        sample = row.get("run_type") == "iteration"
        name, kind = suffixed.groups() if suffixed and not sample else (row["name"], "")
        kind = kind or ("unnamed" if row.get("run_type") == "aggregate" else "")
        kind = row.get("aggregate_name") or kind
        if kind not in ("BigO", "RMS") and not row.get("skipped"):
            runs.setdefault(str(row.get("run_name", name)), {}).setdefault(kind, []).append(row)
    found = []
    for name, kinds in runs.items():
        if failed := [row for row in kinds.get("", ()) if row.get("error_occurred")]:
            error = str(failed[0].get("error_message") or "the benchmark failed")
            found.append(PeerBenchmark(name, environment, error=error))
        elif rows := kinds.get("") or kinds.get("median") or kinds.get("mean"):
            found.append(PeerBenchmark(name, environment, dict(_google_metrics(rows, kinds))))
    date = context.get("date")
    return PeerResults(tool, found, date=date and str(date))


def read_spyre_bench(file: Json) -> PeerResults:
    """Read samples in seconds or bytes. Our export puts a measurement's name before each metric."""
    tool = "spyre-bench"
    found: dict[str, dict[str, Series]] = {}
    for name, values in file["samples"].items():
        known = next((each for each in _SPYRE_BENCH_METRICS if f".{name}".endswith(f".{each}")), "")
        owner = name.removesuffix(known).removesuffix(".") if known else ""
        metric = _SPYRE_BENCH_METRICS.get(known, name)
        scale = {"ms": 1e3, "MB": 1 / MIB}.get(definition(metric).unit, 1)
        found.setdefault(owner, {})[metric] = from_samples(values, scale)
    environment = Environment(IMPORTED, {}, {"source": tool}, {})
    return PeerResults(tool, [PeerBenchmark(n or None, environment, m) for n, m in found.items()])


def _environment(hardware: Json, settings: Json, shown: Json) -> Environment:
    def known(fields: Json) -> dict[str, str]:
        return {name: printable(str(value)) for name, value in fields.items() if value}

    return Environment(IMPORTED, known(hardware), known(settings), known(shown))


def _google_metrics(rows: list[Json], kinds: Json) -> Iterator[tuple[str, Series]]:
    for key, metric in _GOOGLE_METRICS.items():
        if metric != WALL and not all(math.isfinite(row.get(key, math.nan)) for row in rows):
            continue
        scales = [_ms_per(row.get("time_unit", "ns")) if "time" in key else 1 for row in rows]
        if "" in kinds:
            yield metric, from_samples([row[key] * s for row, s in zip(rows, scales, strict=True)])
        else:
            deviation, count = kinds.get("stddev", [{}])[0].get(key), rows[0].get("iterations")
            yield metric, from_summary(rows[0][key], deviation, count, scales[0])


def _ms_per(unit: str) -> float:
    family, scale = base_unit(unit)
    if family != "ms":
        raise ValueError(f"{unit!r} is not a unit of time")
    return scale
