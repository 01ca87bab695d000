"""Invented results in other tools' formats. `slow` multiplies every time."""


def pytest_benchmark(slow=1.0, count=2):
    stats = {"median": 0.002 * slow, "mean": 0.0021 * slow, "iqr": 1e-5, "rounds": 40}
    return {
        "machine_info": {"node": "lab"},
        "commit_info": {"id": "ab" * 20, "dirty": False},
        "datetime": "2026-01-02T03:04:05.678",
        "benchmarks": [
            {"name": f"b{n}", "fullname": f"t.py::b{n}", "stats": stats} for n in range(count)
        ],
    }


def google(slow=1.0, count=1):
    def row(n, time, **more):
        times = {"real_time": time * slow, "cpu_time": time * slow, "time_unit": "us"}
        return {"name": f"BM/{n}", "run_name": f"BM/{n}", "run_type": "iteration", **times, **more}

    rows = [
        row(n, t, items_per_second=1e6 / slow, odd=float("nan"))
        for n in range(count)
        for t in (1990, 2000, 2010)
    ]
    rows.append(row(0, 7, run_type="aggregate", aggregate_name="stddev"))
    rows.append(row(0, 8, run_type="aggregate"))
    rows.append(
        {"name": "BM_BigO", "run_type": "aggregate", "aggregate_name": "BigO", "big_o": "N"}
    )
    return {"context": {"date": "2026-01-02T03:04:05+01:00"}, "benchmarks": rows}


def google_aggregates(slow=1.0):
    rows = [("BM_mean", 2.1), ("BM_median", 2), ("BM_stddev", 0.01)]
    rows = [
        {"name": name, "real_time": ms * slow, "time_unit": "ms", "iterations": 9}
        for name, ms in rows
    ]
    return {"context": {}, "benchmarks": rows}


def vllm_latency(slow=1.0):
    return {"avg_latency": 0.002 * slow, "latencies": [0.002 * slow] * 5, "percentiles": {}}


def vllm_throughput(slow=1.0):
    return {"elapsed_time": slow, "requests_per_second": 5 / slow, "tokens_per_second": 900 / slow}


def vllm_serve(slow=1.0):
    load = {
        "date": "20260131-235959",
        "model_id": "granite",
        "request_rate": "inf",
        "completed": 50,
    }
    times = {"median_ttft_ms": 80, "std_ttft_ms": 2, "median_tpot_ms": 9 * slow, "std_tpot_ms": 0.1}
    return load | times | {"request_throughput": 4, "output_throughput": 500, "latencies": [1]}


def spyre_bench(slow=1.0):
    return {"samples": {"kernel.time.mean": [0.002 * slow] * 3, "memory.peak": [1 << 20] * 3}}


EVERY = {
    pytest_benchmark: ("wall", 2),
    google: ("wall", 2),
    google_aggregates: ("wall", 2),
    vllm_latency: ("wall", 2),
    vllm_throughput: ("throughput", 900),
    vllm_serve: ("per_token", 9),
    spyre_bench: ("device", 2),
}
"""Each with a metric that `slow` moves, and its value."""
