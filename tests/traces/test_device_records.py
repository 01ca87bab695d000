"""Device time per call, and the faults that must never read as a gain."""

import pytest
from pytest import approx
from trace_builders import (
    annotation,
    entries,
    kernel,
    launch,
    op,
    profile_of,
    span,
    spyre_launch,
    step,
    write,
)

from pytest_spyre_perf.traces.recording import load_profile

ONE_KERNEL = [step(0, 0, 1000), launch(10, 1), kernel("a", 100, 200, 1)]


def spyre_steps(kernels_of_step, timed=True):
    events = []
    for number, kernels in enumerate(kernels_of_step):
        at = number * 10_000
        events += [step(number, at, 9000), annotation("spyre_perf::synchronize", at + 100, 8900)]
        for index, (name, length, recorded) in enumerate(kernels):
            start = at + 100 + 2000 * index if timed else None
            events += spyre_launch(name, at + 10 * index, start, length, recorded)
    return events


def test_kernels_belong_to_the_step_that_launched_them(tmp_path):
    events = [
        step(0, 0, 100),
        step(1, 100, 100),
        launch(10, 1),
        launch(110, 2, "cuLaunchKernel", "cuda_driver"),
    ]
    events += [kernel("a", 150, 300, 1), kernel("a", 450, 500, 2)]
    assert profile_of(tmp_path, events).device_samples_ms == approx((0.3, 0.5))


def test_overlap_counts_once_and_gaps_are_idle(tmp_path):
    more = [kernel("b", 200, 200, stream=8), kernel("c", 500, 100)]
    profile = profile_of(tmp_path, ONE_KERNEL + more)
    assert (*profile.device_samples_ms, profile.idle_ms, profile.kernels) == approx((0.4, 0.1, 3))


def test_devices_are_added_up_with_a_warning(tmp_path):
    profile = profile_of(tmp_path, [*ONE_KERNEL, kernel("a", 100, 200, device=1)])
    assert profile.device_samples_ms == approx((0.4,))
    assert "2 devices" in profile.warnings[0]


def test_overlap_within_a_spyre_stream_hides_no_time(tmp_path):
    events = [step(0, 0, 1000), *spyre_launch("a", 0, 100, 200), *spyre_launch("b", 9, 100, 300)]
    assert profile_of(tmp_path, events).device_samples_ms == approx((0.5,))


def test_annotations_waits_copies_and_fills_are_no_kernel_time(tmp_path):
    others = [
        span(cat, cat, 400, 100, pid=0)
        for cat in ("gpu_user_annotation", "cuda_sync", "gpu_memcpy", "gpu_memset", "overhead")
    ]
    profile = profile_of(tmp_path, [*ONE_KERNEL, *others, launch(600, 5, "cudaStreamSynchronize")])
    assert (*profile.device_samples_ms, profile.transfer_ms) == approx((0.2, 0.1))
    assert (profile.transfers, profile.waits) == (1, 1)


def test_categories_of_2021_are_read(tmp_path):
    events = [
        span("Operator", "ProfilerStep#1", 0, 100, tid="5"),
        span("Operator", "aten::mm", 5, 20, tid="5"),
        launch(10, 1, cat="Runtime", tid=5),
        span("Kernel", "gemm", 500, 30, tid="stream 7", pid=0, correlation=1),
    ]
    assert entries(profile_of(tmp_path, events), "op")["aten::mm"].device_ms == approx(0.03)


@pytest.mark.parametrize(
    ("device", "call", "category"),
    [
        ("cuda", "cudaLaunchKernelExC", "cuda_runtime"),
        ("rocm", "hipExtModuleLaunchKernel", "cuda_runtime"),
        ("xpu", "urEnqueueKernelLaunch", "xpu_runtime"),
        ("spyre", "aiuLaunchControlBlocks", "privateuse1_runtime"),
    ],
)
def test_synthetic_traces_name_their_device_and_their_lost_records(
    tmp_path, device, call, category
):
    launches = [step(0, 0, 1000), launch(10, 1, call, category), launch(20, 2, call, category)]
    kernels = [kernel("a", 100, 50, 1, device=1), kernel("b", 200, 50, 2, device=1)]
    cards = [{"id": 0, "name": "unused"}, {"id": 1, "name": "Card"}]
    whole = load_profile(write(tmp_path, launches + kernels, deviceProperties=cards))
    assert (whole.device, whole.hardware, whole.profile.loss) == (device, "Card", None)
    assert "1 of 2 launches" in profile_of(tmp_path, launches + kernels[:1]).loss
    none = profile_of(tmp_path, launches)
    assert (none.device_samples_ms, none.kernels) == ((), None)
    assert "no kernel records" in none.loss


