"""Warm-up, sampling and the traced pass."""

import json

from pytest import approx


def test_warm_up_ends_when_timings_settle_and_a_drift_is_not_recorded(project):
    project.write("""
        from itertools import count

        def test_settles(spyre_profile):
            calls = count()
            def step():
                n = next(calls)
                work(200 if n == 0 else max(1, 3 - 2 * n / 30))
            spyre_profile(step)

        def test_keeps_slowing(spyre_profile):
            calls = count()
            spyre_profile(lambda: work(1 + next(calls) / 100))
    """)
    run = project.gate("--spyre-baseline-update")
    assert run.verdicts == {"test_settles": "recorded", "test_keeps_slowing": "error"}
    assert run.value("test_settles") == approx(1, rel=0.01)
    assert run.value("test_settles", "first_call") == approx(200, rel=0.01)
    assert "not steady" in run.results["test_keeps_slowing"]["reason"]
    assert len(project.baselines()) == 1


def test_sample_counts_suit_both_ends_and_follow_the_cost_controls(project):
    project.write("""
        def counted(spyre_profile, ms, **options):
            calls = []
            found = spyre_profile.measure(lambda: calls.append(work(ms)), **options)
            assert found.wall_ms == pytest.approx(ms, rel=0.01)
            return len(calls)

        def test_tiny(spyre_profile): assert counted(spyre_profile, 0.005) > 10_000
        def test_huge(spyre_profile):
            assert counted(spyre_profile, 10_000) == int(os.environ.get("CALLS", 14))
        def test_fixed(spyre_profile):  # Counting and pricing take six calls.
            assert counted(spyre_profile, 5000, warmup=2, iterations=1) == 1 + 2 + 6 + 1 + 1
    """)
    project.record()
    capped = project.record("--spyre-max-time=15", "-k", "huge", CALLS=11)
    assert "only 2 samples" in capped.notes("test_huge")


def test_process_state_is_left_as_it_was(project):
    project.write("""
        import gc

        def state():
            hooks = torch.nn.modules.module
            return (
                torch.get_num_threads(), torch.is_grad_enabled(), gc.isenabled(), sys.gettrace(),
                sys.getprofile(), torch.autograd._profiler_enabled(), os.sched_getaffinity(0),
                len(hooks._global_forward_hooks), len(hooks._global_forward_pre_hooks),
            )

        @pytest.fixture(autouse=True)
        def unchanged():
            sys.settrace(lambda *_: None)
            before = state()
            yield
            assert state() == before

        def test_meddles(spyre_profile):
            torch.set_num_threads(2), gc.disable(), torch.set_grad_enabled(False)
            spyre_profile(work)

        @pytest.mark.parametrize("when", ["first", "traced"])
        def test_raises(spyre_profile, when):
            def step():
                work()
                if when == "first" or torch.autograd._profiler_enabled():
                    raise KeyError(when)
            with pytest.raises(KeyError):
                spyre_profile(step)

        @pytest.mark.parametrize("grad", [False, True])
        def test_grad(spyre_profile, grad):
            seen = set()
            spyre_profile.measure(lambda: (work(), seen.add(torch.is_grad_enabled())), grad=grad)
            assert seen == {grad}
    """)
    run = project.gate()
    assert (run.code, "2 passed, 3 skipped" in run.text) == (0, True)


def test_mutation_is_noted_and_setup_is_in_no_metric(project):
    project.write("""
        def test_mutates(spyre_profile):
            # It slows as its input decays, as denormals make it.
            spyre_profile(lambda x: work(2 if x.mul_(0.7)[0] > 1e-20 else 9), torch.ones(4))

        def test_grows(spyre_profile):
            spyre_profile(lambda cache: (work(), cache.append(torch.ones(4))), [])

        def test_setup(spyre_profile):
            def setup():
                work(50)
                return (torch.ones(4).cumsum(0),)
            found = spyre_profile.measure(lambda x: (work(), x.mul_(0.5))[1], setup=setup)
            assert found.output.tolist() == [0.5, 1, 1.5, 2]
    """)
    run = project.record("--spyre-traces=all")
    assert "setup=" in run.notes("test_mutates")
    assert "setup=" in run.notes("test_grows")
    assert "setup=" not in run.notes("test_setup")
    assert [run.value("test_setup", m) for m in ("wall", "cpu")] == approx([2, 2], rel=0.01)
    table = (project.path / run.results["test_setup"]["artifacts"][1]).read_text()
    assert "aten::mul_" in table
    assert "cumsum" not in table


