"""What the terminal shows: a failure, and the summary."""

import re
from pathlib import Path

import pytest
from sample_results import bare, full, timed

import pytest_spyre_perf
from pytest_spyre_perf.model import Cause, Metric
from pytest_spyre_perf.report import causes, metrics, notes, text

SUITE = """
    class Block(torch.nn.Module):
        def forward(self, x):
            work()
            return x.double().float() if "MS" in os.environ else x + 0

    @pytest.mark.parametrize("size", range(1, 4))
    def test_slow(spyre_profile, size):
        spyre_profile(Block(), torch.ones(size))

    def test_fine(spyre_profile): spyre_profile(work, 1)

    @perf_budget(wall_ms=1)
    def test_wrong(spyre_profile):
        spyre_profile(work)
        assert "MS" not in os.environ
"""


def test_a_run_tells_each_failure_once_and_briefly_even_in_ci(project):
    project.write(SUITE)
    project.record("-k", "not wrong")
    said = project.gate("-k", "not wrong", MS=24, CI="true").text
    failure = re.findall(r"^E .*|^E$", said.split("_ test_slow[2] _")[0], re.MULTILINE)
    assert 8 <= len(failure) <= 17
    assert said.count("accept:   pytest 'test_it.py::test_slow[1]'") == 1
    summary = said.partition("= spyre-perf =")[2].partition("\n==")[0].splitlines()[1:]
    assert len(summary) == 2 + 4 + 2
    assert summary[-1].startswith("spyre-perf: 3 regressed, 1 ok (-v shows")
    verbose = project.gate("-v", "--tb=native", "-k", "wrong or 1", MS=24).text
    assert "ops.txt\n" in verbose and "ops.txt" not in said
    # The test's own assertion took the place of the gate's failure, so the summary tells that.
    assert "test_wrong: over-budget: wall time 24.0 ms is over the limit of 1.00 ms; to" in verbose
    assert "set wall_ms=29" in verbose


def test_only_a_passing_row_says_what_it_would_catch():
    wall = Metric(120.0, "ms", "regressed", 10.0, 11.0, (9.0, 13.0), 0.1, detectable=40.0)
    lines = text.summary([bare("slow", "regressed", metrics={"wall": wall})])
    assert lines[2].split() == ["slow", "120", "ms", "+1100%", "regressed"]


def test_a_row_names_the_deciding_metric_where_no_column_shows_it():
    memory = Metric(80.0, "MB", "regressed", 10.0, 7.0, tolerance=0.1)
    result = timed(verdict="regressed", metrics={**timed().metrics, "memory": memory})
    assert text.summary([result])[2].endswith("regressed: memory +700.0%")


def test_a_note_waits_for_verbose_only_if_it_does_not_bear_on_the_verdict():
    aside, warning = "FLOPs leave out aten::fft", "this is reported and cannot fail"
    results = [timed(f"t{n}", notes=(aside, warning)) for n in range(3)]
    assert text.summary(results)[-2:] == [
        f"t0 and 2 more: note: {warning}",
        "spyre-perf: 3 ok (-v shows 1 more note)",
    ]
    assert f"t0 and 2 more: note: {aside}" in text.summary(results, verbose=True)
    failed = full(notes=(aside, warning))
    assert (aside in text.failure(failed), warning in text.failure(failed)) == (False, True)
    assert aside in text.failure(failed, verbose=True)


def test_a_note_that_the_reason_or_another_note_quotes_is_said_once():
    seen = "part of the call runs on another thread"
    with_remedy = f"{seen}; gate this test with a timed run"
    for failed in (full(notes=(with_remedy, seen)), full(reason=with_remedy, notes=(seen,))):
        assert text.failure(failed).count(seen) == 1
        assert with_remedy in text.failure(failed)


def test_every_aside_is_still_worded_so_in_the_package():
    files = Path(pytest_spyre_perf.__file__).parent.rglob("*.py")
    source = "".join(file.read_text() for file in files if file.name != "notes.py")
    assert [phrase for phrase in notes.ASIDES if phrase not in source] == []


@pytest.mark.parametrize("traced_ms", [(6.0, 3.0, 2.0), (0.5, 0.3, 0.1), (1.0,) * 8])
def test_the_causes_that_are_shown_add_up_to_the_change(traced_ms):
    found = [Cause(f"op{n}", "op", ms, ms / sum(traced_ms)) for n, ms in enumerate(traced_ms)]
    found.append(Cause("0 (Block in Sequential)", "module", 9.0, 1.0))
    said = text.failure(timed(verdict="regressed", change=0.2, causes=tuple(found)))
    shown = re.findall(r"\+([\d.]+) (ms|us) \((\d+)% of the change", said)
    added_ms = sum(float(size) / (1e3 if unit == "us" else 1) for size, unit, _ in shown)
    assert added_ms == pytest.approx(2.0, abs=0.02)
    assert sum(int(share) for *_, share in shown) == pytest.approx(100, abs=2)
    assert "inside:   module 0 (Block in Sequential)\n" in f"{said}\n"


def test_one_of_many_modules_that_changed_alike_is_not_singled_out():
    assert causes.places(bare(causes=(Cause("layers.0 (Block)", "module", 1.0, 0.45),))) == []


def test_a_mean_number_of_calls_is_rounded():
    assert causes.what_changed(Cause("a", "op", 1, calls=(90.8, 4133.2))) == "91 -> 4,133 calls"


@pytest.mark.parametrize(
    ("now", "said"), [("f[9] | f[2]", "f[4] -> f[9]"), ("f[4] | f[3]", "2 calls as before")]
)
def test_only_a_change_in_the_costliest_inputs_is_told(now, said):
    cause = Cause("a", "op", 1, calls=(2, 2), inputs=("f[4] | f[2]", now))
    assert causes.what_changed(cause) == said


def test_a_limit_is_shown_beside_the_time_that_was_held_against_it():
    wall = Metric(4.6, "ms", "over-budget", 4.5, 0.02, limit=5.0, raw=5.2)
    row = metrics.cells("wall", wall)
    assert (row.now, row.baseline, row.change) == ("5.20 ms", "", "")


def test_a_large_change_that_is_too_small_to_count_is_not_called_ok():
    memory = Metric(0.8, "MB", "ok", 0.1, 7.0, tolerance=0.1)
    assert metrics.cells("memory", memory).verdict == "too small to count"


def test_verbose_sets_each_kernels_time_beside_its_prediction():
    said = "\n".join(text.summary([full()], verbose=True))
    assert re.search(r"bmm_mul_silu +1 +4.30 ms +4.00 ms +\+7.5%", said)
    assert notes.PREDICTION in said
    assert "predicted" not in "\n".join(text.summary([full()]))


def test_a_failure_names_a_leak_beside_the_time_and_the_callers_of_a_helper():
    found = [Cause("python", "python", 0.7, 0.34, source="util.py:2", callers=("model.py:9",))]
    found += [Cause(f"op{n}", "op", 0.65, 0.33) for n in range(2)]
    found += [Cause("leak", "memory", 0, 1.0, source="model.py:4", detail="2.00 kB is kept")]
    leak = Metric(2 / 1024, "MB", "regressed", 0.0, tolerance=0.5)
    figures = {**timed(verdict="regressed", change=0.2).metrics, "leak": leak}
    said = text.failure(bare(verdict="regressed", causes=tuple(found), metrics=figures))
    assert "called from model.py:9" in said
    assert re.search(r"leak +2.00 kB +0 MB +\+2.00 kB +regressed", said)
    assert said.endswith("leak   2.00 kB is kept")
