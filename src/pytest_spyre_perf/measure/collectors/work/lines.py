"""Telling the user's own lines from those of libraries."""

import linecache
import os
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from ....system.paths import portable

Line = tuple[str, int]
NOWHERE: Line = ("", 0)

_PLUGIN = str(Path(__file__).parents[3]) + os.sep
_NOT_WRITTEN_BY_HAND = re.compile(
    r"/(?:site|dist)-packages/|/torchinductor_|/c[a-z2-7]{51}\.py$|^<(?!ipython|stdin|python-input)"
)
_LONGEST = 160


class UserFiles(dict[str, bool]):
    """For each file name, whether it is the user's."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._libraries = (_PLUGIN, sysconfig.get_path("stdlib"), sysconfig.get_path("scripts"))

    def __missing__(self, file: str) -> bool:
        self[file] = not (file.startswith(self._libraries) or _NOT_WRITTEN_BY_HAND.search(file))
        return self[file]

    def stack(self, frame: FrameType | None) -> Iterator[Line]:
        """The user's lines that lead to `frame`, innermost first."""
        while frame:
            if self[frame.f_code.co_filename]:
                yield frame.f_code.co_filename, frame.f_lineno or 0
            frame = frame.f_back

    def source(self, line: Line) -> str:
        """`file:line`, from the project's root."""
        return f"{portable(line[0], self._root)}:{line[1]}" if line[0] else ""

    @staticmethod
    def code(line: Line) -> str:
        """The text of that line."""
        return linecache.getline(*line).strip()[:_LONGEST]
