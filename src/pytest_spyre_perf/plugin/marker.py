"""This module holds the marker @perf_budget."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import pytest

if TYPE_CHECKING:
    from ..gate.budget import Budget

NAME = "perf_budget"


class _Keywords(TypedDict, total=False):
    tolerance: float | str | Mapping[str, float | str | None] | None
    wall_ms: float | None
    cpu_ms: float | None
    device_ms: float | None
    p95_ms: float | None
    first_token_ms: float | None
    per_token_ms: float | None
    memory_mb: float | None
    leak_mb: float | None
    compile_s: float | None
    min_throughput: float | None
    graph_breaks: int | None
    fallbacks: int | None
    kernels: int | None
    relayouts: int | None
    ops: int | None
    syncs: int | None
    parts: Mapping[str, float | str | None] | None
    name: str | None


def perf_budget(*test: Any, **keywords: Unpack[_Keywords]) -> pytest.MarkDecorator:
    """Say how slow a test's measurements may be.

    `tolerance` is the slowdown allowed against the baseline: 0.05, "5%", one for each metric, or
    None for limits alone. The limits are wall_ms, cpu_ms, device_ms, p95_ms, first_token_ms,
    per_token_ms, memory_mb, leak_mb, compile_s, min_throughput, graph_breaks, fallbacks, kernels,
    relayouts, ops and syncs. `parts` gives budgets to ops, kernels, spans or modules. `name`
    applies the marker to one named measurement.
    """
    return pytest.mark.perf_budget(*test, **keywords)


DESCRIPTION = f"{NAME}(**keywords): {' '.join((perf_budget.__doc__ or '').split())}"


def budgets(item: pytest.Item) -> list["Budget"]:
    """Return every marker that applies, closest first. Raises InputError."""
    return [budget for node in reversed(item.listchain()) for budget in own_budgets(node)]


def own_budgets(node: Any) -> list["Budget"]:
    """Return the markers on `node` itself. One with a name is closer than one without."""
    if not (marks := list(_own_marks(node))):
        return []
    from ..gate.budget import parse_budget

    found = [(rank, parse_budget(mark.args, mark.kwargs)) for rank, mark in marks]
    return [budget for _, budget in sorted(found, key=lambda x: (x[0], x[1].name is None))]


def is_marked(item: pytest.Item) -> bool:
    """Say whether the function or its parameter carries the marker."""
    return any(mark.name == NAME for mark in item.own_markers)


def _own_marks(node: Any) -> Iterator[tuple[int, pytest.Mark]]:
    marks = [mark for mark in node.own_markers if mark.name == NAME]
    if isinstance(node, pytest.Class):  # pytest lists a base class's marks first.
        marks.reverse()
    of_parameter = node.callspec.marks if hasattr(node, "callspec") else ()
    for mark in marks:
        yield (0 if any(mark is each for each in of_parameter) else 1), mark
