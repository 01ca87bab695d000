"""This module checks and merges the keywords of @perf_budget, which say what is allowed."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..rules.metrics import LEAK, METRICS, PART, WALL
from ..text.errors import InputError
from ..text.quantities import parse_count, parse_duration_ms, parse_limit, parse_tolerance

_TOLERATED = [name for name, metric in METRICS.items() if metric.rule != "reported"]
_TAKE_THE_RUNS = [name for name, metric in METRICS.items() if metric.default == "run"]
_LIMITS = {metric.limit: name for name, metric in METRICS.items() if metric.limit}


@dataclass(frozen=True)
class Budget:
    """A budget holds tolerances and limits by metric. None turns a gate off, even a wider
    marker's."""

    tolerances: dict[str, float | None] = field(default_factory=dict)
    limits: dict[str, float | None] = field(default_factory=dict)
    limits_only: bool | None = None
    """`limits_only` stands for `tolerance=None`, with which there is nothing to record."""
    name: str | None = None
    named: frozenset[str] = frozenset()
    """`named` holds the metrics that a marker gave a tolerance by name, as opposed to one for
    all."""

    def asks_for(self, metric: str) -> bool:
        """Say whether the user wants this very metric gated, so that its absence must be told."""
        by_name = metric in self.named and self.tolerances.get(metric) is not None
        return by_name or self.limits.get(metric) is not None

    @property
    def compares(self) -> bool:
        """Say whether any verdict depends on a baseline."""
        return any(tolerance is not None for tolerance in self.tolerances.values())

    @property
    def parts(self) -> list[str]:
        names = dict.fromkeys([*self.tolerances, *self.limits])
        return [name.removeprefix(PART) for name in names if name.startswith(PART)]


def parse_budget(args: Sequence[Any], keywords: Mapping[str, Any]) -> Budget:
    """Check one marker, and return its budget."""
    if args:
        raise InputError(f"perf_budget takes keywords only; write tolerance={args[0]!r}")
    tolerances: dict[str, float | None] = {}
    limits: dict[str, float | None] = {}
    for key, value in keywords.items():
        try:
            if key == "tolerance":
                tolerances |= _tolerances(value)
            elif key == "parts":
                for pattern, (tolerance, limit) in _parts(value).items():
                    if tolerance == 0 and keywords.get("tolerance", 0) is None:
                        tolerance, limit = None, 0.0  # With no baseline, 0 can only be a limit.
                    tolerances[PART + pattern], limits[PART + pattern] = tolerance, limit
            elif key == "name":
                check_name(value)
            else:
                _require(key, [*_LIMITS, "tolerance", "parts", "name"], "keyword")
                metric = _LIMITS[key]
                parse = parse_count if METRICS[metric].unit == "count" else parse_limit
                forbids_any = metric == LEAK and value == 0
                limits[metric] = None if value is None else 0.0 if forbids_any else parse(value)
        except InputError as error:
            raise InputError(f"perf_budget({key}=...): {error}") from None
    limits_only = keywords["tolerance"] is None if "tolerance" in keywords else None
    given = keywords.get("tolerance")
    named = {*(given if isinstance(given, Mapping) else ()), *(n for n in limits if PART in n)}
    return Budget(tolerances, limits, limits_only, keywords.get("name"), frozenset(named))


def merge(closest_first: Iterable[Budget], name: str | None, tolerance: float) -> Budget:
    """Return the budget of the measurement called `name`. `tolerance` is the run's default."""
    tolerances: dict[str, float | None] = dict.fromkeys(_TAKE_THE_RUNS, tolerance)
    limits: dict[str, float | None] = {}
    limits_only, named = False, frozenset[str]()
    for budget in reversed([b for b in closest_first if b.name in (None, name)]):
        tolerances |= budget.tolerances
        limits |= budget.limits
        limits_only = limits_only if budget.limits_only is None else budget.limits_only
        named = named.difference(budget.tolerances) | budget.named
    for metric, known in METRICS.items():
        if known.default == "wall":
            tolerances.setdefault(metric, tolerances[WALL])
        elif isinstance(known.default, float | int):
            tolerances.setdefault(metric, float(known.default))
    compares = any(value is not None for value in tolerances.values())
    return Budget(tolerances, limits, limits_only and not compares, name, named)


def check_name(name: object) -> None:
    """A measurement's name is text, or None."""
    if name is not None and not (isinstance(name, str) and name and name.isprintable()):
        raise InputError(f"{name!r} is not a name; give a short string")


def _tolerances(value: object) -> dict[str, float | None]:
    if value is None:
        return dict.fromkeys(_TOLERATED)
    if not isinstance(value, Mapping):
        return dict.fromkeys(_TAKE_THE_RUNS, parse_tolerance(value))
    for metric in value:
        _require(metric, _TOLERATED, "metric")
    return {m: None if each is None else parse_tolerance(each) for m, each in value.items()}


def _parts(value: object) -> dict[str, tuple[float | None, float | None]]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) and key for key in value):
        raise InputError(
            f"{value!r} does not map patterns to budgets, as {{'aten::mm': '5%'}} does"
        )
    parts: dict[str, tuple[float | None, float | None]] = {}
    for pattern, budget in value.items():
        limit_ms = parse_duration_ms(budget)
        relative = budget is not None and limit_ms is None
        try:
            parts[pattern] = (parse_tolerance(budget) if relative else None, limit_ms)
        except InputError as error:
            raise InputError(f"{pattern}: {error}, or a time such as '3ms'") from None
    return parts


def _require(word: object, known: Sequence[str], what: str) -> None:
    if word not in known:
        near = difflib.get_close_matches(str(word), known, 1)
        hint = f"did you mean {near[0]}?" if near else f"choose from {', '.join(known)}"
        raise InputError(f"unknown {what} {word!r}; {hint}")
