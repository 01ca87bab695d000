"""A neighbour that fills the memory bus is not a regression of a memory-bound workload."""

import pytest
from msgspec.structs import replace

from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.recording import as_baseline
from pytest_spyre_perf.gate.traffic import probe_size_mb, stored_probe_mb
from pytest_spyre_perf.model import Entry, Environment, Level, Process, Profile, Run
from pytest_spyre_perf.stats.series import exactly
from pytest_spyre_perf.stats.verdict import decide
from pytest_spyre_perf.traces.shapes import input_bytes

LARGE, SMALL = "float32[2000000], float32[2000000]", "float32[384,384]"


def run(ms, op_inputs, arguments="", neighbours=0.0, source=None):
    level = Level(0.02, {"wall": ms, "cpu": ms})
    process = Process({"wall": exactly(ms)}, (level,), neighbours=neighbours)
    profile = Profile(1, (Entry("aten::add", "op", 1, ms, ms, inputs=op_inputs),), host_ms=ms)
    return Run(process, Environment("cpu", {}, {}, {}), arguments, source, profile=profile)


def verdict(before, now):
    baseline = as_baseline("test", None, [before] * 5, None)
    return decide(Evidence([now] * 3, baseline).estimate("wall"), 0.1)


@pytest.mark.parametrize(
    ("before", "slowdown", "neighbours", "expected"),
    [
        (run(1, LARGE), 1.4, 0.9, "inconclusive"),
        (run(1, "", arguments=LARGE), 1.4, 0.9, "inconclusive"),
        (run(1, LARGE), 1.8, 0.9, "regressed"),
        (run(1, LARGE), 1.2, 0.0, "regressed"),
        (run(1, SMALL), 1.4, 0.9, "regressed"),
        (run(1, LARGE, source="traced"), 1.4, 0.9, "regressed"),
    ],
    ids=["streams", "fused", "far slower", "alone", "a new copy", "data on a card"],
)
def test_neighbours_excuse_more_of_a_workload_that_streams(before, slowdown, neighbours, expected):
    assert verdict(before, run(slowdown, LARGE, neighbours=neighbours)) == expected


@pytest.mark.parametrize(
    ("found", "size_mb"),
    [
        (run(1, LARGE), 15),
        (run(1, "", arguments=LARGE), 15),
        (run(100, "float32[200000000]"), 128),
        (run(30, LARGE), 0),
        (run(0.01, SMALL), 0),
        (run(1, LARGE, source="traced"), 0),
        (replace(run(1, ""), profile=replace(run(0.01, LARGE).profile, host_ms=1)), 0),
    ],
    ids=["streams", "fused", "huge", "computes", "small", "on a card", "a view"],
)
def test_only_memory_bound_work_gets_a_probe_of_its_size(found, size_mb):
    assert probe_size_mb(found) == size_mb


@pytest.mark.parametrize(("op_inputs", "size_mb"), [(LARGE, 15), (SMALL, 0)])
def test_a_stored_probe_is_dropped_once_the_workload_no_longer_streams(op_inputs, size_mb):
    found = run(1, op_inputs)
    found = replace(found, timings=replace(found.timings, stream_mb=15))
    assert stored_probe_mb(as_baseline("test", None, [found], None)) == size_mb


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("float32[64,128], bfloat16[10]", 64 * 128 * 4 + 20),
        ("mask=bool[7], float8_e4m3fn[3], int64[]", 10),
        ("[[4,4],[4,4]], float32[2,1...", 0),
    ],
)
def test_sizes_are_read_from_shapes(text, size):
    assert input_bytes(text) == size
