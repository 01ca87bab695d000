"""This module starts child processes, and makes folders, that cannot outlive this process."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..text.errors import InputError

# A watcher in the child's process group ends the group when our end of a pipe closes, which the
# kernel does even if we are killed. It interrupts the child first, so that its fixtures can put
# back what they moved. Ignoring signals lets the watcher outlast a polite stop.
# Ignoring TTIN and TTOU makes a prompt on the terminal fail, where it would stop the child.
_GUARDED = """
trap '' TTIN TTOU
(
  trap '' TERM INT
  read -r _ <"/dev/fd/$0"
  kill -INT $$
  for _ in $(seq 100); do kill -0 $$ && sleep 0.1; done
  kill -KILL 0
) >/dev/null 2>&1 &
exec "$@"
"""


class Child(subprocess.Popen[bytes]):
    """A child runs in a process group of its own, which ends when `lifeline` is closed."""

    lifeline = -1


def start(command: Sequence[str], *, pass_fds: Sequence[int] = (), **options: Any) -> Child:
    """Start `command`. It and all that it starts end with `stop`, or with this process."""
    theirs, ours = os.pipe()
    try:
        child = Child(
            ["/bin/sh", "-c", _GUARDED, str(theirs), *command],
            pass_fds=(*pass_fds, theirs),
            # In a session of its own, Linux would give it another share of the CPUs than we have.
            process_group=0,
            **options,
        )
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    child.lifeline = ours
    return child


def stop(child: Child, grace_s: float = 0, asking: int = signal.SIGTERM) -> None:
    """End the child's whole group, after asking politely for `grace_s` seconds."""
    if child.lifeline < 0:
        return
    try:
        if grace_s:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(child.pid, asking)
                child.wait(grace_s)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        os.close(child.lifeline)
        child.lifeline = -1


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder that is removed even if this process is killed."""
    try:
        folder = tempfile.mkdtemp(prefix="spyre-perf-")
    except OSError as error:
        raise InputError(f"no temporary folder can be made ({error}); set TMPDIR") from None
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; sleep 1; rm -rf -- "$0"', folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with janitor:
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            janitor.kill()
