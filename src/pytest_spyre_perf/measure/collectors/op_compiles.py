"""This module tells the compiles behind Spyre's eager ops from those of the user's code.

Dynamo's records cannot tell: an op and a compiled `nn.Linear` are the same frame to it.
"""

import sys
import traceback
from collections.abc import Callable

from ...torch_private import dynamo


class OpCompiles:
    """This state belongs to the whole process, as Dynamo's own does."""

    def __init__(self) -> None:
        self.after_each: Callable[[], None] = lambda: None
        """`after_each` is called when any compile has finished."""
        self.ids: set[str] = set()
        """`ids` identifies the compiles of eager ops since Dynamo's last reset."""
        self._listening = self._by_user = False

    def listen(self) -> None:
        """Start listening, once Dynamo is imported or is sure to be."""
        if not self._listening and (dynamo.dynamo_loaded() or "torch_spyre" in sys.modules):
            self._listening, self._by_user = True, bool(dynamo.compiled_code())
            dynamo.watch_compiles(self._finished)

    def user_code_is_compiled(self) -> bool:
        """Say whether Dynamo holds anything besides the ops."""
        return bool(dynamo.compiled_code()) and (self._by_user or not self.ids)

    def reset_if_needed(self) -> None:
        """A reset makes every op compile again, but they all count against one frame's limit."""
        crowded = self.ids and 2 * len(self.ids) >= dynamo.most_compiles_of_a_frame()
        if crowded or self.user_code_is_compiled():
            self.reset()

    def reset(self) -> None:
        """Make Dynamo forget all that it has compiled."""
        dynamo.reset_dynamo()
        self.ids, self._by_user = set(), False

    def _finished(self, compile_id: str) -> None:
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if any(str(name).partition(".")[0] == "torch_spyre" for name in callers):
            self.ids.add(compile_id)
        else:
            self.ids.discard(compile_id)  # After a reset of the user's own, the ids start again.
            self._by_user = True
        self.after_each()


OP_COMPILES = OpCompiles()
