"""Dates as people and spreadsheets write them."""

import re
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from dateutil import parser

from ..text.errors import InputError
from .ancestry import stamp

_YEAR_LAST = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}(?!\d)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def read_dates(texts: Iterable[str]) -> dict[str, str]:
    """Convert a file's dates, which together must show whether the day or the month is first."""
    distinct = set(texts) - {""}
    short = [match for text in sorted(distinct) if (match := _YEAR_LAST.match(text))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in short)
    month_first = any(int(match[3]) > 12 for match in short)
    unclear = [match.string for match in short if int(match[1]) != int(match[3])]
    if unclear and day_first == month_first:
        raise InputError(
            f"the date {unclear[0]!r} may have its day or its month first; write 2026-03-31"
        )
    return {"": ""} | {text: _read(text, day_first) for text in distinct}


def _read(text: str, day_first: bool) -> str:
    try:
        if re.fullmatch(r"\d{10}", text):
            return stamp(datetime.fromtimestamp(int(text), UTC))
        if re.fullmatch(r"\d{5}(\.\d+)?", text):
            return stamp(_SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86400)))
        # The parser fills in what a date lacks, so a whole date is the same with two fillings.
        with warnings.catch_warnings(action="error"):
            one, other = (
                parser.parse(text, default=filling, dayfirst=day_first and not text[:4].isdigit())
                for filling in (datetime(2000, 1, 1), datetime(2004, 3, 2))
            )
        if one == other:
            return stamp(one)
    except (ValueError, ArithmeticError, Warning):
        pass
    raise InputError(f"{text[:40]!r} is not a date; write 2026-03-31 or 2026-03-31T12:00:00Z")
