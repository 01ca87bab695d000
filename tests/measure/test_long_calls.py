"""Costs that few calls pay, and what a workload does to the machine itself."""

import json

import pytest
from pytest import approx


def test_a_recurring_cost_fails_and_one_long_call_does_not(project):
    project.write("""
        from itertools import count
        SLOW = bool(os.environ.get("SLOW"))
        CASES = [(10, 100, 10), (10, 500, 50), (1, 300, 300), (50, 500, 10), (0.01, 20, 2000)]

        def every(period, ms, extra_ms):
            calls = count(1)
            return lambda: work(ms + extra_ms * (next(calls) % period == 0))

        @pytest.mark.parametrize(("ms", "extra_ms", "period"), CASES)
        def test_new(spyre_profile, ms, extra_ms, period):
            spyre_profile(every(period, ms, extra_ms * SLOW))

        def test_as_before(spyre_profile): spyre_profile(every(17, 10, 170))

        def test_once(spyre_profile):
            calls = count()
            spyre_profile(lambda: work(10 + 300 * (next(calls) == 30 and SLOW)))

        def test_compare(spyre_profile):
            found = spyre_profile.compare(every(10, 5, 50), every(10, 5, 0))
            assert found.speedup == pytest.approx(0.5, rel=0.03)
    """)
    project.record()
    run = project.gate(SLOW=1)
    assert list(run.verdicts.values()) == ["regressed"] * 5 + ["ok"] * 3
    changes = [result["metrics"]["wall"].get("change") for result in run.results.values()]
    assert changes[:7] == approx([1] * 5 + [0, 0], abs=0.15)
    assert "long calls recur, and add 10." in run.notes("test_new[10-100-10]")
    assert "5 failed, 3 passed" in run.text


def test_a_recurring_cost_fails_against_a_revision(project):
    source = """
        calls = iter(range(10**9))
        def test_it(spyre_profile): spyre_profile(lambda: work(10 + {} * (next(calls) % 8 == 0)))
    """
    project.write(source.format(0))
    project.commit()
    project.write(source.format(80))
    result = project.run("--spyre-against=HEAD", "--spyre-runs=1").only
    assert (result["verdict"], result["metrics"]["wall"]["change"]) == (
        "regressed",
        approx(1, 0.03),
    )


def test_tails_are_of_single_calls_and_recompiles_can_be_a_cost(project):
    project.write("""
        from itertools import count
        pytestmark = perf_budget(tolerance=None)

        @perf_budget(p95_ms=0.2)
        def test_tail(spyre_profile):
            calls = count()
            spyre_profile(lambda: work(0.001 + 0.4 * (next(calls) % 10 == 0)))

        @perf_budget(wall_ms=2)
        def test_recompiles(spyre_profile):
            calls = count()
            step = torch.compile(lambda x: x + 1, backend=lambda graph, _: (work(70), graph)[1])
            def call():
                if next(calls) % 5 == 0:
                    torch.compiler.reset()
                work(1), step(torch.ones(1))
            spyre_profile.measure(call, warmup=2, iterations=30)
    """)
    run = project.gate()
    assert set(run.verdicts.values()) == {"over-budget"}
    assert run.value("test_tail", "p95") == approx(0.4, rel=0.01)
    assert run.value("test_recompiles") == approx(15, rel=0.05)
    assert "keeps recompiling" in run.notes("test_recompiles")


def test_a_thread_left_running_is_not_taken_for_a_slow_machine(project):
    project.write("""
        import threading

        def test_it(spyre_profile):
            done = threading.Event()
            def spin():
                while not done.is_set(): pass
            if spins := bool(os.environ.get("SPIN")):
                threading.Thread(target=spin).start()
            def step():
                now["canary"] = 0.02 * (slow := 2 if spins else 1 + now["wall"] // 250_000_000 % 2)
                work(20 * slow)
            # A probe's real time is when the other thread runs.
            probes = sys.modules["pytest_spyre_perf.measure.timer"].Probes
            run = probes.run
            probes.run = lambda *a, **k: (spins and time.sleep(0.002), run(*a, **k))[1]
            try:
                spyre_profile(step)
            finally:
                done.set()
    """)
    project.record()
    run = project.gate(SPIN=1)
    assert run.value("test_it") == approx(40, rel=0.01)
    assert run.only["verdict"] == "regressed"
    assert "a thread keeps running" in run.notes("test_it")


@pytest.mark.parametrize(("slow_ms", "verdict"), [(120, "error"), (4, "recorded")])
def test_processes_that_disagree_are_refused_or_warned_of(project, slow_ms, verdict):
    project.write(f"""
        def test_it(spyre_profile):
            print(file=open("seen", "a"))
            spyre_profile(work, {slow_ms} if os.path.getsize("seen") % 2 else 2)
    """)
    run = project.run("--spyre-baseline-update", "--spyre-runs=2")
    assert run.only["verdict"] == verdict
    assert ("come from a set" if verdict == "error" else "shows only a slowdown of") in run.text
    assert len(project.baselines()) == (verdict == "recorded")


def test_a_loose_baseline_of_one_process_is_not_said_to_disagree_with_itself(one_test):
    assert "because it has only one process" in one_test.record("--spyre-tolerance=2%").text


def test_a_baseline_that_would_miss_twice_the_tolerance_gets_more_processes(project):
    project.write("""
        def test_wide(spyre_profile):
            print(file=open("seen", "a"))
            spyre_profile(work, 20 + 4 * (os.path.getsize("seen") % 3))

        def test_tight(spyre_profile):
            spyre_profile(work, 20)
    """)
    project.run("--spyre-baseline-update")
    kept = [len(json.loads(path.read_text())["processes"]) for path in project.baselines()]
    assert sorted(kept) == [3, 6]


def test_a_gain_is_confirmed_like_a_loss(project):
    project.write("""
        def test_it(spyre_profile):
            lucky = os.environ.get("LUCKY") and not os.path.exists("seen")
            open("seen", "a").close()
            spyre_profile(work, 1.5 if lucky else 2)
    """)
    project.record()
    (project.path / "seen").unlink()
    result = project.run(LUCKY=1).only
    assert (result["verdict"], result["processes"] >= 3) == ("ok", True)
