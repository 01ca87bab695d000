"""The results of pytest-benchmark, Google Benchmark, `vllm bench` and spyre-bench."""

import math
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..model import Series
from ..rules.metrics import CPU, DEVICE, FIRST_TOKEN, MIB, PER_TOKEN, WALL, definition
from ..text.quantities import base_unit, printable

Json = Mapping[str, Any]

_SPYRE_BENCH = {
    "kernel.time.mean": DEVICE,
    "kernel.total_duration": WALL,
    "cpu.time.mean": CPU,
    "transfer.time.mean": "transfer",
    "compile.time": "compile",
    "memory.peak": "memory",
}
_VLLM_RATES = {
    "tokens_per_second": "throughput",
    "requests_per_second": "request_throughput",
    "total_token_throughput": "throughput",
    "request_throughput": "request_throughput",
    "output_throughput": "output_throughput",
}
_VLLM_TIMES = {"e2el": WALL, "ttft": FIRST_TOKEN, "tpot": PER_TOKEN, "itl": "between_tokens"}


@dataclass
class PeerBenchmark:
    """Its metrics have our names and units."""

    name: str | None
    """None where the file holds one benchmark and does not name it."""
    metrics: dict[str, Series] = field(default_factory=dict)
    error: str | None = None

    def as_text(self) -> "PeerBenchmark":
        """JSON can spell characters that no file or terminal can hold."""
        metrics = {printable(name): series for name, series in self.metrics.items()}
        name, error = (text and printable(text) for text in (self.name, self.error))
        return PeerBenchmark(name, metrics, error)


@dataclass(frozen=True)
class PeerResults:
    """One file."""

    tool: str
    benchmarks: list[PeerBenchmark]
    commit: str | None = None
    date: str | None = None
    dirty: bool = False


def recognise(documents: Sequence[Json]) -> PeerResults | None:
    """Several are what `--append-result` writes. Raises whatever a malformed field causes."""
    first = documents[0]
    if isinstance(rows := first.get("benchmarks"), list):
        if "context" in first or any("real_time" in row for row in rows):
            date = (first.get("context") or {}).get("date")
            return PeerResults("Google Benchmark", list(_google(rows)), date=date and str(date))
        info = first.get("commit_info") or {}
        commit = (
            printable(str(info["id"]))
            if info.get("id") not in (None, "unversioned", "unknown")
            else None
        )
        date = first.get("datetime") and str(first["datetime"])
        found = [
            PeerBenchmark(str(r.get("fullname") or r["name"]), _pytest(r["stats"])) for r in rows
        ]
        return PeerResults("pytest-benchmark", found, commit, date, bool(info.get("dirty")))
    if isinstance(first.get("samples"), dict):
        return PeerResults("spyre-bench", _spyre_bench(first["samples"]))
    if first.keys() & {"avg_latency", *_VLLM_RATES}:
        date = documents[-1].get("date")
        return PeerResults("vllm bench", _vllm(documents), date=date and str(date))
    return None