def test_mtia_rows_are_told_apart_by_name(tmp_path):
    rows = [("gemm", 10, 30), ("dma_request", 50, 20), ("event_wait", 0, 900), ("pe_exe", 0, 500)]
    recording = load_profile(write(tmp_path, [span("mtia_ccp_events", *row) for row in rows]))
    assert recording.device == "mtia"
    assert (*recording.profile.device_samples_ms, recording.profile.transfer_ms) == approx(
        (0.03, 0.02)
    )


def test_a_graph_replay_is_no_loss_and_hides_none(tmp_path):
    events = [step(0, 0, 1000), launch(10, 1, "cudaGraphLaunch")]
    events += [kernel("a", 100 + 20 * n, 10, 1) for n in range(5)]
    assert profile_of(tmp_path, events).loss is None
    assert "1 of 2 launches" in profile_of(tmp_path, [*events, launch(20, 2)]).loss


def test_launches_captured_into_a_graph_are_no_loss(tmp_path):
    capture = [
        launch(20, 2, "cudaStreamBeginCapture"),
        launch(30, 3),
        launch(40, 4, "cudaStreamEndCapture"),
    ]
    assert profile_of(tmp_path, ONE_KERNEL + capture).loss is None


def test_a_driver_call_inside_a_launch_is_the_same_launch(tmp_path):
    events = [launch(10, 1, length=9), launch(12, 2, "cuLaunchKernel", "cuda_driver")]
    assert profile_of(tmp_path, [*events, kernel("a", 50, 5, 2)]).loss is None


@pytest.mark.parametrize("timed", [True, False])
def test_one_lost_spyre_record_is_a_loss_and_a_fusion_is_none(tmp_path, timed):
    both, lost = ([("a", 500, True), ("b", 500, recorded)] for recorded in (True, False))
    assert "1 of 6 launches" in profile_of(tmp_path, spyre_steps([both, lost, both], timed)).loss
    fused = profile_of(tmp_path, spyre_steps([[("a_b", 700, True)]] * 3, timed))
    assert (fused.loss, fused.kernels, fused.device_samples_ms) == (None, 1, approx((0.7,) * 3))


def test_a_job_plan_of_two_kernels_is_no_loss_until_one_is_missing(tmp_path):
    events = spyre_steps([[("a", 500, True)]] * 2)
    seconds = [
        kernel("spyre_kernel_v1_fused_a_abcdefghijklmnop#1", at, 100) for at in (700, 10_700)
    ]
    profile = profile_of(tmp_path, events + seconds)
    assert (profile.loss, profile.device_samples_ms) == (None, approx((0.6, 0.6)))
    assert "different numbers" in profile_of(tmp_path, events + seconds[:1]).loss


def test_a_step_without_records_is_a_loss_even_without_launches(tmp_path):
    events = [e for n in range(3) for e in (step(n, n * 100, 100), op("aten::mm", n * 100, 9))]
    assert "2 of 3 calls" in profile_of(tmp_path, [*events, kernel("a", 10, 5)]).loss


def test_zero_timestamps_warn_and_keep_the_sum(tmp_path):
    steps = [[("a", 100 * n, True), ("b", 50, True)] for n in (1, 2)]
    profile = profile_of(tmp_path, spyre_steps(steps, timed=False))
    assert profile.device_samples_ms == approx((0.15, 0.25))
    assert (profile.loss, profile.idle_ms) == (None, None)
    assert "timestamp of zero" in profile.warnings[0]


@pytest.mark.parametrize(("length", "cause"), [(0, "of zero"), (None, "of zero"), (3e6, "waited")])
def test_zero_and_absurd_durations_are_a_loss(tmp_path, length, cause):
    events = spyre_steps([[("a", 500, True)], [("a", length, True)], [("a", 500, True)]])
    assert cause in profile_of(tmp_path, events).loss


def test_a_kernel_longer_than_the_capture_is_a_loss(tmp_path):
    events = [span("Trace", "PyTorch Profiler (0)", 0, 900), kernel("a", 10, 50_000)]
    assert "whole capture" in profile_of(tmp_path, events).loss


def test_a_kernel_may_outlast_a_step_that_does_not_wait(tmp_path):
    assert (
        profile_of(tmp_path, [step(0, 0, 50), launch(1, 1), kernel("a", 9, 9000, 1)]).loss is None
    )


def test_kernels_under_a_microsecond_are_no_loss_on_a_coarse_clock(tmp_path):
    assert (
        profile_of(tmp_path, [*ONE_KERNEL, kernel("b", 400, 1), kernel("c", 500, 0)]).loss is None
    )


def test_a_sequence_that_differs_between_steps_is_noticed(tmp_path):
    one, two = [("a", 50, True)], [("a", 50, True), ("cat", 50, True)]
    assert profile_of(tmp_path, spyre_steps([one, two, one])).sequence_varies
    assert not profile_of(tmp_path, spyre_steps([two, two])).sequence_varies
