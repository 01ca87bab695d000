"""The pull-request comment, read the way a Markdown renderer reads it."""

import re

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from sample_results import AWKWARD, awkward, bare, full, run, timed

from pytest_spyre_perf.model import Metric
from pytest_spyre_perf.report.markdown import MARKER, render
from pytest_spyre_perf.text.quantities import printable

GITHUB_LIMIT = 65_536
GREEN = "\N{WHITE HEAVY CHECK MARK}"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def headline(results):
    return render(results).splitlines()[1]


def test_the_marker_comes_first_and_the_headline_counts_each_verdict():
    marker, title = render(run(timed(), full(), timed("b"))).splitlines()[:2]
    assert marker == MARKER
    assert title.endswith("1 of 3 failed: 1 regressed, 2 ok")


def test_the_worst_result_comes_first():
    results = run(timed("fine"), timed("slow", "regressed", 0.2), timed("slower", "regressed", 0.9))
    assert re.findall(r"^\| `(\w+)`", render(results), re.MULTILINE) == ["slower", "slow", "fine"]


def test_the_fold_holds_all_that_explains_a_failure():
    result = full()
    fold = PARSER.render(render(run(result))).partition("<details>")[2].partition("</details>")[0]
    shown = re.sub("<[^>]*>", "", fold).replace("&gt;", ">")
    said = [result.reason, result.command, *result.diagnosis, *result.changed, *result.notes]
    said += [*result.artifacts, "model.py:38", "bmm_mul_silu", "layers.3.mlp (GatedMLP)"]
    assert [line for line in said if line not in shown] == []


def test_the_row_shows_the_metric_that_decided():
    assert "| device | 5.71 ms | 5.45 ms | +4.8% (+3.9% to +5.7%) | +2% |" in render(run(full()))


def test_notes_of_the_run_and_the_base_revision_are_shown():
    comment = render(run(timed(), notes=("2 baselines were loosened",), against="origin/main"))
    assert "- 2 baselines were loosened" in comment
    assert "Compared with `origin/main`" in comment


def test_a_remark_shared_by_passing_tests_is_shown_once():
    comment = render(run(*(timed(f"t{n}", notes=("a new graph break",)) for n in range(3))))
    assert comment.count("a new graph break") == 1
    assert "`t0` and 2 more: a new graph break" in comment


def test_a_clean_run_is_green():
    assert GREEN in headline(run(timed(), timed("b", "improved", -0.3)))


@pytest.mark.parametrize(
    ("results", "said"),
    [
        (run(), "Nothing was measured"),
        (run(exit_code=5), "no test was selected"),
        (run(exit_code=2), "nothing was measured"),
        (run(timed(), exit_code=1), "a test failed for another reason"),
        (run(full(), exit_code=2), "interrupted"),
        (run(timed(), exit_code=-9), "status -9"),
        (run(full(), exit_code=0), "1 of 1 failed"),
        (run(bare(verdict="not-compared")), "1 not-compared"),
        (run(full(failed=False, accepted=True)), "regressed (accepted)"),
    ],
)
def test_any_other_run_is_not_green_and_says_why(results, said):
    assert GREEN not in render(results)
    assert said in render(results)


def test_an_estimated_device_time_is_labelled_wherever_it_appears():
    estimate = Metric(7.77, "ms", "regressed", 5.0, 0.55, (0.4, 0.7), 0.1, source="estimated")
    comment = render(run(full(metrics={"device": estimate})))
    labelled = ["(estimated)" in line for line in comment.splitlines() if "7.77 ms" in line]
    assert labelled == [True]
    assert "Spyre" in comment
    assert "cuda" not in comment.lower()


def test_one_test_on_two_devices_is_told_apart():
    comment = render(run(timed("t", device="cpu"), timed("t", device="spyre")))
    assert "`t on CPU`" in comment
    assert "`t on Spyre`" in comment


@pytest.mark.parametrize("filler", ["x", "模", "`", "|", "<", "\n"])
def test_a_thousand_failures_with_long_ids_fit_and_are_all_counted(filler):
    failures = [timed(f"t{n}[{filler * 400}]", "regressed", 0.2 + n) for n in range(1000)]
    comment = render(run(*failures, notes=tuple(f"{n} {filler * 900}" for n in range(300))))
    assert len(comment.encode()) < GITHUB_LIMIT - 1000
    assert "1,000 of 1,000 failed: 1000 regressed" in comment
    assert "<code>t999[" in comment
    assert comment.count("<details>") == comment.count("</details>")
    left_out = int(re.search(r"Left out to fit a comment: (\d+) more results", comment)[1])
    assert comment.count("**regressed** |") + left_out == 1000


def test_passing_tests_give_way_to_the_details_of_a_failure():
    comment = render(run(*(timed(f"tests/test_ops.py::test_{n}") for n in range(999)), full()))
    assert len(comment.encode()) < GITHUB_LIMIT - 1000
    assert full().command in comment
    assert "more results" in comment


def test_one_huge_result_keeps_its_details_and_loses_no_half_command():
    metrics = {f"{n}{'m' * 900}": Metric(1.0, "ms", "ok") for n in range(500)}
    result = full("t" * 99_000, reason="r" * 99_000, notes=("n" * 900,) * 500, metrics=metrics)
    comment = render(run(result))
    assert len(comment.encode()) < GITHUB_LIMIT - 1000
    assert "bmm_mul_silu" in comment
    assert "```" not in comment


def test_ids_names_and_notes_stay_text():
    blocks = PARSER.parse(render(awkward()))
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    prose = " ".join(span.content for span in spans if span.type == "text")
    assert re.findall(r"[@#$|`<]|www\.|:tada:", prose) == []
    markup = "".join(block.content for block in blocks if block.type == "html_block")
    own = {
        MARKER,
        *(f"<{end}{tag}>" for tag in ("details", "summary", "code") for end in ("", "/")),
    }
    assert set(re.findall("<[^>]*>", markup)) == own


def test_an_awkward_id_and_its_command_survive_whole():
    result = full(f"t[{AWKWARD}]")
    blocks = PARSER.parse(render(run(result)))
    assert printable(result.test) in [s.content for b in blocks for s in b.children or ()]
    assert [b.content for b in blocks if b.type == "fence"] == [printable(result.command) + "\n"]


def test_code_in_a_message_stays_whole_and_a_green_row_says_what_it_catches():
    green = timed(notes=("measure `lambda: list(fn())`; then go on",))
    green = replace(green, metrics={"wall": replace(green.metrics["wall"], detectable=0.13)})
    comment = render(run(green))
    assert "measure `lambda: list(fn())`; then" in comment
    assert "(would catch +13%)" in comment
