"""This module lists the verdicts, which the options need before anything heavy is imported."""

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
"""The worst verdict comes first. A measurement takes the first that any of its metrics has."""
SLOW: tuple[Verdict, ...] = ("over-budget", "regressed", "suspect", "inconclusive")
"""`SLOW` holds the verdicts that are worth a cause and a trace."""
