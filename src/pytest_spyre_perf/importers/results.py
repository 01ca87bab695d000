"""Recognising a file of results, ours or a peer's."""

import json
import re
from dataclasses import replace
from pathlib import Path

from ..inputs.source import read_content
from ..model import Metric, Result, Results
from ..rules.metrics import definition
from ..system.files import decode_versioned
from ..text.errors import InputError
from . import peers
from .peers import PeerResults

LIMIT_MB = 256
_OURS = re.compile(rb'"format"\s*:')
_PEERS = re.compile(
    rb'"(?:benchmarks|machine_info|samples|avg_latency|request_throughput|requests_per_second)"\s*:'
)
_LISTED = re.compile(rb'"benchmarks"\s*:\s*\[')
_OBJECT = re.compile(rb"\s*\{")
_SPACE = re.compile(r"\s*")


def _is_ours(content: bytes | bytearray) -> bool:
    """Whether it looks like what --spyre-json writes."""
    ours = _may_be_results(content) and _OURS.search(content) and b'"results"' in content
    return bool(ours) and not _LISTED.search(content)


def as_peers(content: bytes | bytearray, path: Path) -> PeerResults | None:
    """None where it is no peer's file."""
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
        found = peers.recognise(documents)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is cut short or not JSON ({error}); save it again") from None
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        what = f"lacks {error}" if isinstance(error, KeyError) else f"has a bad field ({error})"
        raise InputError(f"{path} {what}; use the file as its tool wrote it") from None
    if found and not found.benchmarks:
        raise InputError(f"{path} holds no benchmark; check the {found.tool} run that wrote it")
    return found and replace(found, benchmarks=[each.as_text() for each in found.benchmarks])


def read_results(path: Path) -> Results:
    """Read what --spyre-json wrote."""
    return _decoded(read_content(path, LIMIT_MB), path)


def as_results(content: bytes | bytearray, path: Path) -> Results | None:
    """Ours as they are, and a peer's with no verdict to speak of. None where it is neither."""
    if _is_ours(content):
        return _decoded(content, path)
    if not (found := as_peers(content, path)):
        return None
    results = tuple(_result(benchmark, found.tool) for benchmark in found.benchmarks)
    return Results(1, results, commit=found.commit, date=found.date, dirty=found.dirty)


def few_samples(benchmark: peers.PeerBenchmark) -> tuple[str, ...]:
    """A note where a benchmark has one sample of something."""
    if all(series.count > 1 for series in benchmark.metrics.values()):
        return ()
    return (
        "the file has one sample, which proves little: its noise is unknown, so a usual one is "
        "assumed; repeat the benchmark (--benchmark_repetitions, --append-result) to measure it",
    )


def _decoded(content: bytes | bytearray, path: Path) -> Results:
    return decode_versioned(content, Results, path, "give a file written by --spyre-json")


def _may_be_results(content: bytes | bytearray) -> bool:
    return bool(_OBJECT.match(content)) and b'"traceEvents"' not in content


def _result(benchmark: peers.PeerBenchmark, tool: str) -> Result:
    """Each metric's interval is one standard error."""
    metrics = {
        name: Metric(one.value, definition(name).unit, "ok", interval=(-one.error, one.error))
        for name, one in benchmark.metrics.items()
    }
    test, notes = benchmark.name or tool, few_samples(benchmark)
    if benchmark.error:
        return Result(test, None, "error", benchmark.error, {}, (), (), (), failed=True)
    return Result(test, None, "recorded", f"from {tool}", metrics, (), notes, (), failed=False)
