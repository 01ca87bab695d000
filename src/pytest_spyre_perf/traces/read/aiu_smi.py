"""This module reads the text that `aiu-smi dmon` prints while the plugin runs it."""

import math
import re
from datetime import datetime

from ...model import Telemetry
from ...text.errors import InputError

MAX_MB = 256

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Releases of aiu-smi name their columns differently. For each key, the first name present counts.
_KEYS = {
    "pwr": "power_w",
    "tempr": "temperature_c",
    "gtemp": "temperature_c",
    "busy": "busy_percent",
    "pt_act": "pt_active_percent",
    "rdmem": "mem_read_gib_s",
    "wrmem": "mem_write_gib_s",
    "rxpci": "pcie_rx_gib_s",
    "txpci": "pcie_tx_gib_s",
    "actmem": "memory_gib",
    "rsvmem": "memory_gib",
    "peakmem": "memory_gib",
}
_SCALES = {"rsvmem": 1 / 1024}


def read_telemetry(data: bytes, source: str) -> tuple[Telemetry, ...]:
    """Return a record for each row, reading its time in the local zone, or raise InputError."""
    if len(data) > MAX_MB << 20:
        raise InputError(f"{source} is over the limit of {MAX_MB} MiB; trace a shorter call")
    text = _COLOUR.sub("", data.decode(errors="replace")).lower()
    # A last line with no line break was cut off by the signal that stopped aiu-smi.
    rows = [line.replace("#", " ").split() for line in text.split("\n")[:-1]]
    header = next((row for row in rows if row[:3] == ["id", "date", "time"]), [])
    if _KEYS.keys().isdisjoint(header):
        raise InputError(
            f"{source} has no header with ID, Date, Time and a counter; run `aiu-smi dmon -g A` "
            "to see whether it starts"
        )
    records = []
    for number, row in enumerate(rows, 1):
        if row[2:] and re.match(r"\d+:\d", row[2]):  # Headers and warnings have no time of day.
            try:
                records.append(_record(dict(zip(header, row, strict=True))))
            except (ValueError, OverflowError):
                raise InputError(
                    f"line {number} of {source} does not fit its header; this release of aiu-smi "
                    "may print another format"
                ) from None
    return tuple(records)


def _record(cells: dict[str, str]) -> Telemetry:
    values: dict[str, float] = {}
    for name, key in _KEYS.items():
        cell = cells.get(name, "-")
        if cell not in ("-", "n/a") and math.isfinite(float(cell)):
            values.setdefault(key, float(cell) * _SCALES.get(name, 1))
    moment = datetime.fromisoformat(f"{cells['date']} {cells['time']}")
    return Telemetry(cells["id"], moment.timestamp(), values)
