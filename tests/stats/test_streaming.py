"""Memory-bound work on a machine whose memory is sometimes slow, simulated."""

import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx

from pytest_spyre_perf.model import Level, Process
from pytest_spyre_perf.stats import matching
from pytest_spyre_perf.stats.series import exactly
from pytest_spyre_perf.stats.verdict import decide

CALM, RESTLESS = [1] * 5, [0.7, 0.85, 1, 1.2, 1.5]


def process(rng, memory, *, streams=1.0, probe=None, code=1.0, neighbours=0.0):
    """A call of 1 ms, of which `streams` follows `memory`. The probe takes as long as that part."""
    times = code * (1 - streams + streams * memory) * np.exp(rng.normal(0, 0.01, 8))
    probes = (probe or streams) * memory * np.exp(rng.normal(0, 0.01, 8))
    value = float(np.median(times))
    blocks = {"wall": tuple(times), "canary": (0.02,) * 8, "stream": tuple(probes)}
    level = Level(0.02, {"wall": value, "cpu": value})
    return Process({"wall": exactly(value)}, (level,), False, blocks, neighbours, stream_mb=24)


def sides(machines, memory, now=(), **both):
    rng = np.random.default_rng(0)
    before = [process(rng, each, **both) for each in machines]
    return before, [process(rng, memory, **both | dict(now)) for _ in range(3)]


@pytest.mark.parametrize("machines", [CALM, RESTLESS], ids=["calm", "restless"])
@pytest.mark.parametrize("memory", [0.6, 1.8])
@pytest.mark.parametrize("streams", [0.4, 1])
@pytest.mark.parametrize(("code", "verdict"), [(1, "ok"), (1.2, "regressed")])
def test_memory_neither_fakes_nor_hides_a_slowdown(machines, memory, streams, code, verdict):
    found = matching.stored(*sides(machines, memory, {"code": code}, streams=streams), "wall")
    assert 1 + found.change == approx(code, rel=0.02)
    assert decide(found, 0.1) == verdict


@pytest.mark.parametrize(
    ("machines", "probe"), [(RESTLESS, 1), (CALM, 5)], ids=["out of step", "faster than a pass"]
)
def test_a_probe_excuses_nothing_in_a_workload_that_does_not_stream(machines, probe):
    found = matching.stored(*sides(machines, 1.5, {"code": 1.3}, streams=0, probe=probe), "wall")
    assert found.change == approx(0.3, abs=0.02)


def test_probes_that_may_differ_are_not_compared():
    before, after = sides(CALM, 1.5)
    upgraded = matching.stored(before, after, "wall", same_canary=False)
    resized = matching.stored(before, [replace(p, stream_mb=48) for p in after], "wall")
    assert [upgraded.change, resized.change] == approx([0.5, 0.5], abs=0.03)


def test_a_probe_replaces_the_doubt_about_neighbours_on_the_memory_bus():
    before, after = sides(CALM, 1, {"code": 1.4, "neighbours": 0.9})
    assert decide(matching.stored(before, after, "wall", memory_share=1), 0.1) == "regressed"
    blind = [replace(p, stream_mb=0) for p in after]
    assert decide(matching.stored(before, blind, "wall", memory_share=1), 0.1) == "inconclusive"


@pytest.mark.parametrize(("code", "verdict"), [(1, "ok"), (0.5, "improved")])
def test_a_neighbour_that_slows_only_the_probe_is_no_improvement(code, verdict):
    now = {"probe": 1.6, "neighbours": 0.9, "code": code}
    assert decide(matching.stored(*sides(CALM, 1, now), "wall"), 0.1) == verdict


def test_a_probe_that_seems_fast_while_queueing_proves_nothing():
    before, after = sides(CALM, 1, {"probe": 0.4})
    queued = [replace(p, levels=(replace(p.levels[0], waiting=0.1),)) for p in after]
    assert decide(matching.stored(before, after, "wall"), 0.1) == "regressed"
    assert decide(matching.stored(before, queued, "wall"), 0.1) == "inconclusive"


def test_a_few_slow_readings_hide_nothing():
    before, after = sides(CALM, 1, {"code": 1.3})
    noisy = [replace(p, blocks=p.blocks | {"stream": (1.4,) * 3 + (1.0,) * 5}) for p in after]
    assert matching.stored(before, noisy, "wall").change == approx(0.3, abs=0.02)
