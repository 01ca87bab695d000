"""The verdicts. The plugin's options need them before anything heavy may be imported."""

from typing import Literal, get_args

Verdict = Literal[
    "error",
    "over-budget",
    "regressed",
    "suspect",
    "not-compared",
    "inconclusive",
    "improved",
    "ok",
    "recorded",
]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""Worst first. A measurement takes the first that any of its metrics has."""
SLOW: tuple[Verdict, ...] = ("over-budget", "regressed", "suspect", "inconclusive")
"""The verdicts that are worth a cause and a trace."""