def test_the_profiler_is_off_for_every_wall_sample(project):
    project.write("""
        def test_it(spyre_profile):
            spyre_profile(lambda: work(900 if torch.autograd._profiler_enabled() else 2))
    """)
    assert project.record().value("test_it", "p95") == approx(2, rel=0.01)


def test_what_cannot_be_timed_is_refused(project):
    project.write("""
        from torch.profiler import profile

        def test_inside(spyre_profile):
            with profile():
                spyre_profile(work)

        def test_own(spyre_profile):
            def step():
                with profile():
                    work()
            spyre_profile(step)

        def test_async(spyre_profile):
            async def step(): work()
            spyre_profile(step)

        def test_generator(spyre_profile):
            def step(): yield work()
            spyre_profile(step)

        def test_called(spyre_profile): spyre_profile(torch.ones(1))
        def test_bare_args(spyre_profile): spyre_profile.measure(work, torch.ones(1))
    """)
    run = project.gate()
    assert "6 failed" in run.text
    reasons = [result["reason"] for result in run.results.values()]
    causes = ["already running", "profiler of its own", "is async", "returns a generator"]
    assert all(cause in reason for cause, reason in zip(causes, reasons, strict=True))
    assert "probably called already" in run.text
    assert "write args=(x,)" in run.text


def test_inputs_are_released_and_a_tiny_workload_leaves_a_small_trace(project):
    project.write("""
        import gc, resource, weakref
        inputs, peaks = [], []

        @pytest.mark.parametrize("number", range(60))
        def test_it(spyre_profile, number):
            x = torch.ones(1 << 20)
            inputs.append(weakref.ref(x))
            spyre_profile(lambda x: work(50), x)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

        def test_tiny(spyre_profile):
            spyre_profile(lambda x: (work(0.001), x + 1)[1], torch.ones(1))

        def test_released():
            gc.collect()
            assert not any(ref() is not None for ref in inputs)
            assert peaks[-1] - peaks[20] < 60
    """)
    run = project.record("--spyre-traces=all", "--spyre-max-time=0.3")
    assert (project.path / run.results["test_tiny"]["artifacts"][0]).stat().st_size < 100_000


def test_awkward_traces_and_folders_do_not_cost_the_verdict(project):
    project.write("""
        def test_it(spyre_profile):
            def step():
                with torch.profiler.record_function('say "hi"'):
                    work()
            spyre_profile(step)
    """)
    project.record()
    trace = project.gate(MS=9).only["artifacts"][0]
    events = json.loads((project.path / trace).read_text())["traceEvents"]
    assert any("hi" in event.get("name", "") for event in events)
    blocked = project.gate("--spyre-artifacts=pytest.ini/inside", MS=9)
    assert (blocked.only["verdict"], blocked.only["artifacts"]) == ("regressed", [])
    assert "artifacts could not be saved" in blocked.notes("test_it")


def test_cpu_time_counts_other_threads_and_not_sleep(project):
    project.real_time().write("""
        from concurrent.futures import ThreadPoolExecutor

        def burn():
            end = time.thread_time() + 0.02
            while time.thread_time() < end: pass

        def test_thread(spyre_profile):
            with ThreadPoolExecutor(1) as pool:
                spyre_profile(lambda: pool.submit(burn).result())

        def test_sleep(spyre_profile): spyre_profile(time.sleep, 0.02)
    """)
    run = project.gate("--spyre-max-time=0.3")
    assert run.value("test_thread", "cpu") > 4 > run.value("test_sleep", "cpu")


def test_a_slow_machine_excuses_only_a_workload_that_followed_it(project):
    project.write("""
        CROWDED = "CROWDED" in os.environ

        @pytest.mark.parametrize("follows", [True, False])
        def test_it(spyre_profile, follows):
            def step():
                crowded = CROWDED or now["wall"] // 250_000_000 % 2
                now["canary"] = 0.026 if crowded else 0.02
                work(2.6 if crowded and (follows or CROWDED) else 2)
            spyre_profile(step)
    """)
    project.record()
    assert project.gate(CROWDED=1).verdicts == {
        "test_it[True]": "ok",
        "test_it[False]": "regressed",
    }
