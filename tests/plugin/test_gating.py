"""Recording, and gating against what was recorded."""

import json
import shlex
import socket
from xml.etree import ElementTree

import pytest
from pytest import approx


def test_the_main_job_records_three_processes_then_passes_then_fails(project):
    project.write("""
        def test_it(spyre_profile):
            def step(x):
                work()
                return x + 1
            assert spyre_profile(step, torch.ones(2)).tolist() == [2, 2]

        def test_ordinary():
            print("ran", file=open("ordinary.log", "a"))
    """)
    update = project.run("--spyre-baseline-update", "--junitxml=junit.xml")
    assert (update.code, update.verdicts) == (0, {"test_it": "recorded"})
    assert "process 2 of 3 is done" in update.text
    assert (project.path / "ordinary.log").read_text() == "ran\n"
    stored = project.baselines()
    (data,) = stored.values()
    assert len(json.loads(data)["processes"]) == 3
    assert len(data) < 8000
    assert str(project.path).encode() not in data
    assert f'"{socket.gethostname()}"'.encode() not in data

    green = project.run()
    assert (green.code, green.only["verdict"], green.only["processes"]) == (0, "ok", 1)
    assert 0.1 < green.only["metrics"]["wall"]["detectable"] < 0.2
    assert "device" not in green.only["metrics"]
    assert not (project.path / "spyre-artifacts").exists()

    red = project.run("--junitxml=junit.xml", MS=2.5)
    assert (red.code, red.only["verdict"]) == (1, "regressed")
    assert red.only["processes"] >= 2
    assert "test_it regressed: wall time +25.0% (interval +" in red.text
    assert "accept:   pytest test_it.py::test_it --spyre-baseline-update" in red.text
    trace, table, _ = red.only["artifacts"]
    assert trace.endswith("steady.pt.trace.json")
    assert trace in red.text
    events = json.loads((project.path / trace).read_text())["traceEvents"]
    assert any(event.get("name") == "aten::add" for event in events)
    assert "aten::add" in (project.path / table).read_text()
    junit = ElementTree.parse(project.path / "junit.xml")
    assert trace in [each.get("value") for each in junit.iter("property")]
    assert project.baselines() == stored


def test_no_baseline_is_red_in_ci_and_limits_still_hold(project):
    project.write("""
        def test_free(spyre_profile): spyre_profile(work)

        @perf_budget(wall_ms=1)
        def test_limited(spyre_profile): spyre_profile(work)

        @perf_budget(tolerance=None, wall_ms=3, device_ms=1)
        def test_limits_only(spyre_profile): spyre_profile(work)
    """)
    local = project.gate()
    assert list(local.verdicts.values()) == ["not-compared", "over-budget", "ok"]
    assert "1 failed, 1 passed, 1 skipped" in local.text
    assert "--spyre-baseline-update" in local.results["test_free"]["reason"]
    assert "not applicable" in local.notes("test_limits_only")
    in_ci = project.gate(CI="true")
    assert "2 failed, 1 passed" in in_ci.text
    assert "spyre-perf baselines accept" in in_ci.text
    assert project.gate("--spyre-fail-on=none", CI="true").code == 0
    update = project.gate("--spyre-baseline-update")
    assert list(update.verdicts.values()) == ["recorded", "over-budget", "ok"]
    assert [path.name for path in project.baselines()] == ["test_free.json"]


def test_a_renamed_test_is_never_silently_green(project):
    source = "def test_{}(spyre_profile): spyre_profile(work)\n"
    project.write(source.format("old") + source.format("other"))
    project.record()
    assert "orphan" not in project.gate("-k", "other").text
    assert "orphan" not in project.gate("test_it.py::test_other").text
    project.write(source.format("new") + source.format("other"))
    run = project.gate(MS=20)
    assert run.verdicts["test_new"] == "not-compared"
    assert "gone: test_it.py::test_old" in run.text
    assert "test_old" in run.report["notes"][0]


