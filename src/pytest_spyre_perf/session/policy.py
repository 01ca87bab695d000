"""This module decides whether a result fails its test."""

from collections.abc import Collection

from msgspec.structs import replace

from ..gate.judge import Judgement
from ..model import Result
from ..text.patterns import selects
from .settings import Settings

_FAIL_BY_DEFAULT = ("error", "over-budget", "regressed", "suspect", "not-compared")


def apply(settings: Settings, judgement: Judgement, aliases: Collection[str]) -> Result:
    """Return the result with `failed` and `accepted` set. `aliases` are its test's names."""
    result = judgement.result
    waivable = result.verdict in ("regressed", "suspect", "inconclusive") or judgement.acceptable
    accepted = waivable and any(selects(pattern, aliases) for pattern in settings.accept)
    if settings.fail_on is not None:
        fails = result.verdict in settings.fail_on
    else:
        excuses = ("always",) if settings.in_ci else ("always", "outside CI")
        excused = result.verdict == "not-compared" and judgement.excuse in excuses
        fails = result.verdict in _FAIL_BY_DEFAULT and not excused
    return replace(result, failed=fails and not accepted, accepted=accepted)
