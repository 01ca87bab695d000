"""The history's page, as a person uses it in Chromium."""

import shlex

import pytest
from browser import SCREENS, assert_readable, charts, launched, opened, tab_to

MARKUP = "</script><img src=x onerror=e()><b>bold</b>"
STEP = [10] * 30 + [13] * 30


@pytest.fixture(scope="module")
def browser():
    with launched() as chromium:
        yield chromium


def published(cli):
    assert cli("show", "--html=site/index.html").code == 0
    return cli.path / "site/index.html"


@pytest.fixture
def site(cli):
    cli.add({"slow": STEP} | {f"calm{n}": [0.539] * 60 for n in range(30)})
    cli.add({"rate": [900] * 30 + [800] * 30}, metric="throughput", unit="items/s")
    return published(cli)


def test_a_slowdown_shows_both_levels_and_a_command_that_accepts_it(browser, site, cli):
    for width, scheme in SCREENS:
        with opened(browser, site, width, scheme) as page:
            assert_readable(page)
            assert charts(page)[0]["titles"] == ["commit and date", "wall (ms)"]
            assert "step -11.1% (worse)" in page.locator("tr", has_text="rate").inner_text()
            before, after, bisect, accept = page.locator("#changes dd").all_inner_texts()
    assert (before, after) == ("10.0 ms at c29", "13.0 ms at c30")
    assert bisect == "spyre-perf bisect c29 c30"
    assert cli(*shlex.split(accept)[2:]).code == 0
    assert {c["test"]: c["status"] for c in cli.changes()} == {"slow": "accepted", "rate": "open"}


def test_a_series_is_reached_by_keyboard_and_survives_a_reload_and_back(browser, site):
    with opened(browser, site, 390) as page:
        title = page.locator("#series h2")
        tab_to(page, "tr:nth-child(20) a")
        name = page.locator(":focus").inner_text()
        page.keyboard.press("Enter")
        page.wait_for_selector("#series h2:focus")
        assert title.inner_text() == f"{name}: wall"
        assert 0 <= page.locator("canvas").bounding_box()["y"] < 400
        tab_to(page, "canvas", most=3)
        page.keyboard.press("ArrowLeft")
        assert page.locator("#spoken").text_content() == "c59 2025-03-01 each run: 0.539 ms"
        page.reload()
        assert title.inner_text() == f"{name}: wall"
        page.go_back()
        title.get_by_text("slow: wall").wait_for()
        page.goto(f"{site.as_uri()}#series=gone&from=x&to=-4")
        page.wait_for_selector("#unknown")


def test_a_zoom_keeps_its_axis_and_a_search_narrows_the_list(browser, site):
    with opened(browser, site) as page:
        box = page.locator("canvas").bounding_box()
        page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 80)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.55 * box["width"], box["y"] + 80)
        page.mouse.up()
        page.wait_for_selector("#series h2:focus")
        low, high = charts(page)[0]["range"]
        assert 25 < low < high < 35
        assert_readable(page)
        page.fill("#search", "RATE")
        assert page.locator("td.test").all_inner_texts() == ["rate"]


def test_names_and_commit_subjects_stay_text(browser, cli, project):
    project.commit()
    project.git("commit", "-qm", MARKUP, "--allow-empty")
    commits = [f"c{i}" for i in range(60)]
    commits[30] = head = project.git("rev-parse", "HEAD").strip()
    cli.add({MARKUP: STEP, "once": [1]}, commits=commits)
    with opened(browser, published(cli), 390) as page:
        assert page.locator("td.test").all_inner_texts() == [MARKUP, "once"]
        assert f"step +30.0% (worse) at {head[:12]} {MARKUP}" in page.inner_text("#changes h3")
        assert_readable(page)
        page.click("text=once")
        page.locator("#series h2").get_by_text("once: wall").wait_for()
