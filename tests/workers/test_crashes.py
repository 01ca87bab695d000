"""Extra processes that crash or hang, and updates that cannot finish."""

import json

import pytest

UPDATE = ("--spyre-baseline-update", "--spyre-runs=2")


def test_a_crash_or_hang_is_an_error_for_that_test_alone(project):
    project.write("""
        import atexit, subprocess

        @pytest.fixture
        def deadly(): os._exit(7)

        def test_before(spyre_profile): spyre_profile(work)
        def test_crashes(spyre_profile): spyre_profile(os.abort)
        def test_fixture(spyre_profile, deadly): pass

        def test_hangs(spyre_profile):
            sleeper = subprocess.Popen(["sleep", "600"])
            print(os.getpid(), sleeper.pid, file=open("pids", "w"), flush=True)
            time.sleep(600)

        def test_after(spyre_profile): spyre_profile(work)
    """)
    run = project.run(*UPDATE, "--spyre-run-timeout=20")
    assert run.code == 1
    assert list(run.verdicts.values()) == ["recorded", "error", "error", "error", "recorded"]
    assert "crashed with signal 6" in run.results["test_crashes"]["reason"]
    assert "status 7" in run.results["test_fixture"]["reason"]
    assert "silent for 20 s" in run.results["test_hangs"]["reason"]
    assert run.results["test_after"]["processes"] == 2
    assert not any(map(project.running, (project.path / "pids").read_text().split()))


def test_a_runtime_that_aborts_at_exit_loses_nothing(one_test):
    one_test.write("import atexit, os\natexit.register(os.abort)", "conftest.py")
    run = one_test.run(*UPDATE)
    assert (run.only["verdict"], run.only["processes"]) == ("recorded", 2)
    assert len(one_test.baselines()) == 1


def test_a_helper_that_dies_is_an_error_and_one_that_fails_is_a_note(project):
    project.write("""
        @pytest.mark.parametrize("how", ["dies", "fails"])
        def test_it(spyre_profile, how):
            if os.environ.get("MS") and os.path.exists(how):
                assert how == "dies"
                os._exit(3)
            if os.environ.get("MS"):
                open(how, "w").close()
            spyre_profile(work)
    """)
    project.record()
    run = project.run(MS=3)
    assert list(run.verdicts.values()) == ["error", "regressed"]
    assert "in an extra process the test failed" in run.notes("test_it[fails]")


def test_a_fixture_requested_on_the_fly_still_gets_its_processes(project):
    project.write("def test_it(request): request.getfixturevalue('spyre_profile')(work)")
    assert project.run(*UPDATE).only["processes"] == 2


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("os.kill(os.getpid(), 9)", ""),
        ("raise OSError(28, os.strerror(28))", "No space left on device"),
        ("raise OSError(30, os.strerror(30))", "Read-only file system"),
    ],
)
def test_a_write_that_fails_leaves_the_old_baseline(one_test, fault, said):
    one_test.record()
    before = one_test.baselines()
    one_test.write(
        f"""
        import os
        def fsync(file):
            if "baselines" in os.readlink(f"/proc/self/fd/{{file}}"):
                {fault}
        os.fsync = fsync
        """,
        "conftest.py",
    )
    run = one_test.gate("--spyre-baseline-update", MS=5)
    assert run.code != 0
    assert said in run.text
    assert one_test.baselines() == before


def test_two_updates_at_once_leave_whole_files(project):
    project.write("""
        @pytest.mark.parametrize("n", range(10))
        def test_it(spyre_profile, n): spyre_profile(work)
    """)
    both = [project.start("--spyre-baseline-update", "--spyre-runs=1", MS=ms) for ms in (20, 30)]
    assert [(each.communicate(), each.returncode)[1] for each in both] == [0, 0]
    stored = [json.loads(data) for data in project.baselines().values()]
    assert len(stored) == 10
    assert {round(each["processes"][0]["metrics"]["wall"]["value"]) for each in stored} <= {20, 30}


def test_a_process_that_keeps_finishing_compiles_has_not_hung(project):
    project.write("""
        import torch._dynamo
        from pytest_spyre_perf.workers.protocol import Alive, Channel

        def test_it(spyre_profile, monkeypatch):
            send = Channel.send
            def noted(channel, message):
                if isinstance(message, Alive):
                    print(file=open("alive", "a"))
                send(channel, message)
            monkeypatch.setattr(Channel, "send", noted)
            torch.compile(torch.sin, backend="eager")(torch.ones(1))
            spyre_profile(work)
    """)
    assert project.run("--spyre-baseline-update", "--spyre-runs=2").only["processes"] == 2
    assert (project.path / "alive").read_text() == "\n"
