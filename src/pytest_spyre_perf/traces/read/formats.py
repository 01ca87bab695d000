"""This module recognises a recorded file by its content, and passes it to its reader."""

import re
from pathlib import Path

from ...inputs.sheets import MOST_TITLE_LINES, find_sheet
from ...inputs.source import read_content
from ...text.errors import InputError
from ..events import Between, Capture
from .kineto import read_kineto
from .linking import linked
from .tracy_log import LOG_COLUMNS, read_device_log
from .tracy_ops import OPS_COLUMNS, read_ops_report

_JSON = re.compile(rb'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[\[\]{"]|$))')


def read_capture(path: Path, between: Between = None, shapes: bool = True) -> Capture:
    """Read any supported file. `between` matters to device logs, where it picks the zone."""
    content, source = read_content(path), str(path)
    if _JSON.match(content):
        capture = read_kineto(content, source, shapes)
        del content  # The content is the largest thing in memory.
        return linked(capture)
    if sheet := find_sheet(content, source, OPS_COLUMNS):
        return read_ops_report(sheet)
    if sheet := find_sheet(content, source, LOG_COLUMNS):
        return read_device_log(sheet, between)
    if find_sheet(content, source, ("DEVICE KERNEL DURATION",)):
        raise InputError(f"{path} is an ops report without OP CODE or OP TYPE; restore the column")
    if b"chip_freq" in content[:200].lower():
        raise InputError(f"{path} is a device log whose header lacks a column; restore line 2")
    if b"hostcpu" in content[:65536].lower():
        raise InputError(f"{path} is an aiu-smi log, which holds no kernels; name a trace")
    raise InputError(
        f"{path} is no Kineto trace, Tracy ops report or Tracy device log (it begins "
        f"{content[:40].decode(errors='replace')!r}, and has no header in its first "
        f"{MOST_TITLE_LINES} lines); name the profiler's .json, .json.gz, "
        "ops_perf_results*.csv or profile_log_device.csv"
    )