def _series(samples: Sequence[Any], scale: float = 1.0) -> Series:
    """Plain Python, which for so many short lists is far quicker than numpy."""
    values = sorted(map(float, samples))
    if not values or values[0] < 0 or not math.isfinite(sum(values)) or values[-1] * scale > 1e15:
        raise ValueError(f"{str(samples)[:40]} are not finite measurements")
    count, median = len(values), statistics.median(values)
    quartiles = values[count * 3 // 4] - values[count // 4]
    error = 0.93 * quartiles / math.sqrt(count) / median if median else 0.0
    p95, mean = values[min(count - 1, int(0.95 * count))], sum(values) / count
    return Series(median * scale, error, median * scale, p95 * scale, mean * scale, count)


def _summarised(centre: Any, deviation: Any, count: Any, scale: float) -> Series:
    """For a file that kept no samples."""
    value, count = _series([centre], scale).value, max(1, int(count or 1))
    error = float(deviation or 0) * scale / math.sqrt(count) / value if value else 0.0
    return Series(value, error if 0 <= error < 1e3 else 0.0, value, value, value, count)


def _pytest(stats: Json) -> dict[str, Series]:
    # Its own summary is always there, and the samples only sometimes.
    deviation = 0.93 * float(stats["iqr"]) if "iqr" in stats else stats.get("stddev")
    centre = stats["median"] if "median" in stats else stats["mean"]
    return {WALL: _summarised(centre, deviation, stats.get("rounds"), 1e3)}


def _google(rows: Sequence[Json]) -> Iterator[PeerBenchmark]:
    runs: dict[str, dict[str, list[Json]]] = {}
    for row in rows:
        old = re.fullmatch(r"(.*)_(mean|median|stddev|cv|BigO|RMS)", row.get("name", ""))
        name, kind = old.groups() if old and "run_type" not in row else (row["name"], "")
        kind = row.get("aggregate_name") or kind
        if kind not in ("BigO", "RMS") and not row.get("skipped"):
            runs.setdefault(str(row.get("run_name", name)), {}).setdefault(kind, []).append(row)
    for name, kinds in runs.items():
        if failed := [row for row in kinds.get("", ()) if row.get("error_occurred")]:
            yield PeerBenchmark(name, error=str(failed[0].get("error_message") or "it failed"))
        elif each := kinds.get("") or kinds.get("median") or kinds.get("mean"):
            yield PeerBenchmark(name, dict(_google_metrics(each, kinds)))


def _google_metrics(rows: list[Json], kinds: Json) -> Iterator[tuple[str, Series]]:
    fields = {WALL: "real_time", CPU: "cpu_time", "throughput": "items_per_second"}
    for metric, key in (fields | {"byte_throughput": "bytes_per_second"}).items():
        if key == "real_time" or all(math.isfinite(row.get(key, math.nan)) for row in rows):
            scales = [_ms(row.get("time_unit", "ns")) if "time" in key else 1 for row in rows]
            if "" in kinds:
                yield metric, _series([row[key] * s for row, s in zip(rows, scales, strict=True)])
            else:
                deviation, count = kinds.get("stddev", [{}])[0].get(key), rows[0].get("iterations")
                yield metric, _summarised(rows[0][key], deviation, count, scales[0])


def _ms(unit: str) -> float:
    family, scale = base_unit(unit)
    if family != "ms":
        raise ValueError(f"{unit!r} is not a unit of time")
    return scale


def _spyre_bench(samples: Json) -> list[PeerBenchmark]:
    """Its values are seconds or bytes. Our export puts a measurement's name before each."""
    found: dict[str | None, PeerBenchmark] = {}
    for name, values in samples.items():
        known = next((each for each in _SPYRE_BENCH if f".{name}".endswith(f".{each}")), None)
        owner = (name.removesuffix(known).removesuffix(".") if known else "") or None
        metric = _SPYRE_BENCH[known] if known else name
        scale = {"ms": 1e3, "MB": 1 / MIB}.get(definition(metric).unit, 1)
        found.setdefault(owner, PeerBenchmark(owner)).metrics[metric] = _series(values, scale)
    return list(found.values())


def _vllm(documents: Sequence[Json]) -> list[PeerBenchmark]:
    """Lines with the same load are repeats of one benchmark."""
    loads: dict[str, list[Json]] = {}
    for each in documents:
        keys = ("model_id", "num_prompts", "request_rate", "max_concurrency")
        load = " ".join(f"{key}={each[key]}" for key in keys if each.get(key) is not None)
        loads.setdefault(load, []).append(each)
    found = []
    for load, repeats in loads.items():
        name, runs = load if len(loads) > 1 else None, [dict(_vllm_metrics(r)) for r in repeats]
        if failed := sum(int(r.get("failed") or r.get("completed") == 0) for r in repeats):
            found.append(
                PeerBenchmark(name, error=f"{failed} requests failed, which flatters the rest")
            )
        elif len(runs) == 1:
            found.append(PeerBenchmark(name, runs[0]))
        else:
            common = [metric for metric in runs[0] if all(metric in run for run in runs)]
            found.append(
                PeerBenchmark(name, {m: _series([r[m].value for r in runs]) for m in common})
            )
    return found


def _vllm_metrics(run: Json) -> Iterator[tuple[str, Series]]:
    if "avg_latency" in run:
        yield WALL, _series(run.get("latencies") or [run["avg_latency"]], 1e3)
    for word, metric in _VLLM_TIMES.items():
        if centre := run.get(f"median_{word}_ms") or run.get(f"mean_{word}_ms"):
            yield metric, _summarised(centre, run.get(f"std_{word}_ms"), run.get("completed"), 1)
    yield from ((name, _series([run[key]])) for key, name in _VLLM_RATES.items() if key in run)
