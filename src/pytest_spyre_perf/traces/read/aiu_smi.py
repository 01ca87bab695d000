"""The reader for the output of `aiu-smi dmon`, as text or CSV."""

import re
from datetime import datetime

from ...inputs.sheets import Row, Sheet, find_sheet
from ...model import Telemetry
from ...system.files import to_utf8
from ...text.errors import InputError

MAX_MB = 256

_COLOUR = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]")
_HEADER = ("ID", "Date", "Time")
_TEXT_HEADER = re.compile(rb"^[ \t#]*ID[ \t]+Date +Time\b", re.IGNORECASE | re.MULTILINE)
# Old releases label the same figures GB/s, so only the name is matched. The first match wins.
_KEYS = {
    "pwr": "power_w",
    "tempr": "temperature_c",
    "gtemp": "temperature_c",
    "busy": "busy_percent",
    "ptact": "pt_active_percent",
    "rdmem": "mem_read_gib_s",
    "wrmem": "mem_write_gib_s",
    "rxpci": "pcie_rx_gib_s",
    "txpci": "pcie_tx_gib_s",
    "actmem": "memory_gib",
    "rsvmem": "memory_gib",
    "peakmem": "memory_gib",
}
_NEVER_ZERO = ("power_w", "temperature_c", "memory_gib")


def read_telemetry(data: bytes, source: str) -> tuple[Telemetry, ...]:
    """One record for each row, timed in the local zone as aiu-smi prints it. Raises InputError."""
    if len(data) > MAX_MB << 20:
        raise InputError(f"{source} is over the limit of {MAX_MB} MiB; sample less often")
    data = bytes(to_utf8(data)).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = _COLOUR.sub(b"", data).replace("\N{NO-BREAK SPACE}".encode(), b" ")
    is_text = bool(_TEXT_HEADER.search(data))
    if is_text:
        data = re.sub(rb"[ \t]+", b"\t", re.sub(rb"(?m)^[ \t]+|[ \t]+$", b"", data))
        data = re.sub(rb"(?i)#\tID\t", b"#ID\t", data)
    sheet = find_sheet(data, source, _HEADER)
    if sheet is None:
        first = data.strip().partition(b"\n")[0][:120].decode(errors="replace")
        raise InputError(
            f"{source} has no aiu-smi header with ID, Date and Time (it "
            f"{f'begins {first!r}' if first else 'is empty'}); did aiu-smi start?"
        )
    card, date, time = (_find(sheet, name.lower()) for name in _HEADER)
    columns: dict[str, tuple[int, float]] = {}
    for name, key in _KEYS.items():
        if (index := _find(sheet, name)) is not None:
            in_mb = name == "rsvmem" and not sheet.columns[index].endswith(("gib", "gb"))
            columns.setdefault(key, (index, 1 / 1024 if in_mb else 1.0))
    if not columns:
        raise InputError(f"{source} has none of aiu-smi's device columns; run it with -g A")
    # Remarks such as a warning on stderr have no clock time, where every row has one.
    rows = [row for row in sheet.rows() if re.match(r"\d+:\d", row.text(time))]
    if rows and sheet.ends_mid_line and _is_cut_off(rows, data.count(b"\n") + 1):
        rows.pop()
    records = []
    for row in rows:
        if len(row.cells) < len(sheet.columns) and is_text:
            raise row.error("has too few values", "use the log as it was written")
        values = {
            key: value * scale
            for key, (index, scale) in columns.items()
            if (value := row.number(index, fractions="always")) is not None
        }
        records.append(
            Telemetry(
                re.sub(r"^(\d+)[.,]0+$", r"\1", row.text(card)), _time_s(row, date, time), values
            )
        )
    return tuple(records if is_text else _without_placeholders(records))


def _find(sheet: Sheet, name: str) -> int | None:
    return next((i for i, column in enumerate(sheet.columns) if column.startswith(name)), None)


def _is_cut_off(rows: list[Row], last_line: int) -> bool:
    """A signal can stop aiu-smi inside its last number, which then has too few decimals."""
    last = rows[-1]
    if last.line != last_line:
        return False
    if len(last.cells) < len(last.sheet.columns) or not last.cells[-1]:
        return True

    def decimals(row: Row) -> int:
        return len(row.cells[-1].replace(",", ".").partition(".")[2])

    earlier = [decimals(row) for row in rows[:-1] if row.cells[-1] not in ("-", "0")]
    return last.cells[-1] != "-" and decimals(last) < min(earlier, default=0)


def _time_s(row: Row, date: int | None, time: int | None) -> float:
    digits = re.sub(r"[.,]0$|[,\s]|(?<=^\d\d)\.|\.(?=\d{3}$)", "", row.text(date))
    day = re.fullmatch(r"(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)", digits)
    clock = re.fullmatch(r"(\d\d?):(\d\d):(\d\d)([.,]\d+)?\s*([ap]m)?", row.text(time).lower())
    try:
        if day and clock:
            hour = int(clock[1]) % 12 + 12 * (clock[5] == "pm") if clock[5] else int(clock[1])
            year, month, number = map(int, day.groups())
            moment = datetime(year, month, number, hour, int(clock[2]), int(clock[3]))
            return moment.timestamp() + float((clock[4] or "0").replace(",", "."))
    except (ValueError, OverflowError):
        pass
    written = f"{row.text(date)} {row.text(time)}"[:40]
    raise row.error(f"has {written!r} for its time", "write it as YYYYMMDD and HH:MM:SS")


def _without_placeholders(records: list[Telemetry]) -> list[Telemetry]:
    """CSV writes 0 for no data. A card that reports anything is warm and draws power."""
    cleaned = []
    for record in records:
        values = {k: v for k, v in record.values.items() if v or k not in _NEVER_ZERO}
        if "power_w" in record.values and "power_w" not in values:
            values.pop("pt_active_percent", None)  # it is estimated from power
        cleaned.append(
            Telemetry(record.card, record.time_s, values if any(values.values()) else {})
        )
    return cleaned
