"""What a step's ops, spans, Python time and memory amount to."""

import pytest
from pytest import approx
from trace_builders import (
    annotation,
    entries,
    kernel,
    launch,
    memory,
    op,
    profile_of,
    span,
    spyre_launch,
    step,
    write,
)

from pytest_spyre_perf.traces.names import host_name, kernel_name, user_frame
from pytest_spyre_perf.traces.recording import MAX_BARS, load_profile

MIB = 1 << 20
LINEAR = [step(0, 0, 1000), op("aten::linear", 100, 500), op("aten::mm", 200, 300)]


def test_self_time_excludes_nested_ops_and_python_is_the_rest(tmp_path):
    profile = profile_of(tmp_path, LINEAR)
    linear = entries(profile, "op")["aten::linear"]
    assert (linear.self_ms, linear.total_ms) == approx((0.2, 0.5))
    assert entries(profile, "python")["python"].self_ms == approx(0.5)
    assert (profile.host_ms, profile.self_cpu_ms) == approx((1, 0.5))
    assert (profile.kernels, profile.waits, profile.device_samples_ms) == (None, None, ())


def test_annotations_change_no_op(tmp_path):
    extra = [annotation("inner", 150, 400), annotation("nn.Module: layers.0.mlp", 50, 700)]
    plain, annotated = profile_of(tmp_path, LINEAR), profile_of(tmp_path, LINEAR + extra)
    assert entries(annotated, "op") == entries(plain, "op")
    assert entries(annotated, "python") == entries(plain, "python")
    assert entries(annotated, "span")["inner"].self_ms == approx(0.4)
    assert entries(annotated, "module")["layers.0.mlp"].total_ms == approx(0.7)


def test_an_op_nested_in_itself_is_in_its_total_once(tmp_path):
    events = [step(0, 0, 1000), op("aten::sum", 0, 500), op("aten::sum", 100, 300)]
    entry = entries(profile_of(tmp_path, events), "op")["aten::sum"]
    assert (entry.calls, entry.self_ms, entry.total_ms) == approx((2, 0.5, 0.5))


def test_ops_on_another_thread_count_but_do_not_shorten_python(tmp_path):
    profile = profile_of(tmp_path, [step(0, 0, 1000), op("aten::mm", 100, 600, tid=2)])
    assert entries(profile, "op")["aten::mm"].self_ms == approx(0.6)
    assert entries(profile, "python")["python"].self_ms == approx(1)


def test_entries_take_the_median_or_where_rare_the_mean(tmp_path):
    events = [op("aten::rare", 950, 40)]
    for number, length in enumerate([100, 900, 100, 100]):
        events += [step(number, number * 1000, 1000), op("aten::mm", number * 1000, length)]
    ops = entries(profile_of(tmp_path, events), "op")
    assert ops["aten::mm"].self_ms == approx(0.1)
    assert (ops["aten::rare"].calls, ops["aten::rare"].self_ms) == approx((0.25, 0.01))


def test_the_harness_wait_is_no_entry_no_python_time_and_no_wait(tmp_path):
    events = [
        step(0, 0, 1000),
        *spyre_launch("mm", 10, 20, 900),
        annotation("host::synchronize", 50, 45),
        annotation("spyre_perf::synchronize", 100, 900),
        annotation("host::synchronize", 110, 880),
    ]
    profile = profile_of(tmp_path, events)
    assert {entry.name: entry.self_ms for entry in profile.entries} == approx(
        {"mm": 0.9, "launch:mm": 0.005, "host::synchronize": 0.045, "python": 0.05}
    )
    assert profile.waits == 1


