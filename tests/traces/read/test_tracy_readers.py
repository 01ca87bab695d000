"""tt-metal's ops report and device log."""

import pytest
from pytest import approx
from trace_builders import (
    OPS_HEADER,
    device_log,
    device_op,
    entries,
    ops_report,
    profile_of,
    signpost,
    write,
    zone,
)

from pytest_spyre_perf.text.errors import InputError
from pytest_spyre_perf.traces.recording import load_profile

REPORT = ops_report(device_op("Matmul", 1_234_000), device_op("Softmax", "2000.0"))
START, STOP = signpost("start"), signpost("stop")
LOG = device_log(
    zone("BRISC-FW", 0, 9000),
    zone("BRISC-KERNEL", 1000, 3000),
    zone("TRISC-KERNEL", 1500, 6000, risc="TRISC_0"),
    zone("TRISC-KERNEL", 1200, 2000, risc="TRISC_1"),
    zone("tile", 1100, 1600),
    zone("tile", 2000, 2500),
    zone("tile", 1200, 1700, core=2),
    zone("tile", 2000, 2400, core=2),
)


def test_a_report_is_one_call_of_its_device_ops(tmp_path):
    recording = load_profile(write(tmp_path, REPORT + "(torch) add,python_fallback,,,,,700,,\n"))
    assert (recording.device, recording.hardware) == ("tenstorrent", "blackhole")
    assert recording.profile.device_samples_ms == approx((1.236,))
    assert entries(recording.profile, "kernel")["Matmul"].inputs == "bfloat16[32]"
    assert entries(recording.profile, "op")["(torch) add"].self_ms == approx(0.0007)


def test_devices_merge_to_the_slowest_and_collectives_to_the_mean(tmp_path):
    rows = [
        device_op(name, ns, chip)
        for chip, ns in enumerate((1000, 3000))
        for name in ("Matmul", "AllGatherAsync")
    ]
    assert profile_of(tmp_path, ops_report(*rows)).device_samples_ms == approx((0.005,))


@pytest.mark.parametrize(("ns", "latency_ns"), [(7e9, -7e9), ("", 0), ("-", 0), (-5, 0)])
def test_a_corrupt_row_is_left_out_and_is_a_loss_only_in_its_window(tmp_path, ns, latency_ns):
    report = ops_report(
        device_op("Bad", ns, latency_ns=latency_ns), START, device_op("A", 1000), STOP
    )
    profile = profile_of(tmp_path, report)
    assert profile.device_samples_ms == approx((0.001,))
    assert "Bad" in profile.loss
    assert profile_of(tmp_path, report, ("start", "stop")).loss is None


def test_a_no_break_space_does_not_split_an_op(tmp_path):
    report = ops_report(device_op("(torch) add", 1000), device_op("(torch)\xa0add", 1000))
    assert [entry.name for entry in profile_of(tmp_path, report).entries] == ["(torch) add"]


def test_repeated_windows_are_calls(tmp_path):
    rows = [
        row for ns in (1000, 1100) for row in (START, device_op("A", ns), STOP, device_op("B", 9))
    ]
    for between in (("start", "stop"), "start"):
        profile = profile_of(tmp_path, ops_report(*rows), between)
        assert (profile.device_samples_ms, profile.warnings) == (approx((0.001, 0.0011)), ())


def test_of_windows_with_different_shapes_the_first_counts_with_a_warning(tmp_path):
    rows = [
        row for size in (1, 4, 9) for row in (START, device_op("A", size * 1000, width=size), STOP)
    ]
    profile = profile_of(tmp_path, ops_report(*rows), ("start", "stop"))
    assert profile.device_samples_ms == approx((0.001,))
    assert "3 different workloads" in profile.warnings[0]


