"""Recognising a file of results, whether ours or another tool's, which is called a peer here."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..inputs.source import read_content
from ..model import Metric, Result, Results
from ..rules.metrics import definition
from ..system.files import FORMAT, decode_versioned
from ..text.errors import InputError
from ..text.quantities import printable
from . import harnesses, vllm
from .peers import Json, PeerBenchmark, PeerResults

LIMIT_MB = 256
_NOISIEST = 0.35
"""With a larger relative error, an interval would reach from a quarter to four times the value."""
_OURS = re.compile(rb'"format"\s*:')
_PEERS = re.compile(
    rb'"(?:benchmarks|machine_info|samples|avg_latency|request_throughput|requests_per_second)"\s*:'
)
_BENCHMARK_LIST = re.compile(rb'"benchmarks"\s*:\s*\[')
_SPACE = re.compile(r"\s*")


def read_results(path: Path) -> Results:
    """Read a file that --spyre-json wrote."""
    return _decoded(read_content(path, LIMIT_MB), path)


def as_results(content: bytes | bytearray, path: Path) -> Results | None:
    """Read our results or a peer's. Return None where the content is neither."""
    ours = _may_be_results(content) and _OURS.search(content) and b'"results"' in content
    if ours and not _BENCHMARK_LIST.search(content):
        return _decoded(content, path)
    if not (found := as_peers(content, path)):
        return None
    results = tuple(_result(benchmark, found.tool) for benchmark in found.benchmarks)
    return Results(FORMAT, results, commit=found.commit, date=found.date, dirty=found.dirty)


def as_peers(content: bytes | bytearray, path: Path) -> PeerResults | None:
    """Read a peer's results. Return None where the content is something else."""
    if not (_may_be_results(content) and _PEERS.search(content)):
        return None
    if len(content) > LIMIT_MB << 20:
        raise InputError(f"{path} is over the limit of {LIMIT_MB} MiB for results; split it")
    # The standard parser takes the bare NaN that Google Benchmark writes.
    text, decoder, documents, at = content.decode(errors="replace"), json.JSONDecoder(), [], 0
    try:
        while (space := _SPACE.match(text, at)) and space.end() < len(text):
            document, at = decoder.raw_decode(text, space.end())
            documents.append(document)
        found = _recognised(documents, path)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is cut short or not JSON ({error}); save it again") from None
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        what = "has a field of the wrong type, such as text or null where a number belongs"
        if isinstance(error, KeyError):
            what = f"lacks the field {error}"
        elif isinstance(error, ValueError):
            what = f"has a bad value ({error})"
        raise InputError(f"{path} {what}; use the file as its tool wrote it") from None
    if not found:
        return None
    if not found.benchmarks:
        raise InputError(f"{path} holds no benchmark; check the {found.tool} run that wrote it")
    ((name, count),) = Counter(each.name for each in found.benchmarks).most_common(1)
    if count > 1:
        raise InputError(
            f"{path} has {count} benchmarks named {name!r}; give each run its own file"
        )
    return replace(found, benchmarks=list(map(_checked, found.benchmarks)))


def few_samples(benchmark: PeerBenchmark) -> tuple[str, ...]:
    """Make a note for a benchmark that has only one sample of some metric."""
    if all(series.count > 1 for series in benchmark.metrics.values()):
        return ()
    return (
        "the file has one sample, so its noise is unknown and a usual amount is assumed; to "
        "measure it, repeat the benchmark with --benchmark_repetitions=5 or --append-result",
    )


def _may_be_results(content: bytes | bytearray) -> bool:
    return bool(re.match(rb"\s*\{", content)) and b'"traceEvents"' not in content


def _decoded(content: bytes | bytearray, path: Path) -> Results:
    return decode_versioned(content, Results, path, "give a file written by --spyre-json")


def _recognised(documents: Sequence[Json], path: Path) -> PeerResults | None:
    first = documents[0]
    if isinstance(rows := first.get("benchmarks"), list):
        is_google = "context" in first or any("real_time" in row for row in rows)
        read = harnesses.read_google_benchmark if is_google else harnesses.read_pytest_benchmark
    elif isinstance(first.get("samples"), dict):
        read = harnesses.read_spyre_bench
    else:
        return vllm.read_vllm(documents) if first.keys() & {"avg_latency", *vllm.RATES} else None
    if len(documents) > 1:
        raise InputError(f"{path} holds {len(documents)} runs in a row; give each its own file")
    return read(first)


def _checked(benchmark: PeerBenchmark) -> PeerBenchmark:
    """Make its texts printable, and make it an error if it is too noisy to compare."""
    metrics = {printable(name): series for name, series in benchmark.metrics.items()}
    error = benchmark.error and printable(benchmark.error)
    if noisy := [name for name, series in metrics.items() if series.error > _NOISIEST]:
        series = metrics[noisy[0]]
        enough = series.count * (2 * series.error / _NOISIEST) ** 2
        error = (
            f"its {series.count} samples of {noisy[0]} are too far apart to compare; take about "
            f"{enough:.0f} on a quiet machine, and keep unlike runs in separate files"
        )
    name = benchmark.name and printable(benchmark.name)
    return PeerBenchmark(name, benchmark.environment, {} if error else metrics, error)


def _result(benchmark: PeerBenchmark, tool: str) -> Result:
    """Turn a benchmark into a result, in which each metric's interval is one standard error."""
    metrics = {
        name: Metric(one.value, definition(name).unit, "ok", interval=(-one.error, one.error))
        for name, one in benchmark.metrics.items()
    }
    load = benchmark.environment.settings.get("load")
    return Result(
        test=f"{tool} {load}" if load else benchmark.name or tool,
        name=None,
        verdict="error" if benchmark.error else "recorded",
        reason=benchmark.error or f"from {tool}",
        metrics=metrics,
        causes=(),
        notes=few_samples(benchmark),
        artifacts=(),
        failed=bool(benchmark.error),
        environment=benchmark.environment,
    )