@pytest.mark.parametrize("anchor", ["ini", "git", "none"])
def test_the_baseline_is_found_from_anywhere(project, anchor):
    project.write(
        """
        def test_it(spyre_profile, tmp_path):
            os.chdir(tmp_path)
            spyre_profile(work)
        """,
        "deep/er/test_it.py",
    )
    if anchor != "ini":
        (project.path / "pytest.ini").unlink()
    if anchor == "git":
        project.commit()
    project.record()
    assert len(project.baselines()) == 1
    assert project.gate(cwd=project.path / "deep/er", MS=9).only["verdict"] == "regressed"
    assert project.gate("--rootdir=deep", MS=9).only["verdict"] == "regressed"


def test_awkward_ids_get_their_own_files_or_a_reason(project):
    project.write("""
        IDS = ["org/model", "org_model", "A", "a", "../x", "é", "x" * 300, "<b>'; rm -rf $HOME"]

        @pytest.mark.parametrize("number", range(len(IDS)), ids=IDS)
        def test_it(spyre_profile, number):
            spyre_profile(work, (number + 1) * float(os.environ.get("MS", 2)))

        @pytest.mark.parametrize("thing", [object(), object()], ids=str)
        def test_address(spyre_profile, thing): spyre_profile(work)
    """)
    update = project.gate("--spyre-baseline-update")
    assert list(update.verdicts.values()) == ["recorded"] * 8 + ["error"] * 2
    assert "the test id is unstable" in update.text
    assert len({str(path).lower() for path in project.baselines()}) == 8
    assert set(project.gate("-k", "not address").verdicts.values()) == {"ok"}
    red = project.gate("-k", "HOME", MS=9)
    assert shlex.split(red.only["command"])[1] == red.only["test"]


def test_other_inputs_are_a_changed_workload(project):
    source = """
        def test_it(spyre_profile):  # {}
            spyre_profile(lambda x: work(x.numel()), torch.ones({}))
    """
    project.write(source.format("one", "8"))
    project.record()
    project.write(source.format("another comment", "8"))
    assert project.gate().only["verdict"] == "ok"
    for inputs in ("2", "8, dtype=torch.float64"):
        project.write(source.format("one", inputs))
        result = project.gate().only
        assert result["verdict"] == "not-compared"
        assert "workload changed" in result["reason"]


def test_the_baseline_never_follows_the_code(one_test):
    one_test.record()
    stored = one_test.baselines()
    assert one_test.gate(MS=2 * 1.04).code == 0
    assert [one_test.gate(MS=2 * 1.04**5).code for _ in range(2)] == [1, 1]
    gain = one_test.gate(MS=2 / 3)
    assert (gain.code, gain.only["verdict"]) == (0, "improved")
    assert "--spyre-baseline-update" in gain.text
    assert one_test.baselines() == stored


def test_an_update_records_only_tests_that_passed(project):
    project.write("""
        BREAK = os.environ.get("BREAK")

        @pytest.fixture
        def fragile():
            yield
            assert not BREAK

        def test_fails(spyre_profile):
            spyre_profile(work)
            assert not BREAK

        def test_errors(spyre_profile, fragile): spyre_profile(work)
        def test_deselected(spyre_profile): spyre_profile(work)
        def test_passes(spyre_profile): spyre_profile(work)

        def test_interrupted(spyre_profile):
            spyre_profile(work)
            if BREAK:
                raise KeyboardInterrupt
    """)
    project.record()
    before = project.baselines()
    args = ("--spyre-baseline-update", "--spyre-runs=2", "-k", "not deselected")
    run = project.run(*args, BREAK=1, MS=5)
    assert run.code == pytest.ExitCode.INTERRUPTED
    assert run.verdicts == {
        "test_fails": "error",
        "test_errors": "error",
        "test_passes": "recorded",
    }
    changed = [path.stem for path, data in project.baselines().items() if data != before[path]]
    assert changed == ["test_passes"]
    assert len(project.baselines()) == 5


