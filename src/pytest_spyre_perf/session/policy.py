"""Whether a result turns the run red."""

from collections.abc import Collection

from msgspec.structs import replace

from ..model import Result
from ..text.patterns import selects
from .measurements import Finding
from .settings import Settings


def apply(settings: Settings, finding: Finding, aliases: Collection[str]) -> Result:
    """The result with `failed` and `accepted` set. `aliases` are the names of its test."""
    result = finding.result
    waivable = result.verdict in ("regressed", "inconclusive") or finding.acceptable
    accepted = waivable and any(selects(pattern, aliases) for pattern in settings.accept)
    failed = result.verdict in settings.fail_on and not accepted and not finding.excused
    return replace(result, failed=failed, accepted=accepted)
