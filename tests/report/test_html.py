"""The HTML report's content. test_browser.py checks how it lays out."""

import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
from sample_results import AWKWARD, awkward, bare, full, run, timed

from pytest_spyre_perf.model import VERDICTS, Bar, Cause, Charts, Metric, Telemetry
from pytest_spyre_perf.report import html, markdown, text
from pytest_spyre_perf.report.annotations import annotations
from pytest_spyre_perf.report.notes import PREDICTION
from pytest_spyre_perf.text.quantities import printable


class Page(HTMLParser):
    """A rendered report's elements and visible text."""

    def __init__(self, results, page="/project/report.html"):
        super().__init__()
        self.source = html.render(results, page=Path(page), start=Path("/project"))
        self.elements, self.text = [], ""
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += "" if self.lasttag in ("style", "script") else data

    def layers(self, title):
        """The points of a chart, by the labels of its legend."""
        chart = next(c for c in map(json.loads, self.values("data-chart")) if c["title"] == title)
        return {layer["label"]: layer["points"] for layer in chart["layers"]}

    def values(self, attribute, tag=None):
        return [a[attribute] for t, a in self.elements if attribute in a and tag in (None, t)]


@pytest.fixture(scope="module")
def page():
    return Page(run(timed(), full(), full("b"), notes=("1 orphaned baseline",), against="v1.2"))


def test_every_part_of_a_result_is_shown(page):
    result = full()
    said = [result.reason, result.command, *result.diagnosis, *result.changed, *result.notes]
    said += [cause.name for cause in result.causes]
    said += [
        "1 orphaned baseline",
        "v1.2",
        "+3.9% to +5.7%",
        "first call took 2.14 s",
        "model.py:41",
    ]
    said += ["mean 61.5 W, peak 63.0 W", "4.30 ms4.00 ms+7.5%", PREDICTION]
    assert [line for line in said if line not in page.text.replace("\n", "")] == []
    assert len(page.values("data-chart")) == 2 * 6


def test_the_worst_result_comes_first(page):
    assert page.values("data-verdict", "tr") == ["regressed", "regressed", "ok"]


def test_ids_are_unique_and_every_reference_to_one_resolves(page):
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    references = page.values("href")
    assert {ref.partition("#")[2] for ref in references if "#" in ref} <= set(ids)


def test_a_spyre_result_says_spyre_and_labels_an_estimate():
    estimate = Metric(7.0, "ms", "regressed", 5.0, 0.4, (0.3, 0.5), 0.1, source="estimated")
    page = Page(run(timed(device="spyre", metrics={"device": estimate})))
    assert page.text.count("device (estimated)") == page.text.count("7.00 ms") == 2
    assert "Measured on Spyre" in page.text
    assert "cuda" not in page.source.lower()


@pytest.mark.parametrize(
    ("results", "tone"),
    [(run(timed()), "pass"), (run(), "warn"), (run(timed(), exit_code=1), "fail")],
)
def test_only_a_clean_run_is_green(results, tone):
    assert Page(results).values("class", "header") == [tone]


@pytest.mark.parametrize(
    ("artifact", "link"),
    [
        ("spyre-artifacts/t/a.json", "../spyre-artifacts/t/a.json"),
        ("/elsewhere/a.json", "../../elsewhere/a.json"),
        ("out/a b#c?d%[é].json", "a%20b%23c%3Fd%25%5B%C3%A9%5D.json"),
        ("out/scheme:rest", "scheme%3Arest"),
        ("//host/a.json", "../../host/a.json"),
    ],
)
def test_artifacts_are_linked_from_where_the_page_is(artifact, link):
    page = Page(run(bare(artifacts=(artifact,))), "/project/out/report.html")
    assert page.values("href")[-1] == link


def test_ids_names_and_notes_stay_text_even_inside_charts():
    page = Page(awkward())
    assert [tag for tag, _ in page.elements].count("script") == 2
    assert "<b>d</b>" not in page.source
    assert page.source.count("</details>") == 2
    assert page.layers("One call")["top cause"] == [[0, 100, 0, printable(AWKWARD)]]


@pytest.mark.parametrize(
    "fields",
    [
        {"charts": Charts()},
        {"charts": Charts(samples_ms=(1.0,))},
        {"charts": Charts((0.0, 0.0), (0.0,) * 21, (0.0,))},
        {"charts": Charts(baseline_quantiles_ms=(2.0,), warmup_ms=(900.0, 1.0, float("nan")))},
        {"charts": Charts(timeline=(Bar("", "device", 0, 0),))},
        {"telemetry": (Telemetry("0", 0, {}), Telemetry("1", 0, {"busy_percent": 0}))},
        {"causes": (Cause("python", "python", 1.0),)},
        {"metrics": {"speedup": Metric(2.0, "x", "ok", interval=(1.9, 2.1), limit=1.5)}},
        {"metrics": {"wall": Metric(1.0, "ms", "ok", 1.0, 0.0, (0.0, float("inf")), 0.0)}},
    ],
)
def test_a_result_with_few_or_flat_parts_renders(fields):
    page = Page(run(timed(**fields)))
    assert "NaN" not in "".join(page.values("data-chart"))
    assert "as measured" in page.text
    assert "None" not in page.text


def test_every_verdict_is_counted():
    page = Page(run(*(bare(verdict, verdict) for verdict in VERDICTS)))
    assert [verdict for verdict in VERDICTS if f"1 {verdict}" not in page.text] == []


def test_a_thousand_results_are_all_listed_and_only_the_worst_are_charted(monkeypatch):
    monkeypatch.setattr(html, "CHARTED", 2)
    charts = Charts(samples_ms=(1.0, 2.0))
    results = [timed(f"t{n}", charts=charts) for n in range(999)]
    results.append(timed("slow", "regressed", 0.5, charts=Charts(warmup_ms=(2.0, 1.0))))
    page = Page(run(*results))
    assert len(page.values("data-verdict", "tr")) == 1000
    assert len(page.values("data-chart")) == 2
    assert page.layers("Warm-up") == {"warm-up": [[1, 2], [2, 1]]}
    assert "The worst 2 results have charts, and the other 998" in page.text
    assert len(page.source) < 3_000_000


def test_a_chart_agrees_with_the_verdict_and_draws_the_limit():
    wall = Metric(3.09, "ms", "over-budget", 2.0, 0.545, (0.4, 0.7), 0.1, limit=2.5)
    page = Page(run(bare(metrics={"wall": wall}, charts=Charts((8.0, 8.03, 8.1), (2.0,) * 21))))
    layers = page.layers("Wall time per call")
    assert layers["now, 3.09 ms"][10] == [3.09, 50]
    assert layers["limit, 2.50 ms"] == [[2.5, 0], [2.5, 100]]
    assert "scaled to the figures of the verdict" in page.text


def test_every_output_says_that_a_prediction_is_no_measurement(tmp_path):
    device = Metric(0.057, "ms", "regressed", 0.05, 0.14, tolerance=0.1, source="predicted")
    result = full(metrics={"device": device}, kernels=())
    outputs = [Page(run(result)).text, markdown.render(run(result)), text.failure(result)]
    outputs += ["\n".join(text.summary([result])), *annotations([result], tmp_path)]
    assert [PREDICTION in output for output in outputs] == [True] * 5
