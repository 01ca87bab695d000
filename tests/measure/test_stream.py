"""The probe that streams beside a memory-bound workload."""

import json
from itertools import cycle

import pytest
from pytest import approx

from pytest_spyre_perf.clock import CLOCK
from pytest_spyre_perf.measure import stream


def test_every_process_streams_as_the_baseline_did_so_slow_memory_is_no_regression(project):
    project.write("""
        now["stream"] = memory_ms = float(os.environ.get("MEMORY", 2))

        def step(x):
            work(memory_ms * float(os.environ.get("CODE", 1)))

        def test_large(spyre_profile):
            spyre_profile(step, torch.empty(24 << 20, dtype=torch.uint8))

        def test_small(spyre_profile):
            spyre_profile(step, torch.empty(8))
    """)
    assert project.run("--spyre-baseline-update", "--spyre-runs=3").code == 0
    baselines = map(json.loads, project.baselines().values())
    sizes = {b["test"]: [p.get("stream_mb") for p in b["processes"]] for b in baselines}
    assert sizes == {"test_it.py::test_large": [24] * 3, "test_it.py::test_small": [None] * 3}

    assert project.gate(MEMORY=3).verdicts == {"test_large": "ok", "test_small": "regressed"}
    hidden = project.run("-k", "large", MEMORY=1.4, CODE=1.3).only
    assert (hidden["verdict"], hidden["processes"] > 1) == ("regressed", True)
    assert hidden["metrics"]["wall"]["change"] == approx(0.3, abs=0.01)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(
    ("passes", "expected"),
    [
        ([(3, 0), (2, 0), (1, 0)], 1),
        ([(16, 8), (18, 9)], 9),
        ([(2, 5), (2, 0)], 2),
        ([(15, 30)], 5),
    ],
    ids=["settles", "always queued", "a wait booked late", "all threads queued"],
)
def test_a_reading_is_the_settled_time_without_queueing(monkeypatch, parallel, passes, expected):
    now = {"wall": 0, "queued": 0}
    script = cycle(passes)

    def one_pass(*_, **__):
        elapsed, queued = next(script)
        now["wall"] += elapsed * 10**6
        now["queued"] += queued * 10**6

    monkeypatch.setattr(CLOCK, "wall_ns", lambda: now["wall"])
    monkeypatch.setattr(*(stream.torch, "neg") if parallel else (stream.np, "negative"), one_pass)
    assert stream.Stream(2, lambda: now["queued"]).time_ms(parallel=parallel) == expected


@pytest.mark.parametrize("parallel", [False, True])
def test_it_runs_on_real_memory(parallel):
    assert 0 < stream.Stream(2, lambda: 0).time_ms(parallel=parallel) < 1000
