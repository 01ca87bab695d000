"""The HTML report, as a person uses it in Chromium."""

import pytest
from browser import SCREENS, assert_readable, charts, launched, opened, tab_to
from sample_results import AWKWARD, PLAN_DIFF, awkward, full, run, swept, timed

from pytest_spyre_perf.model import Charts
from pytest_spyre_perf.report.html import render
from pytest_spyre_perf.text.quantities import printable

SAMPLES = Charts((9.9, 10.1, 10.3), (9.8, 10.0, 10.2), (12.0, 10.0))


@pytest.fixture(scope="module")
def browser():
    with launched() as chromium:
        yield chromium


def saved(folder, results):
    page = folder / "report.html"
    page.write_text(render(results, page=page, start=folder), encoding="utf-8")
    return page


@pytest.fixture(scope="module")
def red(tmp_path_factory):
    folder = tmp_path_factory.mktemp("red")
    (folder / "plan.diff").write_text(PLAN_DIFF)
    passing = [timed(f"t.py::test_{n}", charts=SAMPLES) for n in range(30)]
    return saved(folder, run(full(artifacts=("plan.diff",)), *swept(), *passing))


@pytest.mark.parametrize(("width", "scheme"), SCREENS)
def test_a_failure_on_a_card_can_be_read_on_any_screen(browser, red, width, scheme):
    with opened(browser, red, width, scheme) as page:
        assert_readable(page)
        drawn = {chart["name"]: chart for chart in charts(page)}
        assert {"Power", "PT array active", "Roofline", "Throughput by length"} < drawn.keys()
        assert drawn["One call"]["ticks"][1] == ["host", "device"]
        assert drawn["Power"]["titles"] == ["time in the trace (s)", "W"]
        assert drawn["Wall time by length"]["legend"] == ["now", "baseline", "too slow"]
        card = page.locator("details", has_text="test_prefill")
        top = card.bounding_box()["y"]
        for start in ("model.py:38", "--spyre-baseline-update"):
            assert card.get_by_text(start).first.bounding_box()["y"] - top < 300
        went, came = (card.locator(side).first.bounding_box() for side in (".went", ".came"))
        assert (went["y"], went["x"] < came["x"]) == (came["y"], True)
        assert card.locator(".came mark").first.inner_text() == "HBM"


def test_the_keyboard_filters_opens_a_result_and_reads_a_chart(browser, red):
    with opened(browser, red) as page:
        tab_to(page, "[type=radio]")
        page.keyboard.press("ArrowLeft")
        assert page.locator("tr[data-verdict]:visible").count() == 32
        assert page.locator("details:visible", has_text="test_prefill").count() == 0
        tab_to(page, "a[href='#result-30']")
        page.keyboard.press("Enter")
        tab_to(page, "#result-30 canvas", most=2)
        page.keyboard.press("ArrowRight")
        assert page.locator("#spoken").text_content() == "now, 10.1 ms: 0 % at 9.9 ms"


def test_a_sweep_is_hidden_by_a_filter_that_none_of_its_cases_passes(browser, tmp_path):
    with opened(browser, saved(tmp_path, run(*swept(), timed("t", "suspect")))) as page:
        sweep = page.locator("details", has_text="by length")
        page.click("label.suspect")
        assert not sweep.is_visible()
        page.click("label.regressed")
        assert sweep.is_visible()


def test_a_green_run_has_charts_that_follow_a_change_of_theme(browser, tmp_path):
    with opened(browser, saved(tmp_path, run(timed(charts=SAMPLES))), 390) as page:
        assert (page.inner_text("h1"), len(charts(page))) == ("Passed", 2)
        assert_readable(page)
        ink = charts(page)[0]["ink"]
        page.emulate_media(color_scheme="dark")
        page.wait_for_function("(ink) => Chart.defaults.color !== ink", arg=ink)
        assert_readable(page)


def test_long_and_awkward_names_stay_text_and_stay_on_the_screen(browser, tmp_path):
    results = run(*awkward().results, timed("t" * 300, "regressed", 0.5))
    with opened(browser, saved(tmp_path, results), 390) as page:
        assert_readable(page)
        assert f"card {printable(AWKWARD)}" in [chart["legend"][0] for chart in charts(page)]


def test_without_scripts_the_figures_and_the_command_remain(browser, red):
    with opened(browser, red, java_script_enabled=False) as page:
        assert page.get_by_text(full().command).is_visible()
        assert page.get_by_text("mean 61.5 W, peak 63.0 W").is_visible()
