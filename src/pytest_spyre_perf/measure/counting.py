"""Counting the work of one workload, with a note where that cannot be done."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from ..model import Work
from ..text.errors import InputError
from .collectors.op_compiles import OP_COMPILES
from .collectors.work.counter import WorkCounter
from .collectors.work.lines import UserFiles
from .instruments import Instruments, repeating
from .workload import Workload


class Counting:
    """Use `count`, and then `price`, after warm-up."""

    def __init__(self, instruments: Instruments, workload: Workload) -> None:
        self._instruments, self._workload = instruments, workload
        self._counter: WorkCounter | None = None
        self.work: Work | None = None
        self.notes: list[str] = []

    @property
    def uses_threads(self) -> bool:
        """Whether part of each call runs on a thread where it is not counted."""
        return bool(self._counter and self._counter.uses_threads)

    def count(self) -> Work | None:
        """None where the workload does not run while it is watched."""
        instruments = self._instruments
        instruments.progress("counting its work")
        self._counter = WorkCounter(
            self._workload,
            instruments.device,
            instruments.root,
            compiled=OP_COMPILES.user_code_is_compiled(),
        )
        with self._watched():
            self.work = self._counter.count()
        return self.work

    def price(self, call_ms: float, *, wanted: bool) -> None:
        """Time each op, which only a new baseline and changed work need."""
        instruments = self._instruments
        if not instruments.agreed(wanted) or not self._counter or not self.work:
            return
        untraced = instruments.work_only or instruments.device_source != "traced"
        with self._watched():
            call_ms = instruments.agreed(call_ms)
            self.work = self._counter.priced(self.work, call_ms, wait_for_each=untraced)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            with repeating(), self._instruments.watch.looking_away():
                yield
        except InputError:
            raise
        except Exception as error:  # If it is the workload's own, the next call raises it again.
            said = str(error).strip().partition("\n")[0][:160]
            self.notes.append(
                f"its work was not counted: a call with each op watched, and with torch.compile "
                f"off, raised {type(error).__name__}: {said}"
            )


@contextmanager
def data_dependence_explained(instruments: Instruments) -> Iterator[None]:
    """On the meta device, say which line asked for data."""
    try:
        yield
    except (RuntimeError, TypeError) as error:
        said = str(error).strip().partition("\n")[0][:160]
        if instruments.device.kind != "meta" or not any(
            word in said.lower() for word in ("meta", "data-independent", "data-dependent")
        ):
            raise
        files = UserFiles(instruments.root)
        stack = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        outside = [line for line in stack if "/torch/" not in line[0]]
        own = next((line for line in reversed(stack) if files[line[0]]), outside[-1])
        places = dict.fromkeys(f"{files.source(x)} ({files.code(x)})" for x in (own, outside[-1]))
        raise InputError(
            f"{', through '.join(places)} needs data, which the meta device does not have: {said}; "
            "take the path that reads no tensor's value, put every tensor on "
            "spyre_profile.device, or use --spyre-work-only on the CPU"
        ) from None
