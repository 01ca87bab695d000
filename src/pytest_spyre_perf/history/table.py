"""Reading a history from a CSV file that has one value in each row."""

import re
import unicodedata

from ..inputs import sheets
from ..rules.metrics import METRICS, definition
from ..text.errors import InputError
from ..text.quantities import base_unit
from .ancestry import is_hash
from .dates import read_dates
from .records import FORMAT, Setup, StoredRow, StoredRun

COLUMNS = ("commit", "date", "test", "metric", "value", "unit")
REQUIRED = ("value", "test", "metric")
_MACHINE = ("device", "machine", "cpu", "python")
"""Rows that differ in one of these optional columns belong to different series."""

_Measurements = dict[tuple[str, str | None], dict[str, tuple[float, str]]]


def read_table(sheet: sheets.Sheet) -> list[StoredRun]:
    """Make one run for each commit and date. A value that is given again is a further run."""
    commit, date, test, metric, value, unit, name = map(sheet.column, (*COLUMNS, "name"))
    machine = [column for column in map(sheet.column, _MACHINE) if column is not None]
    found: dict[tuple[str, str, str], list[_Measurements]] = {}
    seen: dict[tuple[object, ...], int] = {}
    for row in sheet.rows():
        number = row.number(value, whole=False)
        if number is None:
            continue
        if not (row.text(test) and row.text(metric)) or number < 0:
            raise row.error("has no test, no metric or a negative value", "correct or delete it")
        key = ", ".join(filter(None, (_text(row, column) for column in machine)))
        when = (_commit(row, commit), row.text(date), key)
        what, word = (_text(row, test), _text(row, name) or None), _metric(_text(row, metric))
        repeats, repeat = found.setdefault(when, [{}]), 0
        if word in repeats[0].get(what, ()):
            repeat = seen[when, what, word] = seen.get((when, what, word), 0) + 1
            if repeat == len(repeats):
                repeats.append({})
        figure = float(number), _unit(row.text(unit), word)
        repeats[repeat].setdefault(what, {})[word] = figure
    try:
        dates = read_dates(when[1] for when in found)
    except InputError as error:
        raise InputError(f"{sheet.source}: {error}") from None
    return [
        StoredRun(FORMAT, at, dates[day], [Setup(key, _rows(each), {}) for each in repeats])
        for (at, day, key), repeats in found.items()
    ]


def _rows(measurements: _Measurements) -> list[StoredRow]:
    ordered = sorted(measurements.items(), key=lambda pair: (pair[0][0], pair[0][1] or ""))
    return [StoredRow(*what, metrics) for what, metrics in ordered]


def _text(row: sheets.Row, column: int | None) -> str:
    """Read a cell without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    text = unicodedata.normalize("NFC", row.text(column))
    return text[1:] if text[:1] == "'" and re.match(r"['\s]*[=+@-]", text) else text


def _commit(row: sheets.Row, column: int | None) -> str:
    text = row.text(column).removeprefix("'")
    if "+" in text and re.fullmatch(r"\d([.,]\d+)?E\+\d+", text):
        raise row.error(
            f"has the commit {text}, which a spreadsheet rounded", "format that column as text"
        )
    return text.lower() if is_hash(text) else text


def _metric(text: str) -> str:
    return text.lower() if text.lower() in METRICS else text


def _unit(text: str, metric: str) -> str:
    if not text:
        return definition(metric).unit if metric in METRICS else ""
    usual = definition(metric).unit
    if text.lower() == usual.lower():
        return usual
    return text.lower() if base_unit(text)[0] == "ms" else text
