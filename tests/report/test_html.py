"""The HTML report's content. test_browser.py checks how it lays out."""

import warnings
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import pytest
from sample_results import AWKWARD, awkward, bare, full, run, timed

from pytest_spyre_perf.model import VERDICTS, Bar, Cause, Charts, Metric, Telemetry
from pytest_spyre_perf.report import html
from pytest_spyre_perf.report.text import printable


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
        self.text += "" if self.lasttag == "style" else data

    def values(self, attribute, tag=None):
        return [a[attribute] for t, a in self.elements if attribute in a and tag in (None, t)]


@pytest.fixture(scope="module")
def page():
    return Page(run(timed(), full(), full("b"), notes=("1 orphaned baseline",), against="v1.2"))


def test_every_part_of_a_result_is_shown(page):
    result = full()
    said = [result.reason, result.command, *result.diagnosis, *result.changed, *result.notes]
    said += [cause.name for cause in result.causes]
    said += ["1 orphaned baseline", "v1.2", "+3.9% to +5.7%", "first call of 2.14 s", "model.py:41"]
    said += ["baseline, median", "now, median", "bmm_mul_silu: 4.30 ms", "mean 61.5, peak 63.0"]
    assert [line for line in said if line not in page.text] == []
    assert len(page.values("viewbox", "svg")) == 2 * 5


def test_the_worst_result_comes_first(page):
    assert page.values("data-verdict", "tr") == ["regressed", "regressed", "ok"]


def test_the_page_needs_nothing_else(page):
    assert {tag for tag, _ in page.elements} & {"script", "link", "img", "iframe"} == set()
    assert "://" not in page.source
    assert "@import" not in page.source


def test_ids_are_unique_and_every_reference_to_one_resolves(page):
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    references = page.values("href") + page.values("xlink:href") + page.values("clip-path")
    assert {ref.partition("#")[2].rstrip(")") for ref in references if "#" in ref} <= set(ids)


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
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        page = Page(awkward())
    assert "script" not in {tag for tag, _ in page.elements}
    assert "<b>d</b>" not in page.source
    assert page.source.count("</details>") == 2
    assert f"{printable(AWKWARD)}: 1.00 ms" in page.text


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
    page = Page(run(bare(**fields)))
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
    assert len(page.values("viewbox", "svg")) == 2
    assert "warm-up, 2 samples" in page.text
    assert "the worst 2 results; the other 998" in page.text
    assert len(page.source) < 3_000_000


def test_the_users_matplotlib_settings_are_neither_used_nor_changed():
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        before = matplotlib.rcParams.copy()
        page = Page(run(bare(charts=Charts(samples_ms=(1.0, 2.0)))))
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert "now, median 1.50 ms" in page.text