def test_what_must_match_and_what_is_only_shown(one_test):
    one_test.record()
    threads = one_test.gate(OMP_NUM_THREADS=2).only
    assert threads["verdict"] == "not-compared"
    assert "threads is 2, was 1" in threads["reason"]
    extended = one_test.gate("--spyre-match-env=TILING", TILING="wide").only
    assert "TILING is wide, was unset" in extended["reason"]
    one_test.edit_baselines(lambda b: b["environment"]["shown"].update(torch="2.0.0"))
    upgraded = one_test.gate(MS=9)
    assert upgraded.only["verdict"] == "regressed"
    assert "changed:  torch 2.0.0 -> " in upgraded.text
    one_test.edit_baselines(lambda b: b["environment"]["hardware"].update(cpu="Other"))
    assert "CPU model is" in one_test.gate().only["reason"]


def test_a_named_machine_may_change_its_hardware(one_test):
    one_test.record("--spyre-machine=pool")
    one_test.edit_baselines(lambda b: b["environment"]["hardware"].update(cpu="Other"))
    result = one_test.gate("--spyre-machine=pool", MS=9).only
    assert result["verdict"] == "regressed"
    assert result["changed"][0].startswith("cpu Other -> ")
    assert result["command"].endswith("--spyre-machine=pool")


