"""This module watches torch.compile, without importing it where the tests do not."""

import copy
import cProfile
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from traceback import FrameSummary
from typing import Any

from ...model import Compilation
from ...system.paths import portable
from ...text.privacy import first_line
from ...text.quantities import without_addresses
from ...torch_private import dynamo
from ...torch_private.compiler_hooks import COMPILER
from .op_compiles import OP_COMPILES
from .work.lines import UserFiles

_GAVE_UP = re.compile(r"recompile.limit|cache.size.limit|RecompileLimit", re.IGNORECASE)
_GRAPH_BREAKS = ("Unsupported", "UserError")
_PLACE = ("co_name", "co_filename", "co_firstlineno")
_STAGES_KEPT = 12
_FRAMES_KEPT = 1024


class CompileWatch:
    """This follows Dynamo's own records of what it compiled, for the life of a process."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._last: object = None
        self._frames: list[Any] = []
        self._given_up: list[Any] = []
        self._places: dict[str, dict[str, object]] = {}
        self._inherited = 0
        self._breaks_before = 0
        self._stages_before: dict[str, float] = {}
        self._passes_before: Counter[str] = Counter()
        self._op_seconds = 0.0
        self.previous: Compilation | None = None
        """`previous` is the latest compilation whose code is still in use."""

    def begin_test(self, *, keep_compiled: bool) -> None:
        """Forget, or with `keep_compiled` inherit, what earlier tests compiled."""
        self.poll()
        COMPILER.install()
        COMPILER.runs_front_end = True
        if not keep_compiled:
            OP_COMPILES.reset_if_needed()
            self._given_up.clear()
            self.previous = None
        self._inherited, self._op_seconds = len(self._given_up), 0.0
        self._mark()

    def end_test(self) -> None:
        """Leave torch's caches to the tests that measure nothing."""
        COMPILER.runs_front_end = False

    def poll(self) -> list[str]:
        """Name what compiled since the last poll. This is cheap enough to ask after every
        sample."""
        frames = dynamo.compile_records()
        if not frames or frames[-1] is self._last:
            return []
        seen = next((i + 1 for i, frame in enumerate(frames) if frame is self._last), 0)
        self._last, new = frames[-1], [self._placed(frame) for frame in frames[seen:]]
        ops = [frame for frame in new if str(frame.compile_id) in OP_COMPILES.ids]
        own = [frame for frame in new if str(frame.compile_id) not in OP_COMPILES.ids]
        self._frames += own
        self._op_seconds += sum(frame.duration_us or 0 for frame in ops) / 1e6
        self._given_up += [frame for frame in new if _gave_up(frame)]
        return [*map(self._describe, own), *("an eager op, for a new shape" for _ in ops)]

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        """Leave out what compiles in here, since the plugin causes that and the test does not."""
        self.poll()
        frames, op_seconds = list(self._frames), self._op_seconds
        yield
        self.poll()
        if not frames:
            self._mark()
        self._frames, self._op_seconds = frames, op_seconds

    def take_op_seconds(self) -> float:
        """Return what Spyre's eager ops took to compile, since the test began or this was last
        asked."""
        self.poll()
        seconds, self._op_seconds = self._op_seconds, 0.0
        return seconds

    def take(self) -> Compilation | None:
        """Return what compiled since the test began, or since its previous measurement."""
        self.poll()
        if not self._frames:
            return None
        stages = {
            name: s - self._stages_before.get(name, 0)
            for name, s in dynamo.compile_stages_s().items()
        }
        slowest = sorted(stages.items(), key=lambda stage: -stage[1])[:_STAGES_KEPT]
        self.previous = Compilation(
            seconds=sum(frame.duration_us or 0 for frame in self._frames) / 1e6,
            cached=False,
            build_s=stages.get(dynamo.BUILD_STAGE, 0.0),
            stages_s={name: round(seconds, 3) for name, seconds in slowest if seconds >= 1e-3},
            graph_breaks=self._graph_breaks(),
            recompiles=tuple(
                dict.fromkeys(self._describe(frame) for frame in self._frames if frame.cache_size)
            )[:8],
            passes_s=dict((_passes_s() - self._passes_before).most_common()),
        )
        self._mark()
        return self.previous

    def fell_back(self, call: Callable[[], object]) -> str | None:
        """Say so if Dynamo gave up on code and left it to run eagerly."""
        self.poll()
        frames = self._given_up[self._inherited :]
        if self._given_up and not frames:
            # It says so only once, in an earlier test: look whether this one runs that code.
            with cProfile.Profile() as profile:
                call()
            originals = {id(code) for code in dynamo.compiled_code()}
            ran: list[Any] = [e.code for e in profile.getstats() if id(e.code) in originals]
            places = {(code.co_filename, code.co_firstlineno) for code in ran}
            frames = [f for f in self._given_up if (f.co_filename, f.co_firstlineno) in places]
        if not frames:
            return None
        frame = frames[-1]
        if _GAVE_UP.search(f"{frame.fail_type} {frame.fail_reason}"):
            return (
                f"torch.compile fell back to eager: {self._describe(frame)} hit Dynamo's recompile "
                "limit; give each shape its own test, use dynamic=True, or raise "
                "torch._dynamo.config.recompile_limit"
            )
        return (
            f"torch.compile fell back to eager: compiling {self._describe(frame)} failed with "
            f"{self._line(frame.fail_reason)}; turn off suppress_errors to see the whole error"
        )

    def _placed(self, frame: Any) -> Any:
        """The record of a frame that Dynamo gave up on lacks its place; earlier ones have it."""
        number = str(frame.compile_id).partition("/")[0]
        if frame.co_name:
            self._places[number] = {name: getattr(frame, name) for name in _PLACE}
        elif frame.fail_type:
            frame = copy.copy(frame)
            unknown = dict(zip(_PLACE, ("a function", "unknown", 0), strict=True))
            vars(frame).update(self._places.get(number, unknown))
        return frame

    def _mark(self) -> None:
        OP_COMPILES.listen()
        self._frames, self._passes_before = [], _passes_s()
        self._stages_before = dynamo.compile_stages_s()
        self._breaks_before = len(dynamo.graph_breaks())
        dynamo.keep_compile_records(_FRAMES_KEPT)

    def _graph_breaks(self) -> tuple[str, ...]:
        # A break inside a nested call is met once for each frame above it.
        reasons = {
            self._own_line(cause.user_stack): cause.reason
            for cause in dynamo.graph_breaks()[self._breaks_before :]
            if cause.user_stack
        }
        for frame in self._frames:
            broke = any(kind in (frame.fail_type or "") for kind in _GRAPH_BREAKS)
            if broke and not _gave_up(frame):
                place = (
                    frame.fail_user_frame_filename or frame.co_filename,
                    frame.fail_user_frame_lineno or frame.co_firstlineno,
                )
                reasons.setdefault(place, frame.fail_reason)
        return tuple(
            f"{portable(file, self._root)}:{line}: {self._line(reason)}"
            for (file, line), reason in reasons.items()
        )

    def _own_line(self, stack: Sequence[FrameSummary]) -> tuple[str, int | None]:
        """A break inside a library is shown at the user's line that called it."""
        files = UserFiles(self._root)
        own = next((frame for frame in reversed(stack) if files[frame.filename]), stack[-1])
        return own.filename, own.lineno

    def _describe(self, frame: Any) -> str:
        if not frame.co_name:
            return "a backward graph"
        place = (
            f"{frame.co_name} ({portable(frame.co_filename, self._root)}:{frame.co_firstlineno})"
        )
        guard = getattr(frame, "recompile_reason", None)
        return f"{place}, guard {self._line(guard).partition(': ')[2] or guard}" if guard else place

    def _line(self, text: object) -> str:
        line = without_addresses(first_line(text, 1000).split("  #")[0])
        line = re.sub(r"""== (['"]).*\1""", "== '...'", line)  # A guard may be on a secret.
        return re.sub(r"(?<![\w/])/[\w./-]+", lambda m: portable(m[0], self._root), line)[:160]


def _passes_s() -> Counter[str]:
    """Return the seconds in each pass of Spyre's compiler so far, given TORCH_SPYRE_TIMING=1."""
    seconds: Counter[str] = Counter()
    if module := sys.modules.get("torch_spyre._inductor.timing_recorder"):
        module.RECORDER.finalize()
        for event in module.RECORDER.events:
            if event.is_closed and event.name.startswith("pass:"):
                seconds[event.name.removeprefix("pass:")] += event.self_ns / 1e9
    return seconds


def _gave_up(frame: Any) -> bool:
    failure = f"{frame.fail_type} {frame.fail_reason}"
    crashed = re.search("BackendCompilerFailed|InductorError|InternalTorchDynamoError", failure)
    return bool(frame.fail_type and (crashed or _GAVE_UP.search(failure)))
