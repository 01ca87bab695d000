"""No process of ours enters a test's fixtures while another has them open in the same folder."""

import signal

import pytest

MOVES_A_FILE = """
    import fcntl, model
    @pytest.fixture(scope={scope!r})
    def aside():
        with open(os.environ["LOCK"], "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.replace("settings.yaml", "settings.saved")
            print("for the test", file=open("settings.yaml", "w"), flush=True)
            yield
            os.replace("settings.saved", "settings.yaml")
    @pytest.mark.parametrize("case", "ab")
    def test_it(spyre_profile, aside, case):
        spyre_profile(model.step)
"""
MODEL = "from virtual_time import work\ndef step(): work({})"


@pytest.mark.parametrize(("scope", "in_git"), [("function", False), ("session", True)])
def test_a_file_that_a_fixture_moves_aside_survives_and_a_lock_does_not_hang(
    project, scope, in_git
):
    project.set(LOCK=project.outside / "lock")
    project.write("precious", "settings.yaml")
    project.write(MOVES_A_FILE.format(scope=scope))
    project.write(MODEL.format(3), "model.py")
    if in_git:
        project.commit()
    project.record()
    project.write(MODEL.format(2), "model.py")
    run = project.run("--spyre-run-timeout=60")
    assert (run.code, set(run.verdicts.values())) == (0, {"improved"})
    assert {("confirmed_against" in each) for each in run.results.values()} == {in_git}
    assert (project.path / "settings.yaml").read_text() == "precious"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_extra_process_closes_its_fixtures_when_pytest_is_stopped(project, how):
    project.write("precious", "settings.yaml")
    project.write("""
        @pytest.fixture
        def aside():
            os.replace("settings.yaml", "settings.saved")
            yield
            os.replace("settings.saved", "settings.yaml")
        def test_it(spyre_profile, aside):
            open("waiting", "w").close()
            time.sleep(100)
    """)
    with project.start("--spyre-baseline-update") as process:
        project.eventually((project.path / "waiting").exists)
        process.send_signal(how)
    project.eventually((project.path / "settings.yaml").exists)


@pytest.mark.slow
def test_every_x_option_reaches_the_extra_processes(project):
    project.write("""
        def test_it(spyre_profile):
            assert sys._xoptions["int_max_str_digits"] == "999" and sys._xoptions["own"]
            spyre_profile(work)
    """)
    flags = ("-X", "int_max_str_digits=999", "-X", "own")
    with project.start("--spyre-baseline-update", "--spyre-runs=2", flags=flags) as process:
        assert "1 recorded" in process.communicate()[0]