@pytest.mark.parametrize("timed", [True, False])
def test_setup_counts_nowhere(tmp_path, timed):
    events = []
    for number, at in enumerate((0, 10_000)):
        events += [
            annotation("spyre_perf::setup", at, 4000),
            op("aten::randn", at + 10, 100),
            *spyre_launch("mm", at + 200, at + 300 if timed else None, 3000),
            span("gpu_memcpy", "Memcpy (HtoD)", at + 3500, 100, pid=0),
            memory(at + 20, 8 * MIB, address=1, device_type=20),
            step(number, at + 5000, 2000),
            *spyre_launch("mm", at + 5010, at + 5020 if timed else None, 1000),
            memory(at + 5100, -8 * MIB, address=1, device_type=20),
            memory(at + 5200, MIB, address=2, device_type=20),
            memory(at + 5300, -MIB, address=2, device_type=20),
        ]
    profile = profile_of(tmp_path, events)
    assert profile.device_samples_ms == approx((1, 1))
    assert list(entries(profile, "op")) == ["launch:mm"]
    assert (profile.transfers, profile.memory_mb, profile.memory_growth_mb) == (0, 1, 0)
    assert profile.loss is None


def test_inputs_are_the_two_costliest_variants_without_scalars(tmp_path):
    events = [step(0, 0, 1000)] + [
        op("aten::add", start, length, dims=[[size, 8], []], types=[dtype, "Scalar"])
        for start, length, size, dtype in [
            (0, 5, 1, "int"),
            (10, 50, 2, "float"),
            (99, 70, 3, "c10::BFloat16"),
        ]
    ]
    entry = entries(profile_of(tmp_path, events), "op")["aten::add"]
    assert entry.inputs == "bfloat16[3,8] | float32[2,8]"


def test_sources_are_the_innermost_frames_of_the_user(tmp_path):
    frames = [
        ("model.py(3): run", 0, 1000),
        ("model.py(9): forward", 90, 520),
        ("torch/nn/modules/linear.py(130): forward", 95, 510),
        ("model.py(20): tokenise", 620, 370),
        ("<built-in function sorted>", 630, 350),
    ]
    profile = profile_of(tmp_path, LINEAR + [span("python_function", *f) for f in frames])
    assert entries(profile, "op")["aten::mm"].source == "model.py:9"
    assert entries(profile, "python")["python"].source == "model.py:20"


@pytest.mark.parametrize(
    ("frame", "source"),
    [
        ("/home/someone/project/net.py(4): f", "net.py:4"),
        ("/usr/lib/python3.12/site-packages/fms/granite.py(7): f", "fms/granite.py:7"),
        ("pytest_spyre_perf/measure/traced.py(4): f", None),
        ("contextlib.py(81): inner", None),
        ("nn.Module: Linear_0", None),
    ],
)
def test_a_source_holds_no_home_folder_and_no_library_internals(frame, source):
    assert user_frame(frame) == source


def test_device_time_goes_to_the_ops_and_spans_that_launched_it(tmp_path):
    events = [*LINEAR, annotation("backward", 650, 300), launch(250, 1), launch(700, 2, tid=2)]
    profile = profile_of(tmp_path, [*events, kernel("a", 2000, 70, 1), kernel("b", 2100, 30, 2)])
    assert entries(profile, "op")["aten::linear"].device_ms == approx(0.07)
    assert entries(profile, "span")["backward"].device_ms == approx(0.03)


def test_a_module_on_spyre_gets_device_time_through_its_launch_spans(tmp_path):
    events = [step(0, 0, 900), annotation("nn.Module: mlp", 0, 50)]
    events += spyre_launch("mm", 10, 500, 100) + spyre_launch("mm", 60, 600, 200)
    assert entries(profile_of(tmp_path, events), "module")["mlp"].device_ms == approx(0.1)


def test_memory_is_the_peak_above_the_start_and_what_stays(tmp_path):
    changes = [memory(-5, 50 * MIB), memory(1, 3 * MIB), memory(2, MIB), memory(3, -3 * MIB)]
    profile = profile_of(tmp_path, LINEAR + changes)
    assert (profile.memory_mb, profile.memory_growth_mb) == (4, 1)


