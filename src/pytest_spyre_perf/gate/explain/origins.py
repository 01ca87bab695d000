"""Finding the line that makes new work, where that work lands in a helper that did not change."""

from collections import Counter
from collections.abc import Mapping

from ...model import Op
from ...stats.work import place
from ..work.comparison import WorkComparison

Touched = Mapping[str, str]
"""The text of each line that the change under review edited, by `file:line`."""


class Origins:
    """It knows which lines are new: from git where it can, and otherwise from the baseline."""

    def __init__(self, compared: WorkComparison, touched: Touched) -> None:
        self._compared, self._touched = compared, touched
        rows = (*compared.before.ops, *compared.before.lines)
        self._known = {place(part)[1:] for op in rows for part in (op, *op.parts)}

    def is_new(self, row: Op) -> bool:
        """Say whether the row's line was added or edited."""
        return row.source in self._touched if self._touched else place(row)[1:] not in self._known

    def of_op(self, op: Op, *, called_more: bool) -> Op:
        """Return the innermost new line among an unchanged op's callers, or else the op."""
        if self.is_new(op) or not (called_more or self._touched):
            return op
        # A line in compiled code ran no Python, so only git knows its text.
        lines = {source: Op("python", source, code) for source, code in self._touched.items()}
        lines |= {line.source: line for line in self._compared.after.lines}
        callers = [lines[source] for source in op.callers if source in lines]
        return min(filter(self.is_new, callers), key=lambda line: line.beneath, default=op)

    def of_python(self, line: Op) -> Op:
        """Return the line beneath which most of the added Python runs, if `line` is only called.

        The innermost new line is best. With none, it is the outermost line that runs more often.
        """
        if self.is_new(line):
            return line
        compared = self._compared
        before, after = (_steps(side.lines) for side in (compared.before, compared.after))
        added = sum(each.calls for each in compared.changes.lines)
        growth = after - before
        holders = [each for each in compared.after.lines if growth[place(each)] >= added / 2 > 0]
        if new := list(filter(self.is_new, holders)):
            return min(new, key=lambda each: after[place(each)])
        runs_more = {each.source for each in compared.changes.lines}
        busier = [each for each in holders if each.source in runs_more]
        return max(busier, key=lambda each: growth[place(each)], default=line)


def _steps(lines: tuple[Op, ...]) -> Counter[tuple[str, str, str]]:
    """Return each line's own steps together with those beneath it."""
    steps: Counter[tuple[str, str, str]] = Counter()
    for line in lines:
        steps[place(line)] += int(line.calls + line.beneath)
    return steps
