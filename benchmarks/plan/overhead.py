"""The time that collecting a plan adds to a compile, timed piece by piece so that noise cancels.

python -m benchmarks.plan.overhead
"""

import tempfile
import time
from pathlib import Path
from unittest import mock

from pytest_spyre_perf import standalone
from pytest_spyre_perf.measure.collectors.work.counter import WorkCounter
from pytest_spyre_perf.torch_private import compiler_hooks

from .changes import MODELS, build


def main() -> None:
    spent: list[float] = []

    def timed(function):
        def call(*args):
            start, result = time.perf_counter(), function(*args)
            spent.append(time.perf_counter() - start)
            return result

        return call

    reading_nodes = mock.patch.object(
        compiler_hooks, "scheduled_node", timed(compiler_hooks.scheduled_node)
    )
    watching_calls = mock.patch.object(WorkCounter, "count", timed(WorkCounter.count))
    unpriced = mock.patch.object(WorkCounter, "priced", lambda _, work, *args, **kwargs: work)
    with tempfile.TemporaryDirectory() as scratch, reading_nodes, watching_calls, unpriced:
        # The first round fills the cache of binaries, whose building would flatter the share.
        for model in MODELS * 2:
            spent.clear()
            found = standalone("cpu").measure(
                build(f"{model}-same", Path(scratch))[0], iterations=1
            )
            compile_s = found.first_call_ms / 1e3
            print(
                f"{model}: {sum(spent):.3f} s of {compile_s:.2f} s", f"{sum(spent) / compile_s:.1%}"
            )


if __name__ == "__main__":
    main()
