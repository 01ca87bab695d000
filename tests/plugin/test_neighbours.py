"""Living beside other plugins, and in suites that never use this one."""

import json

from pytest import approx


def test_merely_installed_it_does_nothing(project, monkeypatch):
    for name in ("PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
        monkeypatch.delenv(name)
    project.set(PYTHONDONTWRITEBYTECODE=1, TMPDIR=project.outside / "tmp")
    project.write(
        """
        import inspect, sys

        def check_light(request):
            '''
            >>> 1
            1
            '''
            assert request.config.pluginmanager.hasplugin("spyre_perf")
            for name, plugin in request.config.pluginmanager.list_name_plugin():
                if name.startswith("spyre_perf"):
                    inspect.getmembers(plugin)  # As pytest 8 does.
            assert not {"torch", "numpy", "scipy", "msgspec"} & set(sys.modules)

        test_it = check_light
        """,
        "plain_test.py",
    )
    args = ["-q", "-Werror", "--strict-markers", "--doctest-modules", "-pno:cacheprovider"]
    for workers in ("-n2", "-n0"):
        with project.start(*args, "-pno:benchmark", workers) as run:
            output = run.communicate()[0]
        assert (run.returncode, "2 passed" in output) == (0, True), output
        assert "spyre" not in output
    assert sorted(path.name for path in project.path.iterdir()) == ["plain_test.py", "pytest.ini"]
    assert not list((project.outside / "tmp").glob("spyre*"))


def test_freezegun_coverage_and_tracers_leave_the_timings_alone(project):
    project.real_time().with_plugins("pytest_cov.plugin").write("""
        import freezegun, tracemalloc
        from model import step

        @freezegun.freeze_time("2020-01-01")
        def test_frozen(spyre_profile):
            assert spyre_profile.measure(time.sleep, (0.005,)).wall_ms > 1

        def test_covered(spyre_profile):
            traced = []
            spyre_profile(lambda: traced.append(step()))
            assert traced.count(True) == 3  # Two calls count its Python.

        def test_tracemalloc(spyre_profile):
            tracemalloc.start()
            spyre_profile(step)
            tracemalloc.stop()
    """)
    source = "import sys, time\ndef step():\n    time.sleep(0.002)\n    return bool(sys.gettrace())"
    project.write(source, "model.py")
    run = project.gate("--cov=model", "--cov-report=json", "--spyre-max-time=0.2")
    assert "3 skipped" in run.text
    covered = json.loads((project.path / "coverage.json").read_text())
    assert covered["totals"]["percent_covered"] == 100
    assert "tracemalloc is on" in run.results["test_tracemalloc"]["reason"]
    assert "candidate" not in run.results["test_tracemalloc"]


def test_it_works_beside_reruns_benchmark_unittest_timeout_and_html(project):
    plugins = ["pytest_rerunfailures", "pytest_benchmark.plugin", "pytest_timeout"]
    project.with_plugins(*plugins, "pytest_metadata.plugin", "pytest_html.plugin").write("""
        import unittest
        attempts = []

        @pytest.mark.flaky(reruns=2)
        def test_flaky(spyre_profile):
            attempts.append(1)
            spyre_profile(work, 2 * len(attempts))
            assert len(attempts) > 1

        def test_both(spyre_profile, benchmark):
            benchmark.pedantic(sum, ([1],))
            spyre_profile(work)

        class TestOld(unittest.TestCase):
            @pytest.fixture(autouse=True)
            def take(self, spyre_profile): self.profile = spyre_profile

            def test_it(self): self.profile(work)

            def test_fails(self):
                self.profile(work)
                self.fail("its own")
    """)
    update = project.run("--spyre-baseline-update", "--spyre-runs=2", "--timeout=300")
    assert len(update.report["results"]) == 4
    assert list(update.verdicts.values()) == ["recorded", "recorded", "error", "recorded"]
    assert update.value("test_flaky") == approx(4, rel=0.01)
    red = project.gate("--html=out/report.html", "-k", "TestOld", MS=9)
    assert red.verdicts["TestOld::test_it"] == "regressed"
    assert "2 failed" in red.text
    assert "../spyre-artifacts/" in (project.path / "out/report.html").read_text()


def test_confirming_a_suspect_does_not_trip_pytest_timeout(project):
    project.with_plugins("pytest_timeout").write("""
        if os.path.exists("started"):
            time.sleep(6)

        @pytest.mark.timeout(5, func_only=True)
        def test_it(spyre_profile):
            spyre_profile(work)
            open("started", "w").close()
    """)
    project.record(MS=50)
    (project.path / "started").unlink()
    run = project.run(MS=70)
    assert (run.only["verdict"], run.only["processes"]) == ("regressed", 3)
