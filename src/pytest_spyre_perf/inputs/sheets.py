"""Tables as tools write them and as spreadsheets save them again."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ..text.errors import InputError

MOST_TITLE_LINES = 200
_MISSING = frozenset({"", "-", "n/a", "na", "nan", "null", "none", "#n/a"})
_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_GROUPED = re.compile(
    r"([+-]?[1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?"
)


def column_key(name: str) -> str:
    """A column's name without the case, spaces and punctuation that people change."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


@dataclass(frozen=True)
class Sheet:
    """A table whose header has been found."""

    source: str
    content: bytes | bytearray
    delimiter: str
    title: str
    """The lines above the header."""
    header_line: int
    columns: tuple[str, ...]
    """As `column_key` spells them."""

    def column(self, *names: str) -> int | None:
        """The position of the first of these columns that exists."""
        for key in map(column_key, names):
            if self.columns.count(key) > 1:
                raise InputError(f"{self.source} has two columns named {key!r}; remove one")
            if key in self.columns:
                return self.columns.index(key)
        return None

    def rows(self, overflow: bool = False) -> Iterator["Row"]:
        """The rows that hold anything. `overflow` lets the last column hold bare delimiters."""
        reader = csv.reader(
            islice(_lines(self.content), self.header_line, None),
            delimiter=self.delimiter,
            skipinitialspace=True,
        )
        width = len(self.columns)
        try:
            for cells in reader:
                if not "".join(cells).strip() or cells[0].startswith("#"):
                    continue
                row = Row(self, self.header_line + reader.line_num, cells)
                if cells[0][:1].isalpha() and column_key(cells[0]) == self.columns[0]:
                    if tuple(map(column_key, cells))[:width] != self.columns:
                        raise row.error("is a second header with other columns", "split the file")
                    continue
                if not overflow and "".join(cells[width:]).strip():
                    raise row.error(
                        f"has {len(cells)} cells under {width} columns",
                        f"quote any cell that holds {self.delimiter!r}",
                    )
                yield row
        except csv.Error as error:
            line = self.header_line + reader.line_num
            raise InputError(
                f"{self.source} line {line} is not CSV ({error}); use the file as it was written"
            ) from None

    @property
    def ends_mid_line(self) -> bool:
        """Whether the last line lacks its line break."""
        return not self.content.endswith((b"\n", b"\r"))


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a sheet."""

    sheet: Sheet
    line: int
    cells: Sequence[str]

    def text(self, column: int | None) -> str:
        """A cell, or "" where the row or the sheet lacks it."""
        cell = "" if column is None or column >= len(self.cells) else self.cells[column]
        return cell.replace("\N{NO-BREAK SPACE}", " ").strip()

    def number(self, column: int | None, whole: bool = True) -> float | None:
        """A cell's value, or None where it is missing. `whole` columns have no real fractions."""
        text = self.text(column)
        if text.isascii() and text.isdigit() and len(text) < 20:
            return int(text)
        if text.lower() in _MISSING:
            return None
        value = _parse(text, whole, self.sheet.delimiter)
        if value is None or abs(value) > 2e19:
            raise self.error(
                f"has {text[:40]!r} where a plain number belongs",
                "write it without units or thousands separators",
            )
        return value

    def error(self, observation: str, remedy: str) -> InputError:
        """An error that names this line."""
        return InputError(f"{self.sheet.source} line {self.line} {observation}; {remedy}")


def _parse(text: str, whole: bool, delimiter: str) -> float | None:
    text = re.sub(r"\s", " ", text).replace("\N{MINUS SIGN}", "-").removeprefix("'")
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if match := _GROUPED.fullmatch(text):
        digits, separator, fraction = match.groups()
        grouped = float(f"{digits.replace(separator, '')}.{fraction or 0}")
        if fraction or separator in "' " or digits.count(separator) > 1:
            return grouped
        # "1,234" and "1.234" could be either. Only a comma-separated file settles the locale.
        if whole and delimiter != ",":
            return None
        if whole and separator == ",":
            return grouped
    text = text.replace(",", ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def find_sheet(content: bytes | bytearray, source: str, required: Sequence[str]) -> Sheet | None:
    """The table under the first line with a column that starts like each required name."""
    keys = [column_key(name) for name in required]
    title = ""
    for number, line in enumerate(islice(_lines(content[: 1 << 20]), MOST_TITLE_LINES), 1):
        if len(line) < csv.field_size_limit() and keys[0] in column_key(line):
            for delimiter in ",;\t|":
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                columns = [column_key(cell) for cell in cells]
                while columns and not columns[-1]:
                    columns.pop()
                if all(any(column.startswith(key) for column in columns) for key in keys):
                    return Sheet(source, content, delimiter, title, number, tuple(columns))
        title += line
    return None


def _lines(content: bytes | bytearray) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", "replace")
