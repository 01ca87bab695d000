"""Headless Chromium, with a page opened from file:// and no network."""

import shutil
from contextlib import contextmanager

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SCREENS = [(390, "dark"), (1280, "light")]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

CHARTS = """() => [...document.querySelectorAll("canvas")].filter((c) => c.checkVisibility()).map(
  (canvas) => {
    const chart = Chart.getChart(canvas), { x, y } = chart.scales, area = chart.chartArea;
    return {
      name: canvas.ariaLabel.split(". ")[0],
      legend: chart.legend.legendItems.map((item) => item.text),
      legend_is_clear: chart.legend.top >= x.bottom && chart.legend.bottom <= chart.height + 1,
      titles: [x.options.title.text, y.options.title.text],
      ticks: [x, y].map((axis) => axis.ticks.map((tick) => tick.label).filter(Boolean)),
      range: [x.min, x.max],
      size: [area.width, area.height],
      text_px: x.options.ticks.font?.size ?? Chart.defaults.font.size,
      scaled: canvas.getBoundingClientRect().width / chart.width,
      ink: chart.legend.legendItems[0].fontColor,
    };
  })"""
HIDDEN_TEXT = """() => [...document.querySelectorAll("td, dd, h1, h2, h3, li, .diff p")].filter(
  (each) => each.checkVisibility() && (
    each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1
  )).map((each) => each.textContent)"""


@contextmanager
def launched():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@contextmanager
def opened(browser, path, width=1280, scheme="light", **options):
    """The page must neither raise an error nor ask for anything but its own file."""
    screen = {"width": width, "height": 800}
    with browser.new_context(viewport=screen, color_scheme=scheme, offline=True, **options) as tabs:
        page, trouble = tabs.new_page(), []
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda sent: sent.url == path.as_uri() or trouble.append(sent.url))
        page.goto(path.as_uri())
        yield page
        assert trouble == []


def charts(page):
    """Describe each visible chart as it was laid out."""
    return page.evaluate(CHARTS)


def assert_readable(page):
    """No text is cut or off the screen, and every chart has its axes, its units and its legend."""
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
    assert page.evaluate(HIDDEN_TEXT) == []
    muted = page.evaluate("getComputedStyle(document.body).getPropertyValue('--muted').trim()")
    for chart in charts(page):
        timeline = chart["name"] == "One call"
        assert chart["legend"] and chart["legend_is_clear"], chart
        assert chart["titles"][0] and (timeline or chart["titles"][1]), chart
        assert len(chart["ticks"][0]) > 1 and len(chart["ticks"][1]) > (0 if timeline else 1), chart
        assert chart["size"][0] > 180 and chart["size"][1] > (15 if timeline else 60), chart
        assert chart["text_px"] * chart["scaled"] >= 11.9, chart
        assert chart["ink"] == muted, chart


def tab_to(page, selector, most=80):
    """Press Tab until the focus is on a match."""
    for _ in range(most):
        page.keyboard.press("Tab")
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"Tab never reached {selector}")
