"""Which of a result's notes bear on its verdict, and which wait for `-v`."""

from collections.abc import Iterable, Iterator

from ..model import Result

PREDICTION = "A predicted time is the estimate of Spyre's compiler, and no measurement."

ASIDES = (
    "FLOPs leave out",
    "between calls or ",
    "work grew by",
    "for PT-array utilisation",
    "measured again in place",
    "queued for a CPU, and are left out",
    "no trend is shown",
)
"""A note with one of these phrases neither explains a verdict nor weakens it."""


def split(result: Result) -> tuple[list[str], list[str]]:
    """Return the notes that bear on the verdict, and the others.

    A note counts unless it is a known aside, so that a new kind of note is never lost. One that
    the reason or a longer note already quotes is not said again.
    """
    bearing: list[str] = []
    others: list[str] = []
    for note in result.notes:
        # The table of metrics already shows a second metric that is also too large.
        restates = note.partition(": ")[0] in ("regressed", "over-budget")
        quoted = any(note in said for said in (result.reason, *result.notes) if said != note)
        aside = restates or quoted or any(phrase in note for phrase in ASIDES)
        (others if aside else bearing).append(note)
    return bearing, others


def has_prediction(results: Iterable[Result]) -> bool:
    """Say whether any of these results shows a time that the compiler predicted."""
    return any(m.source == "predicted" for result in results for m in result.metrics.values())


def grouped(remarks: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str, str]]:
    """Yield each remark once: the first test that made it, `and 2 more` or nothing, and itself."""
    tests: dict[str, list[str]] = {}
    for test, remark in remarks:
        tests.setdefault(remark, []).append(test)
    for remark, (first, *others) in tests.items():
        yield first, f" and {len(others)} more" if others else "", remark
