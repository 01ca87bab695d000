"""Plans of thousands of steps, and plans that were generated for another machine."""

from msgspec.structs import replace

from pytest_spyre_perf.baselines.store import Store
from pytest_spyre_perf.gate.summary import for_storing
from pytest_spyre_perf.gate.work.comparison import WorkComparison
from pytest_spyre_perf.model import Baseline, Environment, Op, Plan, Process, Work
from pytest_spyre_perf.rules.thresholds import DEFAULTS

PART = Op("", "model/layers/attention.py:100", "x" * 160, inner=("convert_element_type",) * 8)
SHAPES = ", ".join(["bfloat16[16,32,4096,128]"] * 6)
KERNEL = Op("cpp_fused_" + "add_" * 20, PART.source, PART.code, SHAPES, SHAPES, 1, step="kernel")


def baseline(ops, plan):
    environment = Environment("cpu", {}, {"mode": "compile"}, {})
    work = Work({"ops": (len(ops), len(ops))}, tuple(ops), plan=plan)
    return Baseline(1, "t.py::t", None, "", environment, (Process({}),), work=work)


def test_the_largest_plan_fits_its_file(tmp_path):
    ops = [replace(KERNEL, body=f"{n:016}", traffic=n, parts=(PART,) * 30) for n in range(3000)]
    store = Store(tmp_path)
    stored = store.read(store.save(for_storing(baseline(ops, Plan("a", "b", "AVX2", 1)))))
    assert len(stored.work.ops) == 3000
    assert (len(stored.work.ops[-1].parts), len(stored.work.ops[0].parts)) == (30, 0)


def test_generated_text_counts_only_for_the_same_target():
    old = baseline([replace(KERNEL, text="old")], Plan("a", "old", "AVX2", 1))
    for target, changed in (("AVX2", True), ("AVX512", False)):
        new = baseline([replace(KERNEL, text="new")], Plan("a", "new", target, 1))
        compared = WorkComparison(old, new, DEFAULTS, True)
        assert (compared.plan_changed, bool(compared.changes)) == (changed, changed)
