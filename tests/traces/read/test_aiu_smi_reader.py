"""The reader takes the text of old and new releases of aiu-smi."""

from datetime import datetime

import pytest

from pytest_spyre_perf.text.errors import InputError
from pytest_spyre_perf.traces.read.aiu_smi import read_telemetry

TEXT = """\
#MetricFiles
# 0 /tmp/metrics.a
#ID Date     Time     hostcpu  pwr tempr busy rdmem wrmem rxpci txpci peakmem actmem pt_act
#   YYYYMMDD HH:MM:SS       %    W     C    % GiB/s GiB/s GiB/s GiB/s     GiB    GiB      %
  0 20260301 09:00:00    50.0    -     -    -     -     -     -     -       -      -      -
  1 20260301 09:00:01    50.0 30.5  41.0   80 1.250 0.000 0.125 0.500     3.0    2.0  12.25
  1 20260301 09:00:02    50.0 30.5  41.0   80 1.250 0.000 0.125 0.500     3.0    2.0  12.25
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


def test_columns_are_found_by_header_and_a_counter_that_is_off_is_absent():
    silent, busy, _ = read(TEXT)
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
        pytest.param(OLD_TEXT, id="old names"),
        pytest.param(TEXT.upper().replace("\n", "\r\n\r\n"), id="untidy"),
        pytest.param(TEXT.replace("#ID", "\x1b[1m#ID") + "Terminated\n", id="terminal"),
        pytest.param("warning: no pid file\n" + TEXT, id="warning"),
        pytest.param(TEXT.replace("20260301", "2026-03-01"), id="dates"),
    ],
)
def test_every_form_reads_the_same(text):
    assert read(text) == read(TEXT)


def test_a_last_line_cut_anywhere_is_dropped():
    for cut in range(1, len(TEXT.splitlines()[-1]) + 1):
        assert read(TEXT[:-cut]) == read(TEXT)[:2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("AIU_WORLD_SIZE is not set\n", "aiu-smi dmon"),
        (TEXT.replace("20260301", "01/03/2026"), "line 5 "),
        (TEXT.replace("30.5", "warm"), "line 6 "),
        (TEXT.replace(" 30.5 ", " "), "line 6 "),
    ],
    ids=["empty", "not started", "date", "word", "too few values"],
)
def test_a_log_that_cannot_be_read_gets_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
