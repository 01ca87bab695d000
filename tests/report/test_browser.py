"""The HTML report as headless Chromium lays it out."""

import pytest
from browser import CHROMIUM, observe
from sample_results import awkward, full, run, timed

from pytest_spyre_perf.report.html import render

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

# The report allows no script, so a page around it looks in from outside.
OBSERVER = """<!DOCTYPE html>
<iframe src="report.html" style="width: 1200px; height: 800px"></iframe><output></output>
<script>
onload = async () => {
  const frame = document.querySelector("iframe"), page = frame.contentDocument, seen = {};
  const all = (selector) => [...page.querySelectorAll(selector)];
  const box = (element) => element.getBoundingClientRect();
  const spill = () => page.documentElement.scrollWidth - page.documentElement.clientWidth;
  const rows = () => all("tr[data-verdict]").filter((row) => row.checkVisibility());

  seen.loaded = frame.contentWindow.performance.getEntriesByType("resource").length;
  seen.scripts = page.scripts.length;
  seen.charts = all("svg").map((svg) => Math.min(box(svg).width, box(svg).height));
  seen.clipped = all("svg text").filter((text) => {
    const inner = box(text), outer = box(text.ownerSVGElement);
    return inner.left < outer.left - 1 || inner.right > outer.right + 1;
  }).map((text) => text.textContent);
  seen.spill = [spill()];

  const last = all("details").at(-1);
  seen.opened = [last.open];
  rows().at(-1).querySelector("a").click();
  await new Promise((resolve) => setTimeout(resolve, 100));
  seen.opened.push(last.open);

  frame.style.width = "400px";
  seen.spill.push(spill());
  page.querySelector("label.ok").click();
  seen.filtered = rows().map((row) => row.dataset.verdict);
  document.querySelector("output").textContent = JSON.stringify(seen);
};
</script>
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    results = run(full(), *awkward().results, timed("t" * 300, "regressed", 0.5))
    page = folder / "report.html"
    page.write_text(render(results, page=page, start=folder), encoding="utf-8")
    return observe(folder, OBSERVER)


def test_the_page_loads_nothing_and_holds_no_script(seen):
    assert (seen["loaded"], seen["scripts"]) == (0, 0)


def test_charts_are_drawn_with_their_labels_inside(seen):
    assert len(seen["charts"]) == 7
    assert min(seen["charts"]) > 40
    assert seen["clipped"] == []


def test_long_ids_do_not_widen_the_page_on_a_desk_or_a_phone(seen):
    assert seen["spill"] == [0, 0]


def test_a_row_of_the_table_opens_its_details(seen):
    assert seen["opened"] == [False, True]


def test_a_count_filters_by_its_verdict(seen):
    assert seen["filtered"] == ["ok"]
