"""This instrument counts the compiler's calls, which needs no clock and no hardware counter."""

import cProfile
import itertools
import sys
from collections import Counter
from pathlib import Path
from types import CodeType

from ...model import CompileCost, Reading
from ...system.paths import portable
from ...torch_private import dynamo
from ...torch_private.compiler_hooks import COMPILER
from ..collectors.op_compiles import OP_COMPILES
from ..collectors.work.counter import no_collection
from ..collectors.work.lines import PLUGIN
from ..interference import repeating
from ..subject import Subject
from ..warmup import until_compiled
from .base import Instrument, Order, added

_MOST_FUNCTIONS = 600
_LEAST_SHARE = 0.004
"""A function with less than this share of the calls beneath it cannot explain a regression."""


class CompileCostCounter(Instrument):
    """This compiles the workload a second time, and counts that compile.

    The first one also paid for imports and tables that an earlier test could have paid for.
    """

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._cost: CompileCost | None = None

    def read(self, reading: Reading, order: Order) -> Reading:
        run = reading.run
        compiled = run.compilation or (run.work and run.work.plan)
        if order.counts_compile and compiled and not self._cost and not run.error:
            self._cost = self._count()
        return added(reading, compile_cost=self._cost)

    def _count(self) -> CompileCost:
        bench, subject = self.bench, self.subject
        bench.progress("counting the compiler's calls")
        # With a clock that ticks at each call and return, a function's time counts all beneath it.
        profile = cProfile.Profile(itertools.count().__next__, 1.0, subcalls=False)
        with repeating(), bench.watch.looking_away():
            OP_COMPILES.reset()
            dynamo.clear_caches_of_results()
            with no_collection(), COMPILER.profiled(profile):
                subject.timer.once(subject.workload.prepare())
                until_compiled(subject.timer, bench.watch, None)
        return _summarised(profile, bench.root)


def _summarised(profile: cProfile.Profile, root: Path) -> CompileCost:
    entries = profile.getstats()
    total = sum(entry.callcount for entry in entries)
    beneath: Counter[str] = Counter()
    lines = {}
    for entry in entries:
        code, calls = entry.code, round((entry.totaltime + entry.callcount) / 2)
        if isinstance(code, CodeType) and calls >= _LEAST_SHARE * total:
            name = f"{_file_name(code, root)}:{code.co_qualname}"
            if not code.co_filename.startswith((PLUGIN, "<")):
                beneath[name], lines[name] = max(beneath[name], calls), code.co_firstlineno
    kept = dict(sorted(beneath.most_common(_MOST_FUNCTIONS)))
    return CompileCost(total, kept, {name: lines[name] for name in kept})


def _file_name(code: CodeType, root: Path) -> str:
    """A compiler on PYTHONPATH is named from there, since its files' own names tell too little."""
    file = Path(code.co_filename)
    holders = (folder for folder in (root, *map(Path, sys.path)) if file.is_relative_to(folder))
    return portable(code.co_filename, next(holders, root))
