"""--spyre-quiet: nothing that a public log shows holds a measurement."""

import re

import pytest

FIGURE = re.compile(r"\d ?(?:(?:us|ms|MB)\b|%)|spyre_wall_ms")


@pytest.mark.parametrize("how", [{"BENCH_QUIET": 1}, {"PYTEST_ADDOPTS": "--spyre-quiet"}])
def test_only_the_files_that_were_asked_for_hold_figures(project, how):
    project.write("""
        def test_slow(spyre_profile): spyre_profile(work)
        @perf_budget(wall_ms=1)
        def test_over(spyre_profile): spyre_profile(work)
        def test_fine(spyre_profile): spyre_profile(work, 1)
        def test_pair(spyre_profile): spyre_profile.compare(work, work, min_speedup=2)
    """)
    project.gate("--spyre-baseline-update")
    files = [
        "--junitxml=junit.xml",
        "--spyre-markdown=report.md",
        "-o",
        "console_output_style=classic",
    ]
    run = project.gate(*files, MS=4, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY="summary.md", **how)
    assert "test_slow regressed: wall time" in run.text
    for said in (run.text, *((project.path / f).read_text() for f in ("junit.xml", "summary.md"))):
        assert "regressed" in said
        assert FIGURE.findall(said) == []
    assert FIGURE.search((project.path / "report.md").read_text())
    assert run.value("test_slow") == pytest.approx(4, rel=0.01)
    project.set(BENCH_QUIET=1)
    assert FIGURE.findall(project.command("report", project.outside / "results.json").text) == []
