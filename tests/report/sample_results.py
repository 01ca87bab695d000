"""Invented results for the report tests."""

import random

from msgspec.structs import replace

from pytest_spyre_perf.model import (
    Bar,
    Cause,
    Charts,
    Entry,
    Metric,
    Peaks,
    Rate,
    Result,
    Results,
    Telemetry,
)

AWKWARD = (
    "a|b \\| `c` ``` <b>d</b> </details> </svg><script>e()</script> <!-- \n# f @team #12 "
    '[g](h.html) ![i](j.png) www.example.com *k* _l_ ~~m~~ $\\frac{n$ &amp; :tada: "o" 模型'
)
"""Markdown, GitHub or HTML would act on each part of this."""
PLAN_DIFF = """--- baseline, 1f
+++ now, 2e
@@ model.py:38   scores = q @ k.mT @@ ~ batchmatmul   output LX -> HBM
- 1 x batchmatmul   float16[8,256,256]   output LX   1.00 MB
+ 1 x batchmatmul   float16[8,256,256]   output HBM   2.00 MB
@@ the same line @@ + restickify   HBM -> HBM
+ 1 x restickify   float16[8,256,64]   0.500 MB
"""


def bare(test="tests/test_ops.py::test_add", verdict="ok", **fields):
    """A result with none of the optional parts."""
    failed = verdict in ("error", "over-budget", "regressed")
    return replace(Result(test, None, verdict, "as measured", {}, (), (), (), failed), **fields)


def timed(test="tests/test_ops.py::test_add", verdict="ok", change=0.01, **fields):
    """A result with wall time alone."""
    span = (change - 0.03, change + 0.03)
    wall = Metric(10 * (1 + change), "ms", verdict, 10, change, span, tolerance=0.1)
    return bare(test, verdict, **{"metrics": {"wall": wall}, **fields})


def full(test="tests/test_granite.py::test_prefill[512]", **fields):
    """A regression on Spyre with every part that a report can show."""
    noise = random.Random(0)
    metrics = {
        "wall": Metric(8.02, "ms", "ok", 7.74, 0.036, (0.01, 0.062), 0.1, detectable=0.13),
        "cpu": Metric(1.1, "ms", "ok", 1.12, -0.018, (-0.05, 0.02), 0.1),
        "device": Metric(
            5.71, "ms", "regressed", 5.45, 0.048, (0.039, 0.057), 0.02, None, 0.03, "traced"
        ),
        "first_call": Metric(2140.0, "ms", "ok"),
        "throughput": Metric(63840.0, "items/s", "ok", limit=50000.0),
    }
    charts = Charts(
        tuple(noise.gauss(8.02, 0.06) for _ in range(200)),
        tuple(sorted(noise.gauss(7.74, 0.06) for _ in range(21))),
        tuple(8 + 12 * 0.7**call for call in range(30)),
        (
            Bar("Torch-Compiled Region", "host", 0, 1.2),
            Bar("launch", "host", 0.2, 0.6, depth=1),
            Bar("wait for the device", "host", 1.2, 6.8),
            Bar("rms_norm", "device", 1.0, 1.4),
            Bar("bmm_mul_silu", "device", 3.5, 4.3),
        ),
    )
    parts = {
        "reason": "device time +4.8% (interval +3.9% to +5.7%; allowed +2%)",
        "metrics": metrics,
        "causes": (
            Cause(
                "bmm_mul_silu",
                "kernel",
                0.25,
                0.96,
                (1, 1),
                ("f16[512,64]", "f32[512,64]"),
                "model.py:38",
                "scores = q @ k.mT",
            ),
            Cause("aten::copy_", "op", 0.01, 0.04, (0, 2), source="model.py:41"),
            Cause("fused_add", "kernel", -0.02, None, (1, 0)),
            Cause("layers.3.mlp (GatedMLP)", "module", 0.24, 0.92, (1, 1)),
        ),
        "notes": ("new graph break at model.py:41",),
        "artifacts": ("spyre-artifacts/test_prefill/steady.pt.trace.json",),
        "diagnosis": ("device-bound: kernels take 71% of wall time",),
        "changed": ("torch 2.13.0 -> 2.14.1",),
        "processes": 3,
        "device": "spyre",
        "command": f"pytest '{test}' --spyre-baseline-update",
        "telemetry": tuple(
            Telemetry("0", second, {"power_w": 60.0 + second, "pt_active_percent": 30.0})
            for second in range(4)
        ),
        "charts": charts,
        "rates": (
            Rate("whole call", 5.71, 4e9, 60, 700, 11),
            Rate("aten::bmm", 4.3, 3.9e9, 20, 907, 4.9),
        ),
        "peaks": Peaks(3e5, 200),
        "kernels": (
            Entry("bmm_mul_silu", "kernel", 1, 4.3, 4.3, pt_util=31, predicted_ms=4.0),
            Entry("rms_norm", "kernel", 1, 1.4, 1.4),
        ),
    }
    return bare(test, "regressed", **(parts | fields))


def swept():
    """Three cases of one test, of which the largest is slower."""
    cases = ((8, "ok", 0.0), (64, "ok", 0.01), (512, "regressed", 0.3))
    return [timed(f"t.py::test_a[{n}]", *rest, params={"length": n}) for n, *rest in cases]


def awkward():
    """A run with `AWKWARD` in every place that holds a user's text."""
    result = full(
        f"test_a.py::test_b[{AWKWARD}]",
        name=AWKWARD[:9],
        reason=AWKWARD,
        metrics={AWKWARD: Metric(2.0, "ms", "regressed", 1.0, 1.0, (0.9, 1.1), 0.1)},
        causes=(Cause(AWKWARD, "op", 1.0, 1.0, (1, 1), ("", AWKWARD), AWKWARD),),
        notes=(AWKWARD,),
        artifacts=(AWKWARD,),
        diagnosis=(AWKWARD,),
        changed=(AWKWARD,),
        device=AWKWARD,
        telemetry=(Telemetry(AWKWARD, 0, {AWKWARD: 1.0}),),
        charts=Charts(timeline=(Bar(AWKWARD, "host", 0, 1),)),
    )
    return run(result, timed(notes=(AWKWARD,)), notes=(AWKWARD,), against=AWKWARD)


def run(*results, **fields):
    """The results of a run that exited as they imply."""
    fields.setdefault("exit_code", int(any(result.failed for result in results)))
    return Results(1, results, **fields)
