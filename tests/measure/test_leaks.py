"""Leaks and the peak of memory, gated as a user does."""

import re
from pathlib import Path

import pytest

SUITE = """
    import collections, itertools

    LEAK, KEPT, TURNS = os.environ.get("LEAK"), [], itertools.count()
    X = torch.ones(64, 64)

    def tensor():
        y = X + 1
        if LEAK: KEPT.append(y[:4].clone())

    def every_tenth():
        y = X + 1
        if LEAK and next(TURNS) % 10 == 0: KEPT.append(y)

    def python_bytes():
        for number in range(300): getattr(X, f"python_caches_this_name_{number}", None)
        if LEAK: KEPT.append(bytes(1024))

    def small_objects():
        if LEAK: KEPT.append(tuple(float(i) for i in range(40)))

    def full_cache(cache=collections.deque(maxlen=100 if LEAK else 1)):
        cache.append(X + 1)

    def garbage():
        cycle = [X + 1]
        if LEAK: cycle.append(cycle)

    pytestmark = perf_budget(tolerance={"wall": None, "cpu": None, "memory": None})

    @pytest.mark.parametrize(
        "fn", [tensor, every_tenth, python_bytes, small_objects, full_cache, garbage]
    )
    def test_it(spyre_profile, fn):
        spyre_profile(lambda: (work(), fn())[1])

    @pytest.mark.parametrize("keeps", ["history", "in_place", "nothing"])
    def test_training(spyre_profile, keeps):
        model, total = torch.nn.Linear(64, 64), [0, torch.zeros(())]

        def step():
            work()
            loss = model(X).square().sum()
            loss.backward()
            total[0] = total[0] + (loss if LEAK and keeps == "history" else loss.item())
            if LEAK and keeps == "in_place": total[1] += model(X).sum()

        spyre_profile.measure(step, setup=model.zero_grad, grad=True)
"""


@pytest.fixture
def brief_horizon(project):
    """Growth has lasted long enough here after a hundred calls."""
    project.write(
        """
        from dataclasses import replace
        from pytest_spyre_perf.plugin.startup import STARTUP
        from pytest_spyre_perf.rules.thresholds import Thresholds

        def pytest_configure(config):
            brief = Thresholds(leak_lasts_calls=100, leak_lasts_s=float("inf"))
            startup = config.stash[STARTUP]
            startup.settings = replace(startup.settings, thresholds=brief)
        """,
        "conftest.py",
    )
    return project


def test_only_growth_that_lasts_is_red_and_has_its_line(brief_horizon):
    project = brief_horizon
    project.write(SUITE)
    recorded = project.record()
    assert not any("leak" in result["metrics"] for result in recorded.results.values())
    red = project.gate(LEAK=1)
    lines = {name: r["causes"][0]["code"] for name, r in red.results.items() if r["failed"]}
    assert lines.pop("test_training[history]").startswith("total[0] = total[0] + ")
    assert lines.pop("test_training[in_place]").endswith("total[1] += model(X).sum()")
    assert lines == {
        "test_it[tensor]": "if LEAK: KEPT.append(y[:4].clone())",
        "test_it[every_tenth]": "y = X + 1",
        "test_it[python_bytes]": "if LEAK: KEPT.append(bytes(1024))",
        "test_it[small_objects]": "if LEAK: KEPT.append(tuple(float(i) for i in range(40)))",
    }
    assert red.value("test_it[every_tenth]", "leak") == pytest.approx(1 / 640, rel=0.2)
    files = re.findall(r" file: +(\S+)", red.text)
    assert {Path(file).name for file in files} == {"leak.txt"}
    assert any("KEPT.append(bytes(1024))" in Path(file).read_text() for file in files)


def test_a_recorded_leak_passes_and_a_limit_needs_no_baseline(brief_horizon):
    project = brief_horizon
    project.write("""
        KEPT = []

        @perf_budget(leak_mb=float(os.environ.get("LIMIT", 1)))
        def test_it(spyre_profile):
            spyre_profile(lambda: KEPT.append(torch.ones(2048)))
    """)
    project.record("--spyre-work-only")
    assert project.gate("--spyre-work-only").only["verdict"] == "ok"
    assert project.gate("--spyre-work-only", LIMIT=0).only["verdict"] == "over-budget"


def test_a_higher_peak_names_the_line_whose_tensors_live_longer(project):
    project.write("""
        def step(x):
            work()
            largest = x.repeat(3, 1)
            kept = []
            for _ in range(2):
                x = x.exp()
                if os.environ.get("KEEP"): kept.append(x)
            return largest + x.exp().sum()

        @perf_budget(tolerance={"work": None})
        def test_it(spyre_profile):
            spyre_profile(step, torch.ones(512, 1024))
    """)
    project.record()
    red = project.gate(KEEP=1).only
    assert (red["metrics"]["memory"]["verdict"], red["causes"][0]["code"]) == (
        "regressed",
        "x = x.exp()",
    )
