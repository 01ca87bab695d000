"""What real suites bring: work out of sight, odd inputs, and messages that must not mislead."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from pytest_spyre_perf.measure.host import load
from pytest_spyre_perf.system import git, paths
from pytest_spyre_perf.text.errors import InputError
from pytest_spyre_perf.text.patterns import only, selects


def test_no_limit_passes_on_work_that_it_cannot_see(project):
    project.real_time().write("""
        import subprocess, threading
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pytestmark = perf_budget(tolerance=None)

        def grab(): return torch.ones(15 << 18).sum().item()

        @pytest.mark.parametrize("_", [
            pytest.param(key, marks=perf_budget(**{key: limit}))
            for key, limit in {"memory_mb": 1, "ops": 1, "syncs": 0, "wall_ms": 1e5}.items()
        ])
        def test_pool(spyre_profile, _): spyre_profile(lambda: pool.submit(grab).result())

        @perf_budget(memory_mb=1)
        def test_new_thread(spyre_profile):
            spyre_profile(lambda: ((one := threading.Thread(target=grab)).start(), one.join()))

        @perf_budget(memory_mb=100)
        def test_idle_pool(spyre_profile): spyre_profile(grab)

        def test_child(spyre_profile):
            spyre_profile(subprocess.run, [sys.executable, "-S", "-c", "sum(range(10**6))"])

        def test_future(spyre_profile): spyre_profile(pool.submit, time.sleep, 0.5)
    """)
    run = project.gate("--spyre-max-time=0.3")
    fine = {name for name, verdict in run.verdicts.items() if verdict != "error"}
    assert (fine, len(run.verdicts)) == ({"test_pool[wall_ms]", "test_idle_pool", "test_child"}, 8)
    assert "cannot be measured" in run.results["test_pool[memory_mb]"]["reason"]
    assert "another thread" in run.notes("test_pool[wall_ms]")
    assert "CPU time does not count" in run.notes("test_child")
    assert "unfinished Future" in run.results["test_future"]["reason"]


def test_a_thread_that_only_wakes_now_and_then_is_no_part_of_a_call(monkeypatch):
    for used_ns, expected in ((50_000, False), (50_000_000, True)):
        monkeypatch.setattr(load, "python_threads_ns", iter([0, used_ns]).__next__)
        monkeypatch.setattr(load, "REAL_NS", iter([0, 10**10]).__next__)
        with load.other_threads() as seen:
            pass
        assert bool(seen) == expected


def test_the_base_loads_its_own_file(project):
    def write(seconds):
        project.write(json.dumps({"avg_latency": seconds}), "latency.json")

    write(1)
    project.write(
        f"def test_it(spyre_profile): spyre_profile.load({str(project.path / 'latency.json')!r})"
    )
    project.commit()
    write(2)
    assert project.run("--spyre-against=HEAD").only["verdict"] == "regressed"


def test_a_printed_pattern_selects_its_test_alone():
    names = ["test_conv[32]", "test_conv2", "test_conv[3*]", "test_conv[3?]", "test_conv[!x]"]
    for name in names:
        assert [other for other in names if selects(only(name), {other})] == [name]
    assert selects("test_conv[*-1]", {"test_conv[32-1]"}) and selects(
        "test_[bc]onv*", {"test_conv2"}
    )


@pytest.mark.parametrize("when", ["before", "in teardown"])
def test_every_output_says_that_it_was_not_recorded(project, when):
    project.write(f"""
        def block(): open("blocked", "w").close()

        @pytest.fixture
        def trouble():
            {when == "before"} and block()
            yield
            block()

        def test_it(trouble, spyre_profile): spyre_profile(work)
    """)
    args = ["--spyre-baseline-dir=blocked/baselines", "--junitxml=j.xml", "--spyre-markdown=r.md"]
    run = project.gate("--spyre-baseline-update", *args)
    assert (run.code, run.only["verdict"], run.only["failed"]) == (1, "error", True)
    assert ("1 failed in" if when == "before" else "1 error in") in run.text
    junit = (project.path / "j.xml").read_text()
    assert 'name="spyre_verdict" value="error"' in junit and 'value="recorded"' not in junit
    assert "1 of 1 failed" in (project.path / "r.md").read_text()


def test_a_report_that_cannot_be_written_turns_the_others_red(one_test):
    run = one_test.gate("--spyre-html=pytest.ini/r.html", "--spyre-markdown=r.md")
    assert run.code == run.report["exit_code"] == 1
    assert "The run failed" in (one_test.path / "r.md").read_text()


def test_logs_gradients_caches_outputs_and_absent_parts_behave_as_a_user_expects(project):
    project.write("""
        import itertools, logging
        x = torch.ones(4)

        def test_few(spyre_profile):
            times = itertools.count(100, -1)
            spyre_profile.measure(lambda: work(max(next(times), 50)), iterations=5, warmup=1)

        @perf_budget(parts={"aten::clone": 0})
        def test_kept_out(spyre_profile):
            spyre_profile(lambda: (work(), x.clone() if "CLONE" in os.environ else x + 1))

        def test_logs(spyre_profile, caplog, capsys):
            log = logging.getLogger("model")
            spyre_profile(lambda: (work(), log.warning("step"), print("step")))
            assert (len(caplog.records), capsys.readouterr().out) == (1, "step\\n")

        def test_grad(spyre_profile):
            with pytest.raises(RuntimeError, match="does not require grad.*grad=True"):
                spyre_profile(lambda: torch.nn.Linear(4, 1)(x).backward())

        def test_static_cache(spyre_profile):
            spyre_profile(lambda cache: (work(), cache[:4].copy_(x)), torch.ones(9))

        def test_output(spyre_profile):
            calls = itertools.count(1)
            assert spyre_profile(lambda: (work(), next(calls))[1]) + 1 == next(calls)
    """)
    run = project.record()
    assert (set(run.verdicts.values()), "mutates" in run.notes("test_static_cache")) == (
        {"recorded"},
        False,
    )
    assert project.gate("-k", "kept_out").only["verdict"] == "ok"
    part = project.gate("-k", "kept_out", CLONE=1).only["metrics"]["part:aten::clone"]
    assert part["verdict"] == "regressed"


def test_a_trimmed_table_is_never_summed_as_whole(project):
    def trace(count):
        kernels = [
            {
                "ph": "X",
                "cat": "kernel",
                "name": f"gemm{n}x",
                "ts": 10 * n,
                "dur": 5,
                "pid": 0,
                "tid": 7,
            }
            for n in range(count)
        ]
        project.write(json.dumps({"traceEvents": kernels}), f"{count}.json")

    trace(100)
    trace(400)
    test = "@pytest.mark.parametrize('n', [100, 400])\n"
    test += "def test_it(spyre_profile, n): spyre_profile.load(f'{n}.json')"
    project.write(test)
    project.record()
    project.write("@perf_budget(parts={'gemm*': '10%'})\n" + test)
    run = project.gate()
    assert run.verdicts == {"test_it[100]": "ok", "test_it[400]": "not-compared"}
    assert "record again" in run.results["test_it[400]"]["reason"]


def test_every_process_has_the_flags_and_the_whole_time_is_told(project):
    project.write("def test_it(spyre_profile): spyre_profile(work, 2 + 5 * __debug__)")
    args = ["--spyre-baseline-update", "--spyre-runs=2"]
    done = subprocess.run(
        [sys.executable, "-O", "-m", "pytest", *args], capture_output=True, text=True
    )
    (baseline,) = map(json.loads, project.baselines().values())
    assert [round(p["metrics"]["wall"]["value"]) for p in baseline["processes"]] == [2, 2]
    assert "in all, with the processes that ran first" in done.stdout


def test_a_full_temporary_folder_is_named(project, monkeypatch):
    project.commit()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    scratch = project.outside / "spyre-perf-1"
    with pytest.raises(InputError, match=f"temporary folder {project.outside} has no space"):
        git.check_out(project.path, "0" * 40, scratch / "base")
    assert "TMPDIR" not in paths.lack_of_space(project.path)


def test_an_ini_value_is_what_was_meant(project):
    project.write("""
        @pytest.mark.parametrize("size", ["1,2", "3"])
        def test_a(spyre_profile, size): spyre_profile(work)
        def test_b(spyre_profile): spyre_profile(work)
    """)
    lines = ['baseline_dir = "perf"', "machine = lab  # the rack", "accept = test_a[1,2], test_b"]
    lines += ["traces = 'none' ; small", "with_stack = false # slow"]
    project.write("[pytest]" + "".join(f"\nspyre_{line}" for line in lines), "pytest.ini")
    assert project.record().results["test_b"]["environment"]["machine"] == "lab"
    run = project.gate(MS=4)
    assert ((project.path / "perf").is_dir(), [r["failed"] for r in run.results.values()]) == (
        True,
        [False, True, False],
    )
