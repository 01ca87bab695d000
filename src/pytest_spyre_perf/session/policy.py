"""Whether a result turns the run red."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from msgspec.structs import replace

from ..model import Result
from .measurements import Finding
from .settings import Settings


def apply(settings: Settings, finding: Finding, aliases: Collection[str]) -> Result:
    """The result with `failed` and `accepted` set. `aliases` are the names of its test."""
    result = finding.result
    waivable = result.verdict in ("regressed", "inconclusive") or finding.acceptable
    accepted = waivable and any(_matches(pattern, aliases) for pattern in settings.accept)
    failed = result.verdict in settings.fail_on and not accepted and not finding.excused
    return replace(result, failed=failed, accepted=accepted)


def _matches(pattern: str, aliases: Collection[str]) -> bool:
    names = {*aliases, *(name.partition("[")[0] for name in aliases)}
    patterns = (pattern, pattern.replace("[", "[[]"))
    return pattern in names or any(fnmatchcase(name, p) for name in names for p in patterns)
