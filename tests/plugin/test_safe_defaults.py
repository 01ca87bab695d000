"""A test passes only when it was compared, and nothing suggests that it got worse."""

import json
import shutil
from pathlib import Path

import pytest


def test_a_changed_workload_fails_outside_ci_too(project):
    project.write("""
        def test_it(spyre_profile):
            spyre_profile(lambda x: work(), torch.ones(int(os.environ.get("SIZE", 2))))
    """)
    project.record()
    run = project.gate(SIZE=3)
    assert (run.code, run.only["verdict"]) == (1, "not-compared")


def test_a_baseline_of_other_hardware_still_gates_counts_and_memory(project):
    project.write("""
        def size(name): return 2**20 * int(os.environ.get(name, 1))
        def test_same(spyre_profile): spyre_profile(lambda: (work(), torch.ones(2**20)))
        def test_counts(spyre_profile): spyre_profile(lambda: (work(), torch.ones(size("N"))))
    """)
    project.record("--spyre-machine=theirs")
    run = project.gate("--spyre-machine=ours", N=2, MS=9)
    assert run.verdicts == {"test_same": "not-compared", "test_counts": "regressed"}
    verdicts = {n: m["verdict"] for n, m in run.results["test_counts"]["metrics"].items()}
    assert [verdicts[n] for n in ("wall", "traffic", "memory")] == [
        "not-compared",
        "regressed",
        "regressed",
    ]
    assert "1 failed, 1 skipped" in run.text


def test_a_baseline_of_release_0_1_asks_to_be_recorded_again_and_fails(one_test):
    one_test.record()
    old = json.loads((Path(__file__).parents[1] / "formats/baseline-1.json").read_text())
    one_test.edit_baselines(lambda baseline: baseline.update(processes=old["processes"]))
    run = one_test.gate()
    assert (run.code, run.only["verdict"]) == (1, "not-compared")
    assert "record again" in run.only["reason"]


def test_a_first_call_regresses_when_it_has_doubled_and_is_a_second_longer(project):
    project.write("""
        @pytest.mark.parametrize("before", [2, 20, 1500])
        def test_it(spyre_profile, before):
            first = [before + float(os.environ.get("MORE", 0)) * (before > 2 or 0.1)]
            spyre_profile(lambda: work(first.pop() if first else 2))
    """)
    project.record()
    run = project.gate(MORE=1200)
    assert list(run.verdicts.values()) == ["ok", "regressed", "ok"]
    assert run.results["test_it[20]"]["reason"].startswith("first call +6000%")
    alone = project.gate("-k", "20", MORE=1200)
    assert (alone.code, "fewer tests ran before it" in alone.only["reason"]) == (0, True)


def test_time_that_keeps_growing_is_a_suspect(project):
    project.write("""
        import itertools
        @perf_budget(tolerance="900%")
        def test_it(spyre_profile):
            calls, rate = itertools.count(), float(os.environ.get("RATE", 0))
            spyre_profile(lambda: work(2 + rate * next(calls)))
    """)
    project.record()
    run = project.gate(RATE=0.001)
    assert (run.code, run.only["verdict"]) == (1, "suspect")
    assert project.gate("--spyre-fail-on=regressed", RATE=0.001).code == 0


def test_an_iterator_that_the_calls_use_up_is_an_error(project):
    project.write("""
        import itertools
        from torch.utils.data import DataLoader
        pytestmark = perf_budget(tolerance=None, wall_ms=10)
        def evaluate(batches):
            work(0.01)
            for _ in batches:
                work(500)
        MAKERS = {
            "generator": lambda: (n for n in range(2)),
            "iter": lambda: iter([1, 2]),
            "map": lambda: map(str, range(2)),
            "chain": lambda: itertools.chain([1], [2]),
            "loader": lambda: iter(DataLoader([1, 2])),
        }
        @pytest.mark.parametrize("kind", MAKERS)
        def test_drained(spyre_profile, kind): spyre_profile(evaluate, MAKERS[kind]())
        def test_drained_in_a_closure(spyre_profile):
            batches = iter([1, 2])
            spyre_profile(lambda: evaluate(batches))
        def test_drained_later(spyre_profile):
            spyre_profile(lambda batches: work(next(batches)), iter([2] * 30))
        def test_endless(spyre_profile):
            spyre_profile(lambda batches: work(next(batches)), itertools.cycle([2]))
        def test_fresh(spyre_profile):
            spyre_profile.measure(lambda b: [work(ms) for ms in b], setup=lambda: (iter([2]),))
    """)
    for name, result in project.gate().results.items():
        drained = name.startswith("test_drained")
        assert result["verdict"] == ("error" if drained else "ok"), name
        assert ("setup=" in result["reason"]) == drained


