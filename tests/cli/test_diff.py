"""`spyre-perf diff`."""

import json

import pytest

from pytest_spyre_perf.cli import main

CALL = [("a", 1000), ("b", 500)]
SLOWER = [("a", 1000), ("b", 600)]
WARM_UP = [("warm", 9000)]


def event(cat, name, start, length):
    return {"ph": "X", "cat": cat, "name": name, "pid": 0, "tid": 1, "ts": start, "dur": length}


def loop(calls, pause=0, cat="kernel"):
    """A trace without step annotations. Each call is a list of (name, microseconds)."""
    events, now = [], 10
    for call in calls:
        for name, length in call:
            events.append(event(cat, name, now, length))
            now += length + 2
        now += pause
    return events


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.delenv("PERF_REGRESSION_THRESHOLD", raising=False)

    def write(old, new):
        for name, events in (("old", old), ("new", new)):
            (tmp_path / name).write_text(json.dumps({"traceEvents": events}))
        return [str(tmp_path / "old"), str(tmp_path / "new")]

    return write


@pytest.fixture
def diff(files, capsys):
    def run(old, new, *options):
        status = main(["diff", *files(old, new), "--json", "--tolerance", "2%", *options])
        return status, json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("pause", [0, 5000])
@pytest.mark.parametrize(
    ("old", "new", "verdict", "cause"),
    [
        pytest.param([CALL] * 3, [CALL] * 7, "ok", None, id="more calls"),
        pytest.param([CALL], [CALL] * 4, "ok", None, id="one call against four"),
        pytest.param([CALL] * 4, [WARM_UP, *[CALL] * 4], "ok", None, id="stray warm-up"),
        pytest.param(
            [CALL] * 4, [CALL, CALL, WARM_UP, CALL, CALL], "ok", "warm", id="stray within"
        ),
        pytest.param(
            [CALL] * 4, [SLOWER, WARM_UP, *[SLOWER] * 3], "regressed", "b", id="stray and slower"
        ),
        pytest.param(
            [CALL] * 4,
            [CALL, CALL, [("a", 5000), ("b", 500)], CALL, CALL],
            "ok",
            None,
            id="one slow call",
        ),
        pytest.param([CALL] * 6, [SLOWER] * 3, "regressed", "b", id="fewer, slower calls"),
        pytest.param([WARM_UP, *[CALL] * 4], [SLOWER] * 4, "regressed", "b", id="stray in old"),
        pytest.param([CALL] * 6, [[CALL[0], *CALL]] * 4, "regressed", "a", id="kernel twice"),
        pytest.param([CALL] * 4, [[*CALL, ("c", 99)]] * 5, "regressed", "c", id="new kernel"),
        pytest.param([CALL] * 4, [CALL, [*CALL, ("c", 9)]] * 2, "ok", "c", id="every other call"),
        pytest.param([CALL] * 4, [[("a_b", 1200)]] * 4, "improved", "a", id="fusion"),
    ],
)
def test_traces_without_steps_are_compared_per_call(diff, old, new, verdict, cause, pause):
    status, result = diff(loop(old, pause), loop(new, pause))
    assert (status, result["verdict"]) == (int(verdict == "regressed"), verdict)
    assert [found["name"] for found in result["causes"][:1]] == [cause] * bool(cause)


def test_the_only_kernel_launched_twice_per_call_is_a_regression(diff):
    status, result = diff(loop([CALL[:1]] * 8, 5000), loop([CALL[:1] * 2] * 4, 5000))
    assert (status, result["causes"][0]["calls"]) == (1, [1, 2])


def test_a_slower_head_after_repeated_layers_is_a_regression(diff):
    old, new = (loop([[("embed", 50), *CALL * 4, ("head", us)]]) for us in (2000, 3000))
    status, result = diff(old, new)
    assert (status, result["causes"][0]["name"]) == (1, "head")


def test_a_slowdown_outside_the_typical_call_is_not_called_ok(diff):
    status, result = diff(loop([[("x", 100)], *[CALL] * 4]), loop([[("x", 900)], *[CALL] * 4]))
    assert (status, result["verdict"]) == (1, "suspect")


