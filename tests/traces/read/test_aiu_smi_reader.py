"""aiu-smi's two output forms."""

from datetime import datetime

import pytest

from pytest_spyre_perf.text.errors import InputError
from pytest_spyre_perf.traces.read.aiu_smi import read_telemetry

CSV = """\
#MetricFile,0,/tmp/metrics.a
ID,Date (YYYYMMDD),Time (HH:MM:SS),hostcpu %,pwr W,tempr C,busy %,rdmem GiB/s,wrmem GiB/s,\
rxpci GiB/s,txpci GiB/s,peakmem GiB,actmem GiB,pt_act %
0,20260301,09:00:00,50.0,0,0,0,0,0,0,0,0,0,0
1,20260301,09:00:01,50.0,30.5,41.0,80,1.250,0.000,0.125,0.500,3.0,2.0,12.25
1,20260301,09:00:02,50.0,30.5,41.0,80,1.250,0.000,0.125,0.500,3.0,2.0,12.25
"""
OLD_TEXT = """\
#MetricFiles
# 0 /tmp/metrics.a
#ID Date     Time     hostcpu  pwr gtemp busy rdmem wrmem rxpci txpci rsvmem pt_act
#   YYYYMMDD HH:MM:SS       %    W     C    %  GB/s  GB/s  GB/s  GB/s     MB      %
  0 20260301 09:00:00    50.0    -     -    -     -     -     -     -      -      -
  1 20260301 09:00:01    50.0 30.5  41.0   80 1.250 0.000 0.125 0.500   2048  12.25
  1 20260301 09:00:02    50.0 30.5  41.0   80 1.250 0.000 0.125 0.500   2048  12.25
"""


def read(text):
    return read_telemetry(text.encode(), "the log")


def test_columns_are_found_by_header_and_zeros_for_no_data_are_absent():
    silent, busy, _ = read(CSV)
    assert (silent.card, silent.values) == ("0", {})
    assert busy.time_s == datetime(2026, 3, 1, 9, 0, 1).timestamp()
    assert busy.values == {
        "power_w": 30.5,
        "temperature_c": 41,
        "busy_percent": 80,
        "mem_read_gib_s": 1.25,
        "mem_write_gib_s": 0,
        "pcie_rx_gib_s": 0.125,
        "pcie_tx_gib_s": 0.5,
        "memory_gib": 2,
        "pt_active_percent": 12.25,
    }


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(OLD_TEXT, id="text with old names"),
        pytest.param("\ufeff" + OLD_TEXT.upper().replace("\n", "\r\n\r\n"), id="untidy text"),
        pytest.param(OLD_TEXT.replace("#ID", "\x1b[1m#ID") + "Terminated\n", id="terminal"),
        pytest.param("Run 3\n" + CSV.replace(",", ";").replace(".", ","), id="spreadsheet"),
        pytest.param(CSV.replace("20260301", "2026-03-01"), id="dates"),
        pytest.param(CSV.rstrip(), id="no last line break"),
    ],
)
def test_every_form_reads_the_same(text):
    assert read(text) == read(CSV)


@pytest.mark.parametrize("text", [CSV, OLD_TEXT], ids=["csv", "text"])
def test_a_last_line_cut_anywhere_is_dropped(text):
    for cut in range(2, len(text.splitlines()[-1]) + 1):
        assert read(text[:-cut]) == read(text)[:2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("AIU_WORLD_SIZE is not set\n", "AIU_WORLD_SIZE"),
        (CSV.replace("20260301", "01/03/2026"), "line 3 .* YYYYMMDD"),
        (CSV.replace("30.5", "warm"), "line 4 has 'warm'"),
        (OLD_TEXT.replace(" 30.5 ", " "), "too few values"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_log_that_cannot_be_read_gets_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