def test_a_result_says_how_many_calls_it_saw(one_test):
    one_test.record()
    result = one_test.gate().only
    assert 200 < result["calls"] < 400
    assert f"over {result['calls']} calls" in result["reason"]


def test_an_update_and_the_comment_say_how_a_baseline_changed(one_test):
    one_test.record()
    one_test.commit()
    one_test.git("branch", "-M", "main")
    one_test.git("checkout", "-qb", "topic")
    change = "loosened: wall 2.00 ms -> 20.0 ms (+900.0%)"
    assert change in one_test.record(MS=20).text
    assert change in one_test.command("baselines", "diff").text
    one_test.commit()
    one_test.gate("--spyre-markdown=comment.md", MS=20)
    assert change in (one_test.path / "comment.md").read_text()


@pytest.mark.parametrize("how", ["skipped", "gone"])
def test_the_last_performance_test_does_not_vanish_in_silence(one_test, how):
    one_test.record()
    skipped = "@pytest.mark.skip\ndef test_it(spyre_profile): pass"
    one_test.write(skipped if how == "skipped" else "def test_plain(): pass")
    run = one_test.gate("--spyre-markdown=comment.md")
    assert f"{how}: test_it.py::test_it" in run.text
    assert "test_it.py::test_it" in (one_test.path / "comment.md").read_text()


def test_a_recording_on_a_crowded_machine_ends_after_one_measurement(project):
    project.write("""
        from pytest_spyre_perf.measure.host.scheduler import Scheduler
        @pytest.mark.parametrize("case", range(3))
        def test_it(spyre_profile, case, monkeypatch):
            monkeypatch.setattr(Scheduler, "queued_ns", lambda _: int(0.7 * now["wall"]))
            print(file=open("seen", "a"))
            spyre_profile(work, 2, False)
    """)
    crowd = "from pytest_spyre_perf.measure.host.load import Load\nLoad.shares = lambda _: (1, 0)"
    project.write(crowd, "crowd.py")
    run = project.run("--spyre-baseline-update", "-p", "crowd")
    assert (run.code, set(run.verdicts.values()), project.baselines()) == (1, {"error"}, {})
    assert "the machine is too busy" in run.text
    assert len((project.path / "seen").read_text()) <= 3 + 3


def test_prune_deletes_only_where_absence_is_proof(project):
    project.write("""
        @pytest.mark.parametrize("size", os.environ.get("SIZES", "").split())
        def test_sized(spyre_profile, size): spyre_profile(work)
        if os.environ.get("SIZES"):
            def test_optional(spyre_profile): spyre_profile(work)
    """)
    for name in ("sparse", "deleted"):
        project.write(
            f"def test_{name}(spyre_profile): spyre_profile(work)", f"{name}/test_{name}.py"
        )
    project.record("--spyre-work-only", SIZES="big")
    project.commit()
    project.git("sparse-checkout", "set", "baselines", "deleted")
    shutil.rmtree(project.path / "deleted")
    said = project.command("baselines", "prune").text
    assert (said.count("kept "), said.count("removed "), len(project.baselines())) == (3, 1, 3)
    assert "spyre-perf baselines prune 'test_it.py::test_sized[big]'" in said
    project.command("baselines", "prune", "test_it.py::test_sized[big]")
    assert len(project.baselines()) == 2


@pytest.mark.parametrize("how", ["math", "eager", "aot_eager"])
def test_work_alone_fails_a_lost_kernel_and_a_lost_compiler(project, how):
    project.real_time()
    project.write("""
        from torch.nn.attention import SDPBackend, sdpa_kernel
        HOW = os.environ.get("HOW")

        def chain(x):
            for _ in range(40):
                x = x * 1.01 + 1
            return x

        def test_attention(spyre_profile):
            q = torch.randn(1, 2, 2048, 8)
            with sdpa_kernel(SDPBackend.MATH if HOW else SDPBackend.FLASH_ATTENTION):
                attend = torch.nn.functional.scaled_dot_product_attention
                spyre_profile(attend, q, q, q, is_causal=True)

        def test_chain(spyre_profile):
            step = chain if HOW == "eager" else torch.compile(chain, backend=HOW or "inductor")
            spyre_profile(step, torch.ones(1 << 20))
    """)
    selection = ("--spyre-work-only", "-k", "attention" if how == "math" else "chain")
    project.record(*selection)
    run = project.gate(*selection, HOW=how)
    assert (run.code, run.only["metrics"]["work"]["change"] > 0.1) == (1, True)
