"""A `plan.diff` as two columns, for the HTML report."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_MOST_CHARACTERS = 100_000


@dataclass(frozen=True)
class Hunk:
    """The steps that went and came at one line of the user's code."""

    place: str
    change: str
    went: list[str] = field(default_factory=list)
    came: list[str] = field(default_factory=list)


def read_hunks(path: Path) -> list[Hunk]:
    """Read the start of what `tables.plan_diff` wrote. A file that is gone has no hunks."""
    hunks: list[Hunk] = []
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        for line in map(str.rstrip, file.readlines(_MOST_CHARACTERS)):
            if line.startswith("@@ "):
                place, _, change = line[3:].rpartition(" @@ ")
                hunks.append(Hunk(place, change))
            elif hunks and line.startswith(("- ", "+ ")):
                (hunks[-1].went if line[0] == "-" else hunks[-1].came).append(line[2:])
    return hunks
