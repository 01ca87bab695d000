"""A busy neighbour."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_PROGRAM = """
import numpy as np
a, big = np.random.rand(256, 256), np.random.rand(4_000_000)
while True:
    a @ a, big + 1
"""


@contextmanager
def neighbour(*, busy: bool) -> Iterator[None]:
    """A process that keeps one CPU and the memory bus busy."""
    command = [sys.executable, "-c", _PROGRAM if busy else ""]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        try:
            yield
        finally:
            process.kill()
