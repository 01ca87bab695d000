"""Each instrument adds its own record to a reading, and knows nothing of the others."""

from ...rules.metrics import InstrumentName
from .base import Instrument
from .compile_cost import CompileCostCounter
from .counts import Counts
from .leak import Leak
from .stopwatch import Stopwatch
from .trace import Trace

INSTRUMENTS: dict[InstrumentName, type[Instrument]] = {
    "counts": Counts,
    "stopwatch": Stopwatch,
    "leak": Leak,
    "trace": Trace,
    "compile cost": CompileCostCounter,
}
