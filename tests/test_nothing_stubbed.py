"""These runs use the real clock, probes, scheduler and heap. Every time has a margin of 5x."""

import pytest


@pytest.fixture
def project(project):
    project.real_time().set(PYTEST_PLUGINS="pytest_spyre_perf.plugin")
    return project


def test_a_stored_baseline_passes_the_same_code_and_fails_far_slower_code(project):
    project.write("""
        @perf_budget(tolerance={"wall": "400%", "cpu": None, "work": None})
        def test_it(spyre_profile):
            spyre_profile.measure(time.sleep, (0.03,), warmup=1, iterations=4)
    """)
    (process,) = project.record().only["candidate"]["processes"]
    assert {"python", "ops", "arithmetic", "wall"} <= process["blocks"].keys()
    same = project.gate()
    assert (same.code, same.only["verdict"] in ("ok", "inconclusive")) == (0, True)

    def make_far_faster(baseline):
        (process,) = baseline["processes"]
        process["blocks"]["wall"] = [ms / 100 for ms in process["blocks"]["wall"]]
        for figure in ("value", "p50", "p95", "mean"):
            process["metrics"]["wall"][figure] /= 100

    project.edit_baselines(make_far_faster)
    slower = project.gate()
    assert (slower.code, slower.only["metrics"]["wall"]["verdict"]) == (1, "regressed")


def test_limits_and_a_speed_up_are_judged_with_no_baseline(project):
    project.write("""
        x = torch.ones(32, 32)

        @perf_budget(tolerance=None, wall_ms=500)
        def test_within(spyre_profile):
            assert spyre_profile(torch.mm, x, x)[0, 0] == 32

        @perf_budget(tolerance=None, wall_ms=0.5)
        def test_over(spyre_profile):
            spyre_profile(time.sleep, 0.02)

        def test_faster(spyre_profile):
            spyre_profile.compare(lambda: x + x, lambda: time.sleep(0.02), min_speedup=2)
    """)
    run = project.gate("--spyre-max-time=0.2")
    failed = {test for test, result in run.results.items() if result["failed"]}
    assert (len(run.results), failed) == (3, {"test_over"})
    assert run.verdicts["test_over"] == "over-budget"
