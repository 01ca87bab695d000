"""Figures as people type them, in a marker, option, ini file or variable, and as they read them."""

import functools
import math
import os
import re
from numbers import Real

from .errors import InputError

_NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
FALSE = ("", "0", "false", "no", "off")
_MS_PER_UNIT = {"ns": 1e-6, "us": 1e-3, "\N{MICRO SIGN}s": 1e-3, "ms": 1.0, "s": 1e3}
_MANY = 100_000
"""The change of a count this large says more as a percentage."""
_MB_PER_UNIT = {"b": 2.0**-20, "bytes": 2.0**-20, "kb": 2.0**-10, "mb": 1.0, "gb": 2.0**10}


@functools.cache
def base_unit(unit: str) -> tuple[str, float]:
    """Return the unit that this one converts to, and the factor. Sizes are in powers of two."""
    word = unit.lower().replace("ib", "b").replace("\N{GREEK SMALL LETTER MU}", "u")
    if word in _MS_PER_UNIT:
        return "ms", _MS_PER_UNIT[word]
    return ("MB", _MB_PER_UNIT[word]) if word in _MB_PER_UNIT else (unit.lower(), 1.0)


def variable_is_on(name: str) -> bool:
    """Say whether an environment variable is set to anything but a word for no."""
    return os.environ.get(name, "").strip().lower() not in FALSE


def parse_tolerance(value: object) -> float:
    """`0.05`, `"0.05"`, `"5%"` and `"5 %"` all give 0.05."""
    number, unit = _split(value)
    if number is None or unit not in ("", "%"):
        raise InputError(f"{value!r} is not a tolerance; write 0.05 or '5%'")
    if not 0 <= number < math.inf:
        raise InputError(f"{value!r} is negative or not finite; write 0.05 or '5%'")
    if unit == "%":
        return number / 100
    if number >= 1:
        raise InputError(f"{value!r} is ambiguous; write '{number:g}%' or '{number * 100:g}%'")
    return number


def parse_duration_ms(value: object) -> float | None:
    """Read `"3ms"`, `"3 us"` or `"1.5s"` as milliseconds. A value with no such unit gives None."""
    number, unit = _split(value)
    if number is None or unit not in _MS_PER_UNIT:
        return None
    return number and parse_limit(number) * _MS_PER_UNIT[unit]


def parse_limit(value: object) -> float:
    """Read a finite number above zero."""
    number, unit = _split(value)
    if number is None or unit or not 0 < number < math.inf:
        raise InputError(f"{value!r} is not a finite number above zero")
    return number


def parse_count(value: object, least: int = 0) -> int:
    """Read a whole number of at least `least`."""
    number, unit = _split(value)
    if number is None or unit or not number.is_integer() or number < least:
        raise InputError(f"{value!r} is not a whole number of {least} or more")
    return int(number)


def parse_peaks(text: str) -> tuple[float, float]:
    """Read `300 TFLOP/s, 200 GB/s`, in either order, as GFLOP/s and GB/s."""
    rates = {
        kind[0]: parse_limit(number) * {"m": 1e-3, "g": 1, "t": 1e3, "p": 1e6}[prefix]
        for number, prefix, kind in re.findall(
            r"(\d[\d.]*(?:,\d+)?)\s*([mgtp])(flop|b)", text.lower()
        )
    }
    if len(rates) < 2:
        raise InputError(f"{text!r} does not give both peaks; write '300 TFLOP/s, 200 GB/s'")
    return rates["f"], rates["b"]


def _split(value: object) -> tuple[float | None, str]:
    if isinstance(value, Real) and not isinstance(value, bool):
        return float(value), ""
    if not isinstance(value, str):
        return None, ""
    # An ini file keeps quotes. A comma is a decimal point unless it could group thousands.
    text = re.sub(r"^(\d+),(\d{1,2})(?!\d)|^(0),(\d+)", _with_point, value.strip().strip("'\""))
    match = re.fullmatch(rf"({_NUMBER})\s*(\S*)", text.strip().lower())
    return (float(match[1]), match[2]) if match else (None, "")


def _with_point(match: re.Match[str]) -> str:
    return match[0].replace(",", ".")


def format_ms(ms: float) -> str:
    """Write three significant digits, in the unit that suits the size."""
    if abs(ms) >= 999.5:
        return f"{format_number(ms / 1e3)} s"
    if 0 < abs(ms) < 0.9995:
        return f"{format_number(ms * 1e3)} us"
    return f"{format_number(ms)} ms"


def format_number(number: float) -> str:
    """Write three significant digits, never with an exponent."""
    if number == 0:
        return "0"
    return f"{number:.{max(0, 2 - math.floor(math.log10(abs(number) * 1.0005)))}f}"


def format_value(value: float, unit: str) -> str:
    """Write a metric's value with its unit."""
    if unit == "ms":
        return format_ms(value)
    if unit == "MB" and 0 < abs(value) < 0.01:
        return f"{format_number(value / _MB_PER_UNIT['kb'])} kB"
    if unit == "FLOP":
        power = min(5, int(math.log10(max(abs(value), 1) * 1.0005) // 3))
        return f"{format_number(value / 1000**power)} {' kMGTP'[power].strip()}FLOP"
    return f"{round(value, 2):.12g}" if unit == "count" else f"{format_number(value)} {unit}"


def format_change(change: float) -> str:
    """Write 0.048 as `+4.8%`."""
    return f"{change:+.1%}" if change < 10 else f"{change:+.0%}"


def format_growth(now: float, before: float | None, change: float | None, unit: str) -> str:
    """Write a change as a percentage, but as a difference for a small count or a start at zero."""
    if before is None:
        return "" if change is None else format_change(change)
    if unit == "count" and before < _MANY:
        return f"{round(now - before, 2):+.12g}"
    return f"+{format_value(now, unit)}" if change is None else format_change(change)


def format_count(count: float) -> str:
    """Write a count, which may be a mean over calls. Only a small one keeps its fraction."""
    return f"{count:.2g}" if count < 10 else f"{count:,.0f}"


def plural(count: float, noun: str) -> str:
    """Write `1 call` or `2 calls`."""
    number = format_count(count)
    return f"{number} {noun}" if number == "1" else f"{number} {noun}s"


def printable(text: str) -> str:
    """Control characters in an id or an op's name stay visible, and never reach a terminal."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda m: ascii(m[0])[1:-1], text
    )


def without_addresses(guard: str) -> str:
    """Take the object ids, which differ in every process, out of one of Dynamo's guards."""
    return re.sub(r"(___check_(?:obj|type)_id\(.*?, )\d+", r"\1...", guard)


def without_figures(text: str) -> str:
    """Take out every number that has a unit, for a public log."""
    units = r"%|(?:x|us|ms|s|kB|MB|MiB|items/s|GB/s|[kMGTP]?FLOP(?:/s)?)\b"
    return re.sub(rf"(?<![\w.])[+-]?\d[\d,]*(?:\.\d+)? ?(?:{units})", "(hidden)", text)
