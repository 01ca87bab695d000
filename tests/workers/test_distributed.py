"""pytest-xdist and torchrun."""

import itertools
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import execnet
import pytest
from pytest import approx

SUITE = """
    @pytest.mark.parametrize("n", range(4))
    def test_it(spyre_profile, n): spyre_profile(work)
"""


def test_xdist_records_and_gates(project):
    project.with_plugins("xdist.plugin").write(SUITE)
    update = project.run("-n2", "--spyre-baseline-update", "--spyre-runs=2")
    assert [result["processes"] for result in update.results.values()] == [2] * 4
    assert len(project.baselines()) == 4
    project.write(SUITE.replace("range(4)", "range(3)"))
    red = project.run("-n2", MS=9)
    assert (red.code, list(red.verdicts.values())) == (1, ["regressed"] * 3)
    assert all((project.path / r["artifacts"][0]).exists() for r in red.results.values())
    assert red.text.count("gone: test_it.py::test_it[3]") == 1


def test_workers_do_not_run_anything_during_a_timed_window(project):
    project.real_time().with_plugins("xdist.plugin").write("""
        def log(*span): print(*span, file=open(os.environ["PYTEST_XDIST_WORKER"], "a"))

        @pytest.mark.parametrize("n", range(4))
        def test_it(spyre_profile, n):
            times = []
            def step():
                times.append(time.time())
                time.sleep(0.2 if len(times) == 1 else 0.002)
            spyre_profile(step)
            log("compile", times[0], times[0] + 0.2)
            log("timed", times[1], times[-2])
    """)
    assert project.gate("-n2", "--spyre-max-time=0.2").code == 0
    logs = [(project.path / name).read_text().splitlines() for name in ("gw0", "gw1")]
    for one, other in itertools.product(*([line.split() for line in log] for log in logs)):
        if "timed" in (one[0], other[0]):
            assert float(one[2]) < float(other[1]) or float(other[2]) < float(one[1])


@pytest.mark.slow
def test_a_gateway_that_shares_no_folder_with_the_controller(project):
    project.with_plugins("xdist.plugin").write(SUITE.replace("(work)", "(work, MS)") + "    MS = 2")
    remote = project.outside / "remote"
    remote.mkdir()

    def run(*args):
        for name in ("test_it.py", "pytest.ini"):
            shutil.copy(project.path / name, remote)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        script = Path(execnet.__file__).parent / "script/socketserver.py"
        command = [sys.executable, "-u", script, f"127.0.0.1:{port}"]
        with subprocess.Popen(command, cwd=remote, stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()
                return project.run("-d", f"--tx=socket=127.0.0.1:{port}//chdir={remote}", *args)
            finally:
                server.kill()

    update = run("--spyre-baseline-update", "--spyre-runs=2")
    assert [result["processes"] for result in update.results.values()] == [2] * 4, update.text
    assert len(project.baselines()) == 4
    project.write(SUITE.replace("(work)", "(work, MS)") + "    MS = 20")
    red = run()
    assert list(red.verdicts.values()) == ["regressed"] * 4
    assert all((project.path / r["artifacts"][0]).exists() for r in red.results.values())
    assert not list(remote.rglob("*.json"))


def test_torchrun_keeps_ranks_in_step_and_gates_on_the_slowest(project):
    project.write("""
        import torch.distributed as dist
        RANK = int(os.environ["RANK"])

        @pytest.fixture(scope="module", autouse=True)
        def group():
            dist.init_process_group("gloo")
            yield
            dist.destroy_process_group()

        def test_it(spyre_profile):
            def step(x):
                work(float(os.environ["SLOWEST"]) if RANK else 5)
                dist.all_reduce(x.clone())
            spyre_profile(step, torch.ones(2))

        def test_lopsided(spyre_profile):
            if RANK:
                pytest.skip("not here")
            with pytest.raises(ValueError, match="rank 1 did not reach"):
                spyre_profile(work)
    """)

    def run(slowest, *args):
        project.set(SLOWEST=slowest, GLOO_SOCKET_IFNAME="lo")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}", "--monitor-interval=2"]
        command = [*torchrun, "-m", "pytest", "--spyre-json=results.json", *args]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert (project.path / "results.json").exists(), done.stdout + done.stderr
        (result,) = json.loads((project.path / "results.json").read_text())["results"]
        return done.returncode, result

    code, result = run(20, "--spyre-baseline-update")
    assert (code, result["verdict"]) == (0, "recorded")
    assert result["metrics"]["wall"]["value"] == approx(20, rel=0.01)
    assert len(project.baselines()) == 1
    code, result = run(40)
    assert (code, result["verdict"]) == (1, "regressed")
    traces = [path for path in result["artifacts"] if path.endswith(".pt.trace.json")]
    assert [(project.path / path).exists() for path in traces] == [True, True]
