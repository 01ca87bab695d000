"""The history's page, used in headless Chromium."""

import pytest
from browser import CHROMIUM, observe

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

MARKUP = "</script><img src=x onerror=window.ran=1><b>bold</b>"
OBSERVER = """<!DOCTYPE html>
<iframe src="index.html" style="width: 1200px; height: 900px"></iframe><output></output>
<script>
onload = async () => {
  const inner = document.querySelector("iframe").contentWindow, page = inner.document, seen = {};
  const texts = (selector) => [...page.querySelectorAll(selector)].map((each) => each.textContent);
  const chart = page.querySelector("#chart"), search = page.querySelector("#search");
  seen.rows = texts("tbody td:first-child");
  seen.marks = page.querySelectorAll(".shapelayer path").length;
  seen.points = page.querySelectorAll(".scatterlayer .point").length;
  seen.changes = texts("#changes li");
  inner.Plotly.Fx.hover(chart, [{ curveNumber: 0, pointNumber: 10 }]);
  seen.hover = texts(".hovertext").join();
  const area = page.querySelector(".nsewdrag"), box = area.getBoundingClientRect();
  for (const [kind, x] of [["mousedown", 0.3], ["mousemove", 0.6], ["mouseup", 0.6]]) {
    const at = { bubbles: true, clientX: box.x + x * box.width, clientY: box.y + 50, buttons: 1 };
    (kind === "mousedown" ? area : page).dispatchEvent(new inner.MouseEvent(kind, at));
  }
  await new Promise((resolve) => setTimeout(resolve, 300));
  seen.range = chart.layout.xaxis.range;
  search.value = "CALM";
  search.dispatchEvent(new Event("input"));
  seen.found = texts("tbody td:first-child");
  page.querySelector("tbody tr").click();
  seen.title = texts("#title")[0];
  seen.harm = [inner.ran ?? 0, inner.performance.getEntriesByType("resource").length];
  document.querySelector("output").textContent = JSON.stringify(seen);
};
</script>
"""


def test_it_lists_searches_draws_and_zooms_offline_with_names_as_text(cli, project):
    project.commit()
    project.git("commit", "-qm", MARKUP, "--allow-empty")
    commits = [f"c{i}" for i in range(20)]
    commits[10] = head = project.git("rev-parse", "HEAD").strip()
    cli.add({"calm": [5] * 20, MARKUP: [10] * 10 + [13] * 10}, commits=commits)
    assert cli("show", "--html=site/index.html").code == 0
    seen = observe(cli.path / "site", OBSERVER)
    assert (seen["rows"], seen["found"], seen["title"]) == (
        [MARKUP, "calm"],
        ["calm"],
        "calm: wall",
    )
    assert (seen["marks"], seen["points"], seen["harm"]) == (1, 20, [0, 0])
    assert seen["changes"] == [f"step +30.0% at {head[:12]} {MARKUP}"]
    assert head[:12] in seen["hover"] and MARKUP in seen["hover"]
    assert 4 < seen["range"][0] < seen["range"][1] < 13
