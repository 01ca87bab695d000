"""Results without what must not be published: secrets always, and in a public log the figures."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..model import Cause, Result, Results
from ..rules.metrics import definition
from ..text.privacy import without_credentials
from ..text.quantities import without_figures


def publishable(result: Result, root: Path) -> Result:
    """Take out the credentials in any URL, and the folders above the project."""
    text = without_credentials(msgspec.json.encode(result).decode())
    result = msgspec.json.decode(text, type=Result)
    prefix = f"{root}{os.sep}" if root.parent != root else "\0"
    notes = tuple(note.replace(prefix, "") for note in result.notes)
    return replace(result, reason=result.reason.replace(prefix, ""), notes=notes)


def redacted(result: Result) -> Result:
    """Take the figures out of a result. A new field stays out until it is listed here."""
    decided = [definition(n).word for n, m in result.metrics.items() if m.verdict == result.verdict]
    plain = result.verdict in ("error", "not-compared") or not decided
    reason = without_figures(result.reason) if plain else ", ".join(decided)
    return Result(
        result.test,
        result.name,
        result.verdict,
        "figures are hidden" if result.verdict in ("ok", "recorded") else reason,
        {},
        tuple(Cause(c.name, c.kind, 0.0, source=c.source, code=c.code) for c in result.causes),
        tuple(note for note in result.notes if without_figures(note) == note),
        result.artifacts,
        result.failed,
        result.accepted,
        changed=result.changed,
        device=result.device,
        command=result.command,
    )


def public(results: Results, *, quiet: bool) -> Results:
    """Return a whole run as it may be printed."""
    if not quiet:
        return results
    notes = tuple(map(without_figures, results.notes))
    return replace(
        results,
        results=tuple(map(redacted, results.results)),
        notes=notes,
        baseline_changes=tuple(map(without_figures, results.baseline_changes)),
    )