def test_memory_is_zero_only_where_it_was_profiled(tmp_path):
    assert profile_of(tmp_path, LINEAR).memory_mb is None
    assert profile_of(tmp_path, LINEAR, profile_memory=1).memory_mb == 0


def test_spyre_memory_is_counted_once_and_without_the_host(tmp_path):
    changes = [memory(1, 2 * MIB, device_type=kind) for kind in (0, 1, 20)]
    assert profile_of(tmp_path, LINEAR + spyre_launch("mm", 5, 9, 9) + changes).memory_mb == 2


@pytest.mark.parametrize(
    "written",
    [
        "spyre_kernel_v1_fused_bmm_mul_silu_q2w3e4r5t6y7uaia#3",
        "0a1b2c3d_sdsc_fused_bmm_mul_silu_12_a_9k2x_z/spyreCodeDir/bundle.mlir#0",
        "/c/inductor-spyre/sdsc_fused_bmm_mul_silu_0__1_2abcd/bundle.mlir",
        "/c/inductor-spyre/sdsc_fused_bmm_mul_silu_0_ab_12345/bund",
        "/c/inductor-spyre/sdsc_fused_bmm_mul_silu_0_a_1",
        "/c/inductor-spyre/sdsc_fused_bmm_mul_silu_0",
        "/c/inductor-spyre/sdsc_fused_bmm_mul_silu_",
    ],
)
def test_a_spyre_kernel_has_one_name_in_every_scheme(written):
    assert kernel_name(written) == "bmm_mul_silu"


@pytest.mark.parametrize("written", ["/c/inductor-spyre/sdsc_fused_bmm_mu", "/c/inductor-sp"])
def test_a_name_cut_inside_its_summary_is_completed_from_the_launch(tmp_path, written):
    events = [annotation("launch_kernel:sdsc_fused_bmm_mul_silu_0", 0, 9), kernel(written, 20, 5)]
    assert list(entries(profile_of(tmp_path, events), "kernel")) == ["bmm_mul_silu"]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("cpp_fused_add_mul_3", "cpp_fused_add_mul"),
        ("graph_2_cpp_fused_relu_0", "cpp_fused_relu"),
        ("triton_poi_fused_add_12", "triton_poi_fused_add"),
        ("Torch-Compiled Region: 3/1", "Torch-Compiled Region"),
        ("## Call CompiledFxGraph fabc123 ##", "Call CompiledFxGraph"),
        ("TorchDynamo Cache Lookup", "TorchDynamo Cache Lookup"),
        ("launch_kernel:sdsc_fused_bmm_1", "launch:bmm"),
    ],
)
def test_torchs_own_annotations_are_ops_with_stable_names(written, name):
    assert host_name(written, annotation=True) == ("op" if "launch" not in name else "launch", name)


def test_a_compile_warns_only_inside_a_step(tmp_path):
    early, late = (annotation("dxp_standalone:sdsc_fused_mm_0", at, 50) for at in (-99, 700))
    assert profile_of(tmp_path, [*LINEAR, early]).warnings == ()
    assert "compiled" in profile_of(tmp_path, [*LINEAR, late]).warnings[0]


def test_the_timeline_is_a_typical_call_with_room_for_both_lanes(tmp_path):
    events = [step(0, 0, 1000), step(1, 1000, 9000), step(2, 10_000, 5000)]
    events += [annotation("outer", 10_000, 4900), launch(10_001, 1), kernel("k", 10_020, 1, 1)]
    events += [op("aten::mm", 10_010 + 10 * n, 5) for n in range(400)]
    recording = load_profile(write(tmp_path, events))
    assert recording.host_samples_ms == (1, 9, 5)
    assert len(recording.timeline) == MAX_BARS
    first, second, *_, last = recording.timeline
    assert (first.name, first.start_ms, second.depth) == ("outer", 0, 1)
    assert (last.lane, last.start_ms) == ("device", approx(0.02))
