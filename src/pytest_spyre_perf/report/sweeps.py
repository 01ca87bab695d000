"""What the cases of one parametrized test show together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..model import Result
from ..rules.metrics import WALL
from ..text.quantities import format_change

_LEAST_CASES = 2
_SLOWER = ("regressed", "over-budget")


@dataclass(frozen=True)
class Sweep:
    """Cases that differ in one number, in its order."""

    title: str
    parameter: str
    cases: list[tuple[float, Result]]

    @property
    def onset(self) -> str | None:
        """Where along the parameter it is slower, if anywhere."""
        slow = [index for index, (_, case) in enumerate(self.cases) if case.verdict in _SLOWER]
        if not slow:
            return None
        values = [f"{value:.12g}" for value, _ in self.cases]
        changes = [self.cases[index][1].metrics[WALL].change or 0 for index in slow]
        size = " to ".join(dict.fromkeys(map(format_change, (min(changes), max(changes)))))
        size = f" ({size})" * any(changes)
        if len(slow) == len(values):
            return f"slower at every {self.parameter}, {values[0]} to {values[-1]}{size}"
        if slow == list(range(slow[0], len(values))):
            begins = f"{self.parameter}={values[slow[0]]}"
            return (
                f"the slowdown begins at {begins}{size}; none is seen up to {values[slow[0] - 1]}"
            )
        return f"slower only at {self.parameter}={', '.join(values[i] for i in slow[:20])}{size}"


def sweeps(results: Sequence[Result]) -> list[Sweep]:
    """Those with a slowdown first."""
    groups: dict[tuple[str, str, object], list[tuple[float, Result]]] = {}
    for result in (result for result in results if WALL in result.metrics):
        for name, value in result.params.items():
            if not isinstance(value, str):
                rest = [f"{n}={_shown(v)}" for n, v in result.params.items() if n != name]
                title = _function(result) + f" at {', '.join(rest)}" * bool(rest)
                key = (title, name, (result.device, result.commit))
                groups.setdefault(key, []).append((value, result))
    found = [
        Sweep(title, name, sorted(cases, key=lambda case: case[0]))
        for (title, name, _), cases in groups.items()
        if len({value for value, _ in cases}) == len(cases) >= _LEAST_CASES
    ]
    return sorted(found, key=lambda sweep: sweep.onset is None)


def sharing_a_cause(results: Sequence[Result]) -> list[list[Result]]:
    """The failures that have the same first cause as another, each group in the order given."""
    groups: dict[object, list[Result]] = {}
    for result in (result for result in results if result.failed and result.causes):
        cause = result.causes[0]
        groups.setdefault((cause.name, cause.source or _function(result)), []).append(result)
    return [group for group in groups.values() if len(group) > 1]


def repeats(results: Sequence[Result]) -> set[int]:
    """The `id` of each failure whose cause an earlier one has told."""
    return {id(result) for group in sharing_a_cause(results) for result in group[1:]}


def remarks(results: Sequence[Result]) -> Iterator[str]:
    """Each shared cause once, and where each slowdown begins."""
    for group in sharing_a_cause(results):
        cause, tests = group[0].causes[0], dict.fromkeys(map(_function, group))
        where = f" at {cause.source}: {cause.code or ''}".rstrip(": ") if cause.source else ""
        among = next(iter(tests)) + f" and {len(tests) - 1} more" * (len(tests) > 1)
        yield f"{len(group)} failures of {among} share one cause, {cause.name}{where}"
    yield from (f"{sweep.title}: {sweep.onset}" for sweep in sweeps(results) if sweep.onset)


def _function(result: Result) -> str:
    return result.test.partition("[")[0] + (f" ({result.name})" if result.name else "")


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"