def test_only_whole_repeats_of_several_ops_divide_a_report(tmp_path):
    a, b = device_op("A", 1000), device_op("B", 2000)
    assert profile_of(tmp_path, ops_report(a, b, a, b)).calls == 2
    assert profile_of(tmp_path, ops_report(a, a, a)).calls == 1


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(REPORT.replace("\n", "\r\n").encode("utf-8-sig"), id="bom and crlf"),
        pytest.param(REPORT.replace(",", "\t").encode("utf-16"), id="tabs in utf-16"),
        pytest.param(REPORT.replace(",", ";").replace(".", ","), id="decimal commas"),
        pytest.param(REPORT.replace("1234000", '"1,234,000"'), id="thousands"),
        pytest.param("Run 7,,\n\n" + REPORT.replace("\n", "\n,,,\n\n"), id="title and blank rows"),
        pytest.param(REPORT.replace(OPS_HEADER, OPS_HEADER.lower()), id="letter case"),
        pytest.param(REPORT.replace("Softmax", OPS_HEADER + "\nSoftmax"), id="repeated header"),
        pytest.param(REPORT + "Total,,,,,1236000,,,\n", id="total row"),
        pytest.param(
            "\n".join(",".join(r.split(",")[::-1]) for r in REPORT.splitlines()), id="column order"
        ),
    ],
)
def test_an_untidy_report_reads_like_the_clean_one(tmp_path, content):
    assert profile_of(tmp_path, content) == profile_of(tmp_path, REPORT)


@pytest.mark.parametrize(
    ("content", "between", "cause"),
    [
        (REPORT.replace(",", ";").replace("1234000", "1.234"), None, "line 2 has '1.234'"),
        (REPORT.replace("1234000", "1,234,000"), None, "11 cells under 9"),
        (REPORT[:-20], None, "cut off"),
        (ops_report(), None, "no ops"),
        (REPORT.replace("KERNEL DUR", "FW DUR"), None, "TT_METAL_DEVICE_PROFILER"),
        (ops_report(START, STOP), ("strat", "stop"), "try 'start'"),
        (ops_report(START, STOP), ("stop", "start"), "earlier one first"),
        (LOG, "tiles", "try 'tile'"),
        (LOG, ("a", "b"), "no signposts"),
        (LOG.partition("\n")[2], None, "clock rate"),
        (LOG.replace(",6000,", ",1.66245E+13,"), None, "rounded"),
        (LOG[:-22], None, "cut off"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_what_is_ambiguous_or_incomplete_gets_its_cause(tmp_path, content, between, cause):
    with pytest.raises(InputError, match=cause):
        profile_of(tmp_path, content, between)


def test_a_program_lasts_from_its_first_kernel_start_to_its_last_end(tmp_path):
    recording = load_profile(write(tmp_path, LOG))
    assert (recording.hardware, recording.profile.device_samples_ms) == (
        "wormhole_b0",
        approx((0.01,)),
    )
    assert entries(recording.profile, "span")["tile"].calls == 2


def test_each_pass_through_a_zone_is_a_call_across_all_cores(tmp_path):
    assert profile_of(tmp_path, LOG, "tile").device_samples_ms == approx((0.0012, 0.001))


def test_programs_without_run_ids_exclude_the_time_between_them(tmp_path):
    log = device_log(zone("BRISC-KERNEL", 0, 500), zone("BRISC-KERNEL", 90_000, 90_500))
    assert sum(profile_of(tmp_path, log).device_samples_ms) == approx(0.002)


def test_chips_with_their_own_clocks_merge_to_the_slowest(tmp_path):
    log = device_log(zone("BRISC-KERNEL", 0, 500), zone("BRISC-KERNEL", 70_000, 71_000, chip=1))
    assert profile_of(tmp_path, log).device_samples_ms == approx((0.002,))


def test_a_kernel_zone_that_never_ends_is_a_loss(tmp_path):
    log = device_log(zone("BRISC-KERNEL", 0, 500), zone("BRISC-KERNEL", 0, None, core=2))
    assert "missing or corrupt" in profile_of(tmp_path, log).loss


def test_the_oldest_log_layout_is_read(tmp_path):
    log = (
        "Chip clock is at 1.2 GHz\n"
        "PCIe slot,core_x,core_y,RISC processor type,time[cycles since reset],"
        "zone name,zone phase\n"
        "0,1,1,BRISC,1300,BRISC-KERNEL,end\n0,1,1,BRISC,100,BRISC-KERNEL,begin\n"
    )
    assert profile_of(tmp_path, log).device_samples_ms == approx((0.001,))


def test_a_log_saved_by_a_spreadsheet_reads_like_the_clean_one(tmp_path):
    saved = ("Notes\n\n" + LOG.replace(",", ";")).replace("\n", "\r\n").encode("utf-8-sig")
    assert profile_of(tmp_path, saved) == profile_of(tmp_path, LOG)
