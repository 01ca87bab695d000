"""The one reader of CSV files, as tools write them and as spreadsheets save them again."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from ..text.errors import InputError

MOST_TITLE_LINES = 200
_MISSING = frozenset({"", "-", "n/a", "na", "nan", "null", "none", "#n/a"})
_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
"""Such as 15.300, whose separator is a decimal mark in some countries and not in others."""
_GROUPED = re.compile(
    r"([+-]?[1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?"
)


def column_key(name: str) -> str:
    """Strip a column's name of the case, spaces and punctuation that people change."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


@dataclass(frozen=True)
class Sheet:
    """A table with the text above its header in `title`, and its `columns` as `column_key`s."""

    source: str
    content: bytes | bytearray
    delimiter: str
    title: str
    header_line: int
    columns: tuple[str, ...]
    _marks: dict[int | None, set[str]] = field(default_factory=dict)

    def column(self, *names: str) -> int | None:
        """Find the position of the first of these columns that exists."""
        for key in map(column_key, names):
            if self.columns.count(key) > 1:
                raise InputError(f"{self.source} has two columns named {key!r}; remove one")
            if key in self.columns:
                return self.columns.index(key)
        return None

    def rows(self, overflow: bool = False) -> Iterator["Row"]:
        """Yield the rows that hold anything. `overflow` lets the last cell hold delimiters."""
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

    def decimal_marks(self, column: int | None) -> set[str]:
        """Find the decimal marks that a column's unambiguous numbers use."""
        if column not in self._marks:
            texts = (row.text(column) for row in self.rows(overflow=True))
            self._marks[column] = {_decimal_mark(text) for text in texts} - {""}
        return self._marks[column]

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
        """Read a cell as text, which is empty where the row or the sheet lacks the cell."""
        cell = "" if column is None or column >= len(self.cells) else self.cells[column]
        return cell.replace("\N{NO-BREAK SPACE}", " ").strip()

    def number(self, column: int | None, *, whole: bool = True) -> float | None:
        """Read a cell as a number, or as None where it is missing. `whole` rules out fractions."""
        text = self.text(column)
        if text.isascii() and text.isdigit() and len(text) < 20:
            return int(text)
        if text.lower() in _MISSING:
            return None
        text = _in_ascii(text)
        if ambiguous := _AMBIGUOUS.fullmatch(text):
            if ambiguous[1] != self._mark_meant(column, ambiguous, whole=whole):
                text = text.replace(ambiguous[1], "")
        elif grouped := _GROUPED.fullmatch(text):
            text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
        text = text.replace(",", ".")
        if not _PLAIN.fullmatch(text) or abs(float(text)) > 2e19:
            raise self.error(
                f"has {self.text(column)[:40]!r} where a number belongs",
                "write it like 1234.5, with no unit",
            )
        return float(text)

    def _mark_meant(self, column: int | None, number: re.Match[str], *, whole: bool) -> str:
        """Choose the decimal mark for an ambiguous number, by the numbers around it."""
        marks = self.sheet.decimal_marks(column)
        if self.sheet.delimiter == ",":
            marks = marks or {"."}
        elif whole:
            marks = marks - {number[1]}
        if len(marks) != 1:
            raise self.error(
                f"has {number[0]!r}, and the rest of its column does not show whether "
                f"{number[1]!r} is the decimal mark",
                f"write {number[0].replace(number[1], '')}, or {number[0]}0 for a fraction",
            )
        return next(iter(marks))

    def error(self, observation: str, remedy: str) -> InputError:
        """Make an error that names the file and this line."""
        return InputError(f"{self.sheet.source} line {self.line} {observation}; {remedy}")


def _in_ascii(number: str) -> str:
    number = re.sub(r"\s", " ", number).replace("\N{MINUS SIGN}", "-").removeprefix("'")
    return number.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _decimal_mark(cell: str) -> str:
    """Return the decimal mark that a cell proves to be in use, or "" where it proves none."""
    if ("." not in cell and "," not in cell) or _AMBIGUOUS.fullmatch(cell := _in_ascii(cell)):
        return ""
    if (grouped := _GROUPED.fullmatch(cell)) and not grouped[3]:
        return "," if grouped[2] == "." else "."
    if grouped or _PLAIN.fullmatch(cell.replace(",", ".")):
        return max(".,", key=cell.rfind)
    return ""


def find_sheet(content: bytes | bytearray, source: str, required: Sequence[str]) -> Sheet | None:
    """Find the first line with a column that starts like each required name, and its table."""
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
