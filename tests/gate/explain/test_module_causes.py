"""Modules among the causes of a slowdown."""

from pytest import approx

from pytest_spyre_perf.gate.explain.causes import rank
from pytest_spyre_perf.model import Entry, Profile
from pytest_spyre_perf.traces.parts import part_time


def profile(op_ms, modules):
    entries = [Entry(name, "module", 1, ms, ms) for name, ms in modules.items()]
    return Profile(1, (Entry("aten::mm", "op", 1, op_ms, op_ms), *entries))


def test_modules_side_by_side_share_the_change():
    before, after = ({f"layers.{n} (Block)": ms for n in range(3)} for ms in (1, 5))
    _, *modules = rank(profile(3, before), profile(6, after))
    assert [module.share for module in modules] == approx([1 / 3] * 3)


def test_a_baseline_that_names_modules_by_path_alone_still_compares():
    _, module = rank(profile(2, {"a": 1, "b": 1}), profile(5, {"a (Mlp)": 1, "b (Mlp)": 4}))
    assert (module.name, module.change_ms, module.calls) == ("b (Mlp)", 3, (1, 1))


def test_a_parts_pattern_matches_the_path_and_counts_nested_modules_once():
    traced = profile(1, {"layers.0.mlp (Mlp)": 4, "layers.0.mlp.up (Linear)": 3})
    assert part_time(traced, "mlp") == part_time(traced, "layers.0.mlp*") == (4, False)