def test_more_layers_or_more_calls_is_not_guessed(diff):
    status, result = diff(*(loop([[*CALL * n, ("head", 2000)]]) for n in (3, 5)))
    assert (status, result["verdict"]) == (1, "suspect")
    assert "--between" in result["reason"]


def test_json_has_the_fields_of_a_result(diff):
    _, result = diff(loop([CALL] * 4), loop([SLOWER] * 4))
    device, cause = result["metrics"]["device"], result["causes"][0]
    assert (device["value"], device["baseline"]) == pytest.approx((1.6, 1.5))
    assert (device["unit"], device["source"]) == ("ms", "traced")
    assert (cause["kind"], cause["change_ms"]) == ("kernel", pytest.approx(0.1))
    assert "+6.7%" in result["reason"]


def test_cpu_traces_compare_host_time(diff):
    old, new = (
        loop([[("aten::mm", us), ("aten::add", 50)]] * 4, cat="cpu_op") for us in (500, 900)
    )
    status, result = diff(old, new)
    assert (status, list(result["metrics"]), result["causes"][0]["name"]) == (
        1,
        ["wall"],
        "aten::mm",
    )


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (loop([CALL] * 4, cat="cpu_op"), "no kernel records"),
        (
            loop([CALL]) + [event("cuda_runtime", "cudaLaunchKernel", n, 1) for n in range(8)],
            "6 of 8",
        ),
        (loop([[("a", 1000), ("b", 0)]] * 4), "duration of zero"),
        (loop([[("spyre_kernel_v1_fused_a", 9)]] * 4), "like with like"),
    ],
)
def test_a_file_without_good_records_is_never_green(diff, faulty, cause):
    for pair in ((loop([CALL] * 4), faulty), (faulty, loop([CALL] * 4))):
        status, result = diff(*pair)
        assert (status, result["verdict"], result["metrics"]) == (2, "not-compared", {})
        assert cause in result["reason"]


def test_between_limits_the_comparison_to_a_span(diff):
    window = event("user_annotation", "first", 0, 900)
    assert diff([*loop([CALL]), window], [*loop([SLOWER]), window], "--between", "first")[0] == 0


def test_tolerance_comes_from_the_option_then_the_variable_then_the_default(files, monkeypatch):
    paths = files(loop([CALL] * 4), loop([SLOWER] * 4))
    assert main(["diff", *paths]) == 0
    monkeypatch.setenv("PERF_REGRESSION_THRESHOLD", "0.05")
    assert main(["diff", *paths]) == 1
    assert main(["diff", *paths, "--tolerance", "8 %"]) == 0


@pytest.mark.parametrize("options", [["--tolerance", "5"], ["--between", "a", "b", "c"]])
def test_a_bad_option_exits_2_and_is_named(files, capsys, options):
    assert main(["diff", *files(loop([CALL]), loop([CALL])), *options]) == 2
    assert options[0] in capsys.readouterr().err


def test_text_gives_the_verdict_and_the_kernel(files, capsys):
    main(["diff", *files(loop([CALL] * 4), loop([SLOWER] * 4)), "--tolerance", "2%"])
    output = capsys.readouterr().out
    assert output.startswith("regressed: device time 1.60 ms per call, was 1.50 ms")
    assert ["b", "kernel", "+100", "us", "100%", "1"] in map(str.split, output.splitlines())


@pytest.mark.parametrize("repeats", [1, 2, 5])
@pytest.mark.parametrize("ops", ["add add mm", "mm add add", "add mm add", "add add add add mm"])
def test_a_slower_op_is_not_left_out_as_a_stray_among_repeated_ones(diff, ops, repeats):
    old, new = (
        loop(
            [[(f"aten::{op}", us if op == "mm" else 50) for op in ops.split()]] * repeats,
            cat="cpu_op",
        )
        for us in (300, 3000)
    )
    status, result = diff(old, new)
    assert (status, result["causes"][0]["name"]) == (1, "aten::mm")
