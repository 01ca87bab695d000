"""Gating a Tracy report from tt-metal or Eagle-N.

Record one with `python -m tracy -r your_model.py`, with signpost("start") and signpost("stop")
around the steady state, and name it in TRACY_REPORT. The default is a made-up report.
"""

import os
from pathlib import Path

from pytest_spyre_perf import perf_budget

REPORT = os.environ.get("TRACY_REPORT") or Path(__file__).with_name("made_up_ops_perf_results.csv")


@perf_budget(tolerance="3%", parts={"Matmul*": "3%"})
def test_decode_on_the_board(spyre_profile):
    decode = spyre_profile.load(REPORT, between=("start", "stop"))
    assert decode.device_ms > 0
