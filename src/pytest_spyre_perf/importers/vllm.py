"""The reader of `vllm bench` results, in which runs under the same load are repeats."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..model import Environment, Series
from ..rules.metrics import FIRST_TOKEN, PER_TOKEN, WALL
from ..text.privacy import quotable
from ..text.quantities import printable
from .peers import IMPORTED, METADATA, Json, PeerBenchmark, PeerResults, from_samples, from_summary

_TOOL = "vllm bench"
RATES = {
    "tokens_per_second": "throughput",
    "requests_per_second": "request_throughput",
    "total_token_throughput": "throughput",
    "request_throughput": "request_throughput",
    "output_throughput": "output_throughput",
}
_TIMES = {"e2el": WALL, "ttft": FIRST_TOKEN, "tpot": PER_TOKEN, "itl": "between_tokens"}
_MAIN_LOAD = ("model_id", "num_prompts", "request_rate", "max_concurrency")
_OTHER_LOAD = (
    *("backend", "burstiness", "num_requests"),
    *("ramp_up_strategy", "ramp_up_start_rps", "ramp_up_end_rps"),
)
_LENGTHS = {
    "total_input_tokens": "input_len",
    "total_output_tokens": "output_len",
    "total_num_tokens": "total_len",
}
_NOT_METADATA = {"date", "endpoint_type", "tokenizer_id", *_MAIN_LOAD, *_OTHER_LOAD}
_POWERS_OF_TWO = [2**power for power in range(25)]
_DECIMALS = [round(m * 10**e) for m in (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8) for e in range(8)]
_USUAL_LENGTHS = _POWERS_OF_TWO + [
    length for length in _DECIMALS if all(abs(length / two - 1) > 0.05 for two in _POWERS_OF_TWO)
]
"""A mean length is rounded to one of these, because it varies a little between equal runs."""


def read_vllm(runs: Sequence[Json]) -> PeerResults:
    """Read one run, or the several that `--append-result` writes to a file."""
    given = [_metadata(run) for run in runs]
    varying = sorted({key for own in given for key, _ in own.items() ^ given[0].items()})
    loads: dict[str, list[Json]] = {}
    for run in runs:
        loads.setdefault(_load(run, varying), []).append(run)
    short = {load: _fields(repeats[0], _MAIN_LOAD) for load, repeats in loads.items()}
    uses, found = Counter(short.values()), []
    for load, repeats in loads.items():
        name = None if len(loads) == 1 else short[load] if uses[short[load]] == 1 else load
        shown = {METADATA + key: value for key, value in _metadata(repeats[0]).items()}
        settings = {"source": _TOOL, "load": load} if load else {"source": _TOOL}
        environment = Environment(IMPORTED, {}, settings, shown)
        error = next(filter(None, map(_lost_requests, repeats)), None)
        found.append(PeerBenchmark(name, environment, {} if error else _combined(repeats), error))
    date = runs[-1].get("date")
    return PeerResults(_TOOL, found, date=date and str(date))


def _load(run: Json, metadata: Sequence[str]) -> str:
    """Describe what a run asked of the server. Failed requests add no tokens to its totals."""
    served = run.get("completed") or run.get("num_requests") or run.get("num_prompts")
    lengths = [
        f"{word}~{min(_USUAL_LENGTHS, key=lambda n: abs(math.log(n * served / run[key])))}"
        for key, word in _LENGTHS.items()
        if served and run.get(key)
    ]
    words = [_fields(run, _MAIN_LOAD), *lengths, _fields(run, [*_OTHER_LOAD, *metadata])]
    return re.sub(r"(=\d+)\.0(?= |$)", r"\1", " ".join(filter(None, words)))


def _fields(run: Json, keys: Sequence[str]) -> str:
    words = (f"{key}={run[key]}" for key in keys if run.get(key) is not None)
    return printable(quotable(" ".join(words)))


def _metadata(run: Json) -> dict[str, str]:
    """Collect what `--label` and `--metadata` added, which is all the remaining text."""
    texts = {key: value for key, value in run.items() if isinstance(value, str)}
    return {printable(k): printable(quotable(texts[k])) for k in texts if k not in _NOT_METADATA}


def _lost_requests(run: Json) -> str | None:
    completed, errors = run.get("completed"), sum(map(bool, run.get("errors") or ()))
    missing = 0 if completed is None else int(run.get("num_prompts") or 1) - int(completed)
    if (lost := max(missing, int(run.get("failed") or 0), errors)) <= 0:
        return None
    total = f" of {run['num_prompts']}" if run.get("num_prompts") else ""
    return (
        f"{lost}{total} requests failed or were never sent, so the rest look faster than they "
        "would be; see the server's log, and run the benchmark again"
    )


def _combined(repeats: Sequence[Json]) -> dict[str, Series]:
    first, *rest = runs = [dict(_metrics(run)) for run in repeats]
    if not rest:
        return first
    common = [metric for metric in first if all(metric in run for run in rest)]
    return {metric: from_samples([run[metric].value for run in runs]) for metric in common}


def _metrics(run: Json) -> Iterator[tuple[str, Series]]:
    if "avg_latency" in run:
        yield WALL, from_samples(run.get("latencies") or [run["avg_latency"]], 1e3)
    for word, metric in _TIMES.items():
        if centre := run.get(f"median_{word}_ms") or run.get(f"mean_{word}_ms"):
            yield metric, from_summary(centre, run.get(f"std_{word}_ms"), run.get("completed"))
    yield from ((name, from_samples([run[key]])) for key, name in RATES.items() if key in run)
