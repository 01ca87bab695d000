"""GitHub's workflow commands, which mark the line of a cause in a pull request."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ..model import Result
from ..system.paths import repository_root
from . import text

_MOST = 10
"""GitHub shows no more of one level for a step."""
_LENGTH = 1000


def annotations(results: Sequence[Result], root: Path) -> Iterator[str]:
    """One for each failure with a line, worst first. Sources are named from `root`."""
    inside = root.relative_to(repository_root(root) or root)
    located = [r for r in text.worst_first(results) if r.failed and r.causes and r.causes[0].source]
    for result in located[:_MOST]:
        cause = result.causes[0]
        file, _, line = (cause.source or "").rpartition(":")
        fields = {
            "file": str(PurePosixPath(inside, file)),
            "line": line,
            "title": f"{text.label(result)[:200]} {result.verdict}",
        }
        listed = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in fields.items())
        message = f"{result.reason}\n{text.describe_cause(cause)}"[:_LENGTH]
        yield f"::error {listed}::{_escaped(message)}"


def _escaped(value: str, also: str = "") -> str:
    return "".join(f"%{ord(each):02X}" if each in "%\r\n" + also else each for each in value)
