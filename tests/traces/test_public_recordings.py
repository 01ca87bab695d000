"""Figures for files from real hardware. SPYRE_PERF_TEST_DATA names the folder that holds them."""

import os
from pathlib import Path
from statistics import fmean

import pytest
from pytest import approx

from pytest_spyre_perf.gate.files import compare_files
from pytest_spyre_perf.traces.overview import read_overview
from pytest_spyre_perf.traces.read.aiu_smi import read_telemetry
from pytest_spyre_perf.traces.recording import load_profile

DATA = Path(os.environ.get("SPYRE_PERF_TEST_DATA", ""))
pytestmark = pytest.mark.skipif(not DATA.name, reason="SPYRE_PERF_TEST_DATA is not set")


def spyre(name):
    return DATA / "spyre" / f"{name}.pt.trace.json.gz"


@pytest.mark.parametrize(
    ("name", "ms", "within"),
    [
        ("prefill_bmm__upstream-main", 5.718, 5e-4),
        ("prefill_bmm__branch-baseline", 5.706, 5e-4),
        ("prefill_bmm__coordinate-remap", 5.446, 5e-4),
        ("small_bmm__upstream-main", 0.04223, 5e-6),
        ("small_bmm__branch-baseline", 0.04250, 5e-6),
        ("small_bmm__coordinate-remap", 0.03899, 5e-6),
        ("small_bmm__planned-only", 0.04190, 5e-6),
    ],
)
def test_spyre_kernel_time_per_call(name, ms, within):
    profile = load_profile(spyre(name)).profile
    assert (profile.calls, profile.loss) == (4, None)
    assert fmean(profile.device_samples_ms) == approx(ms, abs=within)
    assert {e.name for e in profile.entries if e.kind == "kernel"} == {"bmm", "bmm_mul_silu"}


@pytest.mark.parametrize(("workload", "change"), [("prefill_bmm", 0.048), ("small_bmm", 0.09)])
def test_spyre_pairs_at_two_percent(workload, change):
    main, base, remap = (
        spyre(f"{workload}__{side}")
        for side in ("upstream-main", "branch-baseline", "coordinate-remap")
    )
    assert (
        compare_files(main, base, 0.02).verdict == compare_files(base, main, 0.02).verdict == "ok"
    )
    assert compare_files(base, remap, 0.02).verdict == "improved"
    slower = compare_files(remap, base, 0.02)
    assert (slower.verdict, slower.causes[0].name) == ("regressed", "bmm_mul_silu")
    assert slower.metrics["device"].change == approx(change, abs=0.003)


def test_spyre_traces_with_faults():
    zero = read_overview(spyre("zero_timestamps"))
    assert (zero.kernel_count, zero.kernel_ms) == (30, approx(105.375, abs=5e-4))
    assert read_overview(spyre("no_kernels")).kernel_ms is None


@pytest.mark.parametrize(
    ("name", "count", "sum_us", "busy_us"),
    [
        ("h100_bert_small", 60, 307.197, 309.438),
        ("mi300_torch_compile_triton", 12, 12549.021, 12549.021),
        ("v100_resnet50_2021_old_categories", 8868, 594868, 614413),
        ("a100_ddp_nccl_overlap", 2700, 162532.340, 157500.014),
        ("a100_alexnet_cuda_sync", 79, 10692, 66141),
    ],
)
def test_kineto_totals(name, count, sum_us, busy_us):
    overview = read_overview(DATA / "kineto" / f"{name}.json.gz")
    assert overview.kernel_count == count
    assert (overview.kernel_ms * 1e3, overview.busy_ms * 1e3) == approx((sum_us, busy_us), abs=2e-3)
    assert not [warning for warning in overview.warnings if "inferred" not in warning]


def test_kineto_attribution():
    ops = read_overview(DATA / "kineto/h100_bert_small.json.gz").ops
    addmm = next(op for op in ops if op.name == "aten::addmm")
    assert (addmm.calls, addmm.device_ms) == (26, approx(0.197598))
    old = load_profile(DATA / "kineto/v100_resnet50_2021_old_categories.json.gz").profile
    assert (old.calls, old.kernels, old.sequence_varies) == (6, 1478, False)
    kernels = read_overview(DATA / "kineto/a100_ddp_nccl_overlap.json.gz").kernels
    assert sum(kernel.calls for kernel in kernels if kernel.name.startswith("nccl")) == 21


@pytest.mark.parametrize(
    ("name", "us"),
    [
        ("ops_perf_results_repeated_signposts", 11398.328),
        ("ops_perf_results_8_devices_deepseek", 11676.150),
        ("ops_perf_results_2024_python_fallback", 127591.364),
        ("ops_perf_results_trace_replay_corrupt_excerpt", 40.810),
        ("profile_log_device_blackhole", 8140 / 1350),
        ("profile_log_device_wormhole", 6103 / 1000),
    ],
)
def test_tracy_totals(name, us):
    path = DATA / "tracy" / f"{name}.csv"
    assert read_overview(path).kernel_ms * 1e3 == approx(us, abs=1e-3)
    assert load_profile(path).profile.device_samples_ms == approx((us / 1e3,), abs=1e-6)


def test_tracy_first_window():
    path = DATA / "tracy/ops_perf_results_repeated_signposts.csv"
    profile = load_profile(path, ("integral_image_start", "integral_image_end")).profile
    assert profile.device_samples_ms == approx((0.523190,))


def test_aiu_smi_log_of_two_cards():
    rows = read_telemetry((DATA / "aiu-smi/two_cards_2025.txt").read_bytes(), "the log")
    assert (len(rows), rows[0].values) == (18, {})
    assert max(row.values.get("power_w", 0) for row in rows) == 26.7
