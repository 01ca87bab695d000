"""A kernel whose plan is drawn at each cache miss, and kept in the cache with its provenance."""

import functools
import inspect
import json
import os
import secrets
from pathlib import Path

from spyre_standin import card

from ._inductor.timing_recorder import RECORDER

IDEAL_CYCLES = 1_000_000


def kernel(ops, ms):
    """A callable that launches it. `ms()` is asked at a miss. The caller's line is its source."""
    caller = inspect.stack()[1]
    source = {"file": caller.filename, "start_line": caller.lineno}
    bundle = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "inductor-spyre", f"{ops:_<8}_bundle")
    if not (bundle / "plan.json").exists():
        _compile(bundle, ms(), source)
    plan = json.loads((bundle / "plan.json").read_text())
    return functools.partial(
        card.launch, ops, **plan, debug_handles=["7"], sdsc_bundle_dir_prefix=bundle.name[:8]
    )


def _compile(bundle, ms, source):
    RECORDER.add("pass:Layout:solve", 30)
    RECORDER.add("pass:Layout:tile", 10)
    (bundle / "perf").mkdir(parents=True)
    fused = {"id": 7, "source": None, "fused_from": [{"id": 6, "source": source}]}
    for name, content in {
        "plan.json": {"ms": ms, "provenance_key": secrets.token_hex(8)},
        "sdsc_0.json": {"0_op": {"debug_handle_": fused}},
        "perf/ideal_cycles.json": [{"sdsc_name": "TOTAL", "ideal_cycles": IDEAL_CYCLES}],
    }.items():
        (bundle / name).write_text(json.dumps(content))