def test_a_regression_is_one_ordinary_failure(project):
    project.write("""
        @perf_budget(tolerance="10%")
        def test_strict(spyre_profile): spyre_profile(work)

        @pytest.mark.perf_budget(tolerance=0.5)
        def test_lenient(spyre_profile): spyre_profile(work)

        @pytest.mark.xfail(bool(os.environ.get("MS")), reason="known", strict=True)
        def test_known(spyre_profile): spyre_profile(work)
    """)
    project.record()
    run = project.run("--junitxml=junit.xml", MS=2.6)
    assert "1 failed, 1 passed, 1 xfailed" in run.text
    assert [name for name, result in run.results.items() if result["failed"]] == ["test_strict"]
    suite = ElementTree.parse(project.path / "junit.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("errors")) == ("1", "0")
    assert "wall time +30.0%" in suite.find("testcase/failure").get("message")
    again = project.gate("--lf", MS=2.6)
    assert again.verdicts == {"test_strict": "regressed"}
    assert "orphan" not in again.text


def test_a_damaged_baseline_is_an_error_that_an_update_repairs(project):
    project.write("""
        @pytest.mark.parametrize("damage", ["conflict", "cut", "newer"])
        def test_it(spyre_profile, damage): spyre_profile(work)
    """)
    project.record()
    (conflict, text), (cut, _), (newer, _) = sorted(project.baselines().items())
    conflict.write_bytes(b"<<<<<<< HEAD\n" + text + b"=======\n>>>>>>> main\n")
    cut.write_bytes(text[:200])
    newer.write_text('{"format": 99}')
    run = project.gate()
    assert set(run.verdicts.values()) == {"error"}
    causes = ("conflict markers", "cut short", "format 99")
    for result, path, cause in zip(
        run.results.values(), (conflict, cut, newer), causes, strict=True
    ):
        assert cause in result["reason"]
        assert path.name in result["reason"]
    update = project.gate("--spyre-baseline-update")
    assert list(update.verdicts.values()) == ["recorded", "recorded", "error"]
    assert newer.read_text() == '{"format": 99}'


def test_sixty_percent_on_a_noisy_machine_is_never_ok(project):
    project.write("""
        import random

        def test_it(spyre_profile):
            rng = random.Random(1)
            def noisy():
                now["canary"] = 0.02 * (slow := rng.choice([1, 1.7, 1.7]))
                work(float(os.environ.get("MS", 2)) * slow * rng.lognormvariate(0, 0.3))
            spyre_profile(noisy)
    """)
    project.record()
    assert project.run().only["verdict"] == "ok"
    result = project.run(MS=3.2).only
    assert result["verdict"] == "regressed"
    assert result["processes"] > 1


def test_a_slow_process_is_outvoted_by_fresh_ones(project):
    project.write("""
        def test_it(spyre_profile, request):
            unlucky = os.environ.get("UNLUCKY") and not os.path.exists("seen")
            open("seen", "a").close()
            spyre_profile(work, 2.6 if unlucky else 2)
    """)
    project.record()
    (project.path / "seen").unlink()
    result = project.run(UNLUCKY=1).only
    assert result["verdict"] == "ok"
    assert result["processes"] >= 3


def test_a_disturbed_machine_makes_some_slowdown_a_suspect_but_not_any(project):
    project.write("""
        def test_it(spyre_profile):
            now["canary"] = float(os.environ.get("CANARY", 0.02))
            spyre_profile(work)
    """)
    project.record()
    doubtful = project.gate(CANARY=0.04, MS=3.4)
    assert (doubtful.code, doubtful.only["verdict"]) == (1, "suspect")
    assert "the machine was busy" in doubtful.only["reason"]
    assert project.gate(CANARY=0.04, MS=12).only["verdict"] == "regressed"


def test_accepted_regressions_are_reported_without_failing(project):
    project.write("""
        @pytest.mark.parametrize("size", [1, 2])
        def test_it(spyre_profile, size): spyre_profile(work)
    """)
    project.record()
    run = project.gate("--spyre-accept=*test_it[1]", MS=9)
    assert set(run.verdicts.values()) == {"regressed"}
    assert [result["failed"] for result in run.results.values()] == [False, True]
    assert "regressed (accepted)" in run.text


def test_named_measurements_have_their_own_baselines(project):
    project.write("""
        @perf_budget(name="decode", tolerance="900%")
        def test_two(spyre_profile):
            spyre_profile.measure(work, name="prefill")
            spyre_profile.measure(work, name="decode")

        def test_twice(spyre_profile):
            spyre_profile(work)
            spyre_profile(work)
    """)
    project.record("-k", "two")
    assert len(project.baselines()) == 2
    run = project.gate(MS=6)
    assert (run.verdicts["test_two:prefill"], run.verdicts["test_two:decode"]) == (
        "regressed",
        "ok",
    )
    assert "already has an unnamed measurement" in run.text
    assert "2 failed" in run.text


def test_a_batched_call_has_one_value_everywhere(one_test):
    run = one_test.record("--junitxml=junit.xml", MS=0.1)
    assert run.value("test_it") == approx(0.1, rel=1e-3)
    assert "100 us" in run.text
    properties = ElementTree.parse(one_test.path / "junit.xml").iter("property")
    values = {each.get("name"): each.get("value") for each in properties}
    assert float(values["spyre_wall_ms"]) == approx(0.1, rel=1e-3)


def test_the_step_summary_needs_no_token_and_a_lost_report_loses_nothing_else(one_test):
    one_test.record()
    summary = one_test.outside / "summary.md"
    run = one_test.gate("--spyre-html=page.html", MS=9, GITHUB_STEP_SUMMARY=summary)
    assert run.code == 1
    assert "regressed" in summary.read_text()
    assert "steady.pt.trace.json" in (one_test.path / "page.html").read_text()
    lost = one_test.gate("--spyre-html=pytest.ini/page.html", "--spyre-markdown=comment.md")
    assert (lost.code, lost.only["verdict"]) == (1, "ok")
    assert "page.html could not be written" in lost.text
    assert (one_test.path / "comment.md").exists()


def test_each_limit_fails_the_test_that_misses_it(project):
    project.write("""
        pytestmark = perf_budget(tolerance=None)

        @perf_budget(p95_ms=5)
        def test_tail(spyre_profile):
            calls = iter(range(10**9))
            spyre_profile(lambda: work(20 if next(calls) % 10 == 0 else 2))

        @pytest.mark.parametrize("mb", [
            pytest.param(1, marks=perf_budget(memory_mb=2)),
            pytest.param(4, marks=perf_budget(memory_mb=2)),
        ])
        def test_memory(spyre_profile, mb):
            spyre_profile(lambda: (work(), torch.ones(mb << 18))[0])

        @perf_budget(min_throughput=1000)
        @pytest.mark.parametrize("items", [1, 4, None])
        def test_rate(spyre_profile, items): spyre_profile.measure(work, items=items)

        @perf_budget(parts={"aten::mmm": "3ms"})
        def test_typo(spyre_profile):
            spyre_profile(lambda x: (work(), x @ x), torch.ones(2, 2))

        @perf_budget(parts={"aten::mm": "1ns", "aten::add": "9s"})
        def test_part(spyre_profile):
            spyre_profile(lambda x: (work(), x @ x + 1), torch.ones(2, 2))
    """)
    run = project.gate()
    assert run.verdicts == {
        "test_tail": "over-budget",
        "test_memory[1]": "ok",
        "test_memory[4]": "over-budget",
        "test_rate[1]": "over-budget",
        "test_rate[4]": "ok",
        "test_rate[None]": "error",
        "test_typo": "error",
        "test_part": "over-budget",
    }
    assert run.value("test_memory[4]", "memory") == approx(4, rel=0.01)
    assert run.value("test_rate[4]", "throughput") == approx(2000, rel=0.01)
    assert "near names: aten::mm" in run.results["test_typo"]["reason"]
    assert run.results["test_part"]["metrics"]["part:aten::add"]["verdict"] == "ok"


def test_memory_takes_the_run_s_tolerance_once_it_has_grown_by_a_mebibyte(project):
    project.write("""
        def grab():
            work()
            torch.ones(int(float(os.environ.get("MB", 1)) * 2**18))

        pytestmark = perf_budget(tolerance={"work": None})  # Its price is in real time.

        def test_default(spyre_profile): spyre_profile(grab)

        @perf_budget(tolerance={"memory": "5%"})
        def test_asked(spyre_profile): spyre_profile(grab)
    """)
    project.record()
    assert project.gate(MB=4).verdicts["test_default"] == "regressed"
    run = project.gate(MB=1.5)
    assert run.verdicts == {"test_default": "ok", "test_asked": "regressed"}


def test_compare_needs_no_baseline(project):
    project.write("""
        @pytest.mark.parametrize("least", [1.5, 2.5])
        def test_it(spyre_profile, least):
            found = spyre_profile.compare(
                lambda ms: work(ms), lambda ms: work(2 * ms), (1,), min_speedup=least
            )
            assert found.speedup == pytest.approx(2, rel=0.01)
            assert found.interval[0] < found.speedup < found.interval[1]
    """)
    run = project.run(CI=1)
    assert list(run.verdicts.values()) == ["ok", "over-budget"]
    assert "speed-up 2.000x" in run.text
    assert "1 failed, 1 passed" in run.text


def test_a_recorded_file_is_gated_like_a_measurement(project):
    project.write("""
        @perf_budget(tolerance="3%")
        def test_it(spyre_profile): spyre_profile.load("report.csv", between=("start", "stop"))
    """)
    report = (
        "OP CODE,OP TYPE,DEVICE ID,DEVICE KERNEL DURATION [ns]\n"
        "start,signpost,,\nMatmul,tt_dnn_device,0,{}\nAdd,tt_dnn_device,0,1000\nstop,signpost,,\n"
    )
    project.write(report.format(100_000), "report.csv")
    assert project.run("--spyre-baseline-update").only["processes"] == 1
    assert project.run().only["verdict"] == "ok"
    project.write(report.format(110_000), "report.csv")
    red = project.run()
    assert (red.only["verdict"], red.only["causes"][0]["name"]) == ("regressed", "Matmul")
    assert red.value("test_it", "device") == approx(0.111)
    project.write("", "report.csv")
    assert project.run().only["verdict"] == "error"


def test_a_one_line_traceback_cites_the_test_and_the_profiler_stays_silent(one_test):
    one_test.record()
    run = one_test.gate("--tb=line", "-s", MS=9)
    assert "test_it.py:5: GateError: test_it regressed" in run.text
    assert "USDT" not in run.text
