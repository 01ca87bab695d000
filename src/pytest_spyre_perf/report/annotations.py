"""GitHub's workflow commands, which mark the line of a cause in a pull request."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ..model import Result
from ..system.paths import repository_root
from . import causes, notes, text

_MOST = 10
"""GitHub shows no more errors than this for one step."""
_LENGTH = 1000


def annotations(results: Sequence[Result], root: Path) -> Iterator[str]:
    """Yield a command for each failure with a line, worst first. Sources are named from `root`."""
    inside = root.relative_to(repository_root(root) or root)
    failures = [result for result in text.worst_first(results) if result.failed]
    located = [(r, cause) for r in failures for cause in causes.leading(r)[:1] if cause.source]
    for result, cause in located[:_MOST]:
        file, _, line = (cause.source or "").rpartition(":")
        fields = {
            "file": str(PurePosixPath(inside, file)),
            "line": line,
            "title": f"{text.label(result)[:200]} {result.verdict}",
        }
        listed = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in fields.items())
        message = f"{result.reason}\n{causes.describe(cause)}"[:_LENGTH]
        if notes.has_prediction([result]):
            message += f"\n{notes.PREDICTION}"
        yield f"::error {listed}::{_escaped(message)}"


def _escaped(value: str, also: str = "") -> str:
    return "".join(f"%{ord(each):02X}" if each in "%\r\n" + also else each for each in value)
