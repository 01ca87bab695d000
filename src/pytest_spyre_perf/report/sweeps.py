"""What the cases of one parametrized test show together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..model import Result
from ..rules.metrics import WALL
from ..text.labels import labelled
from ..text.quantities import format_change

_LEAST_CASES = 2
_SLOWER = ("regressed", "over-budget")


@dataclass(frozen=True)
class Sweep:
    """The cases of one test that differ in one numeric parameter, sorted by it."""

    title: str
    parameter: str
    cases: list[tuple[float, Result]]

    @property
    def onset(self) -> str | None:
        """Say at which values of the parameter the test is slower, if at any."""
        slow = [index for index, (_, case) in enumerate(self.cases) if case.verdict in _SLOWER]
        if not slow:
            return None
        values = [f"{value:.12g}" for value, _ in self.cases]
        changes = [self.cases[index][1].metrics[WALL].change or 0 for index in slow]
        size = " to ".join(dict.fromkeys(map(format_change, (min(changes), max(changes)))))
        size = f" ({size})" if any(changes) else ""
        if len(slow) == len(values):
            return f"slower at every {self.parameter}, {values[0]} to {values[-1]}{size}"
        if slow == list(range(slow[0], len(values))):
            begins = f"{self.parameter}={values[slow[0]]}"
            return (
                f"the slowdown begins at {begins}{size}; none is seen up to {values[slow[0] - 1]}"
            )
        return f"slower only at {self.parameter}={', '.join(values[i] for i in slow[:20])}{size}"


def sweeps(results: Sequence[Result]) -> list[Sweep]:
    """Find the sweeps among the results, and put those with a slowdown first."""
    groups: dict[tuple[str, str, object], list[tuple[float, Result]]] = {}
    for result in (result for result in results if WALL in result.metrics):
        for name, value in result.params.items():
            if not isinstance(value, str):
                rest = [f"{n}={_shown(v)}" for n, v in result.params.items() if n != name]
                title = _function(result) + (f" at {', '.join(rest)}" if rest else "")
                key = (title, name, (result.device, result.commit))
                groups.setdefault(key, []).append((value, result))
    found = [
        Sweep(title, name, sorted(cases, key=lambda case: case[0]))
        for (title, name, _), cases in groups.items()
        if len({value for value, _ in cases}) == len(cases) >= _LEAST_CASES
    ]
    return sorted(found, key=lambda sweep: sweep.onset is None)


def _sharing_a_cause(results: Sequence[Result]) -> list[list[Result]]:
    """Group the failures that have the same first cause, keeping their order."""
    groups: dict[object, list[Result]] = {}
    for result in (result for result in results if result.failed and result.causes):
        cause = result.causes[0]
        groups.setdefault((cause.name, cause.source or _function(result)), []).append(result)
    return [group for group in groups.values() if len(group) > 1]


def repeats(results: Sequence[Result]) -> set[int]:
    """Return the `id` of each failure whose cause an earlier one has told."""
    return {id(result) for group in _sharing_a_cause(results) for result in group[1:]}


def remarks(results: Sequence[Result]) -> Iterator[str]:
    """Tell each shared cause once, and where each slowdown begins."""
    for group in _sharing_a_cause(results):
        cause = group[0].causes[0]
        where = f" at {cause.source}: {cause.code or ''}".rstrip(": ") if cause.source else ""
        failures = f"{len(group)} failures, led by {_function(group[0])},"
        yield f"{failures} share one cause: {cause.name}{where}"
    yield from (f"{sweep.title}: {sweep.onset}" for sweep in sweeps(results) if sweep.onset)


def _function(result: Result) -> str:
    return labelled(result.test.partition("[")[0], result.name)


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"
