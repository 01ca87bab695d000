"""How a trace is divided into calls."""

import pytest
from pytest import approx
from trace_builders import annotation, kernel, launch, loop, op, profile_of, step, write

from pytest_spyre_perf.text.errors import InputError
from pytest_spyre_perf.traces.recording import load_profile

CALL = [("a", 100), ("b", 50)]


def test_the_stub_last_step_is_no_call(tmp_path):
    events = [e for n in range(2) for e in (step(n, n * 100, 100), op("aten::mm", n * 100, 50))]
    assert profile_of(tmp_path, [*events, step(2, 200, 3)]).calls == 2


def test_steps_of_pure_python_are_all_calls(tmp_path):
    assert profile_of(tmp_path, [step(n, n * 100, 90) for n in range(3)]).calls == 3


@pytest.mark.parametrize(
    ("calls", "pause", "samples_ms"),
    [
        pytest.param([CALL] * 4, 0, [0.15] * 4, id="plain"),
        pytest.param([[("warm", 900)], *[CALL] * 3], 0, [0.15] * 3, id="stray first"),
        pytest.param([[("b", 900)], *[CALL] * 3], 500, [0.15] * 3, id="stray namesake"),
        pytest.param([*[CALL] * 3, CALL[:1]], 0, [0.15] * 3, id="partial last"),
        pytest.param([*[CALL] * 3, [("check", 90)]], 500, [0.15] * 3, id="stray last"),
        pytest.param(
            [CALL, CALL, [("a", 900), ("b", 50)], CALL], 0, [0.15, 0.15, 0.95, 0.15], id="outlier"
        ),
        pytest.param([[("a", 100), *CALL]] * 3, 0, [0.25] * 3, id="one kernel twice"),
        pytest.param([CALL * 2] * 3, 500, [0.3] * 3, id="all twice, by pauses"),
        pytest.param([[("a", 10), ("a", 90)]] * 3, 0, [0.1] * 3, id="namesakes, by length"),
        pytest.param([[("embed", 9), *CALL * 4, ("head", 400)]], 0, [1.009], id="layers"),
        pytest.param([[("a", 10), ("a", 40), ("a", 200)]], 0, [0.25], id="growing"),
    ],
)
def test_calls_are_inferred_from_the_kernel_sequence(tmp_path, calls, pause, samples_ms):
    profile = profile_of(tmp_path, loop(calls, pause))
    assert profile.device_samples_ms == approx(samples_ms)
    assert "no step annotations" in profile.warnings[0]


def test_kernels_of_one_compiled_region_are_one_call(tmp_path):
    events = [op("Torch-Compiled Region: 0/0", n * 10, 9) for n in (0, 1)]
    for n, at in enumerate((1, 3, 11, 13), 1):
        events += [launch(at, n), kernel("a", n * 100, 100, n)]
    assert profile_of(tmp_path, events).device_samples_ms == approx((0.2, 0.2))


def test_calls_on_the_cpu_are_inferred_from_ops(tmp_path):
    events = [
        e
        for n in range(3)
        for e in (op("aten::mm", n * 900, 50), op("aten::relu", n * 900 + 60, 40))
    ]
    assert load_profile(write(tmp_path, events)).host_samples_ms == approx((0.1,) * 3)


def windows(*kernels):
    events = []
    for n, (name, length) in enumerate(kernels, 1):
        events += [
            annotation("decode", n * 1000, 50),
            launch(n * 1000 + 5, n),
            kernel(name, n * 1000 + 99, length, n),
        ]
    return events


def test_each_occurrence_of_a_span_is_a_call(tmp_path):
    profile = profile_of(tmp_path, [*windows(("a", 100), ("a", 110)), kernel("x", 1, 5)], "decode")
    assert (profile.device_samples_ms, profile.warnings) == (approx((0.1, 0.11)), ())


def test_spans_that_hold_other_work_are_left_out_with_a_warning(tmp_path):
    profile = profile_of(tmp_path, windows(("prefill", 800), ("a", 100), ("a", 100)), "decode")
    assert profile.device_samples_ms == approx((0.1, 0.1))
    assert "2 different workloads" in profile.warnings[0]


def test_spans_of_very_different_lengths_are_not_averaged_in_silence(tmp_path):
    assert (
        "different workloads"
        in profile_of(tmp_path, windows(("a", 800), ("a", 9)), "decode").warnings[0]
    )


def test_a_pair_of_spans_covers_both(tmp_path):
    events = [
        annotation("forward", 0, 100),
        annotation("backward", 200, 100),
        op("aten::mm", 400, 9),
    ]
    assert profile_of(tmp_path, events, ("forward", "backward")).host_ms == approx(0.3)


@pytest.mark.parametrize(
    ("between", "message"), [("decod", "try 'decode'"), (("decode",), "one name, or a pair")]
)
def test_a_window_that_names_nothing_is_refused(tmp_path, between, message):
    with pytest.raises(InputError, match=message):
        profile_of(tmp_path, windows(("a", 100)), between)
