"""The export in pytest-benchmark's format, and that tool's statistics."""

import json
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...model import Result, Results
from ...rules.metrics import WALL


def saved_run(results: Results) -> str:
    """Write the results as --benchmark-json does."""
    entries = [_entry(result) for result in results.results if WALL in result.metrics]
    commit = {"id": results.commit or "unversioned", "dirty": results.dirty}
    known = (r.environment.shown | r.environment.hardware for r in results.results if r.environment)
    where: dict[str, str] = next(known, {})
    machine = {
        "cpu": {"brand_raw": where.get("cpu", "")},
        "python_version": where.get("python", ""),
    }
    top = {"machine_info": machine, "commit_info": commit}
    saved = top | {"benchmarks": entries, "datetime": results.date, "version": "5.2.3"}
    return json.dumps(saved, indent=1, default=repr)


def stats(seconds: Sequence[float]) -> dict[str, Any]:
    """Compute every field of pytest-benchmark's `stats`, by that tool's definitions."""
    data = sorted(seconds)
    mean, stddev = statistics.fmean(data), statistics.stdev(data) if len(data) > 1 else 0.0
    q1, q3 = np.quantile(data, [0.25, 0.75], method="hazen").tolist()
    low, high = q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1)
    far = sum(abs(value - mean) > stddev for value in data)
    outside = sum(not low <= value <= high for value in data)
    return {
        "min": data[0],
        "max": data[-1],
        "mean": mean,
        "stddev": stddev,
        "rounds": len(data),
        "median": statistics.median(data),
        "iqr": q3 - q1,
        "q1": q1,
        "q3": q3,
        "iqr_outliers": outside,
        "stddev_outliers": far,
        "outliers": f"{far};{outside}",
        "ld15iqr": next(value for value in data if value >= low),
        "hd15iqr": max(value for value in data if value <= high),
        "ops": 1 / mean if mean else 0,
        "total": sum(data),
        "data": list(seconds),
        "iterations": 1,
    }


def _entry(result: Result) -> dict[str, Any]:
    samples_ms = (result.charts and result.charts.samples_ms) or [result.metrics[WALL].value]
    fullname = result.test + (f"[{result.name}]" if result.name else "")
    name = fullname.partition("::")[2] or fullname
    return {
        "group": result.group,
        "name": name,
        "fullname": fullname,
        "params": result.params or None,
        "param": name.partition("[")[2].removesuffix("]") or None,
        "extra_info": result.extra_info or {"verdict": result.verdict},
        "options": {},
        "stats": stats([ms / 1e3 for ms in samples_ms]),
    }
