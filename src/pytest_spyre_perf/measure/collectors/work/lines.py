"""Telling the user's own lines from those of libraries."""

import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from ....stats.work import mark
from ....system.git import may_be_published
from ....system.paths import portable
from ....text.privacy import without_credentials

Line = tuple[str, int]
NOWHERE: Line = ("", 0)

PLUGIN = str(Path(__file__).parents[3]) + os.sep
_NOT_WRITTEN_BY_HAND = re.compile(
    r"/(?:site|dist)-packages/|/torchinductor_|/c[a-z2-7]{51}\.py$|^<(?!ipython|stdin|python-input)"
)
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_TOP_OF_A_RECORD = re.compile(r"^\w+(?:/|\.py)", re.MULTILINE)
_LONGEST = 160


class UserFiles(dict[str, bool]):
    """This maps the name of a source file to whether the user wrote it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._traces: dict[str, list[Line]] = {}
        pythons_own = (sysconfig.get_path("stdlib"), sysconfig.get_path("scripts"))
        self._libraries = (PLUGIN, *pythons_own, *_installed_elsewhere())

    def __missing__(self, file: str) -> bool:
        self[file] = not (file.startswith(self._libraries) or _NOT_WRITTEN_BY_HAND.search(file))
        return self[file]

    def stack(self, frame: FrameType | None) -> Iterator[Line]:
        """Yield the user's lines that lead to `frame`, innermost first."""
        while frame:
            if self[frame.f_code.co_filename]:
                yield frame.f_code.co_filename, frame.f_lineno or 0
            frame = frame.f_back

    def traced(self, stack_trace: str) -> list[Line]:
        """Return the user's lines in a compiled op's stack trace, innermost first.

        Where a library's model was compiled whole there is none, and that library's line serves.
        """
        if stack_trace not in self._traces:
            lines = [(file, int(line)) for file, line in reversed(_FRAME.findall(stack_trace))]
            own = [line for line in lines if self[line[0]]]
            outside = [line for line in lines if f"{os.sep}torch{os.sep}" not in line[0]]
            self._traces[stack_trace] = own or outside[:1]
        return self._traces[stack_trace]

    def source(self, line: Line) -> str:
        """Return `file:line`, with the file's path from the project's root."""
        return f"{portable(line[0], self._root)}:{line[1]}" if line[0] else ""

    def code(self, line: Line) -> str:
        """Return the line's text, unless git does not track its file, which may hold a secret."""
        return _text(line) if may_be_published(Path(line[0]), self._root) else ""

    def mark(self, line: Line) -> str:
        """Return a digest that stands for the text of a line whose `code` is left out."""
        return mark(_text(line)) if line[0] and not self.code(line) else ""


def _installed_elsewhere() -> Iterator[str]:
    """Yield the path of each package outside site-packages that an installer put on `sys.path`.

    `pip install --target` does that, and the user's own files may share the folder.
    """
    for folder in map(os.path.abspath, sys.path):
        if _NOT_WRITTEN_BY_HAND.search(folder + os.sep):
            continue
        for record in Path(folder).glob("*.dist-info/RECORD"):
            for name in set(_TOP_OF_A_RECORD.findall(record.read_text(errors="replace"))):
                yield os.path.join(folder, name)


def _text(line: Line) -> str:
    return without_credentials(linecache.getline(*line).strip())[:_LONGEST]
