"""Each export, by the rules of the tool that reads it."""

import csv
import io
import json
import random
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest
from msgspec.structs import replace

from pytest_spyre_perf.cli import main
from pytest_spyre_perf.model import Charts, Entry, Metric, Result, Results
from pytest_spyre_perf.report.exports.pytest_benchmark import stats

OLD = Path(__file__).parent.parent / "formats" / "results-1.json"
FORMATS = "bencher github-action-benchmark pytest-benchmark pytorch csv spyre-xml spyre-bench"
# How Spyre's ingest script reads a name.
NAME = re.compile(
    r"perf_(.+?)_(wall_clock|cpu|spyre|kernel|memory_transfer|runtime|compiler?|mem_size)"
    r"_(ms|MB)(?:_(.+))?"
)
FIGURES = {"wall": 9.0, "cpu": 2.0, "transfer": 0.5, "memset": 0.25}
RESULT = Result(
    *("t.py::test_granite_prefill", None, "ok", ""),
    {name: Metric(ms, "ms", "ok", 8.0, 0.125, (0.1, 0.2)) for name, ms in FIGURES.items()}
    | {"compile": Metric(3, "s", "ok"), "throughput": Metric(7, "items/s", "ok")},
    *((), (), (), False),
    processes=3,
    inputs="int32[1,64]",
    kernels=(Entry("mm<&>\0", "kernel", 2, 4, 4, pt_util=50), Entry("add", "kernel", 1, 1, 1)),
    charts=Charts((8.0, 9.0, 13.0)),
)


@pytest.fixture
def export(tmp_path, capsys):
    def run(kind, *results):
        whole = Results(1, results or (RESULT,), commit="a" * 40, date="2026-01-02T03:04:05+00:00")
        (path := tmp_path / "results.json").write_bytes(msgspec.json.encode(whole))
        assert main(["export", str(path), "--format", kind]) == 0
        return capsys.readouterr().out

    return run


def cases(text):
    return {
        case.get("name"): (
            case.get("classname"),
            float(case.get("time")),
            {p.get("value") for p in case.iter("property")},
        )
        for case in ElementTree.fromstring(text).iter("testcase")
    }


def test_spyre_s_report_has_a_case_for_each_figure_in_milliseconds(export):
    found = {
        NAME.fullmatch(name).groups(): case for name, case in cases(export("spyre-xml")).items()
    }
    assert {(op, shapes) for op, _, _, shapes in found} == {("granite_prefill_bs1_pl64", "1x64")}
    times = {key[1]: ms for key, (_, ms, _) in found.items()}
    assert times == {
        "wall_clock": 9,
        "cpu": 2,
        "kernel": 5,
        "memory_transfer": 0.75,
        "compile": 3000,
    }
    assert {classname for classname, _, _ in found.values()} == {"spyre_perf_suite.benchmark"}
    assert all("num_runs__3" in tags for _, _, tags in found.values())


def test_tests_that_would_share_a_row_or_look_like_a_metric_keep_their_own(export):
    tests = ["a.py::test_x[1.5]", "b.py::test_x[1-5]", "a.py::test_y_cpu_ms"]
    names = cases(export("spyre-xml", *(replace(RESULT, test=test) for test in tests)))
    assert {NAME.fullmatch(name)[1] for name in names} == {"x_1_5", "x_1_5_2", "y_cpums"}


@pytest.mark.parametrize("kind", ["spyre-xml", "spyre-kernel-xml"])
def test_granite_s_rows_differ_in_their_config_and_mode(export, kind):
    rows = {
        "a.py::test_granite_prefill": ("full_model", "prefill"),
        "b.py::test_granite_prefill": ("full_model_2", "prefill"),
        "a.py::test_granite_decode": ("full_model", "decode"),
        "a.py::test_granite[one_block-decode]": ("one_block", "decode"),
        "a.py::test_granite_mlp": ("mlp", "other"),
    }
    found = cases(export(kind, *(replace(RESULT, test=test) for test in rows)))
    tags = [dict(tag.split("__", 1) for tag in each) for _, _, each in found.values()]
    assert {(each["config"], each["mode"]) for each in tags} == set(rows.values())


@pytest.mark.parametrize("kind", ["bencher", "github-action-benchmark", "pytorch", "csv"])
def test_a_prediction_is_exported_under_its_own_name(export, kind):
    predicted = replace(RESULT, metrics={"device": Metric(1, "ms", "ok", source="predicted")})
    assert "predicted device" in export(kind, predicted)


def test_spyre_s_kernels_have_tags_and_a_total(export):
    (kind, ms, tags), _, (_, total, marks) = cases(export("spyre-kernel-xml")).values()
    assert ("kernel_benchmark" in kind, ms, total) == (True, 4, 5)
    assert {"kernel__mm<&>\\x00", "pt_util__50.0"} < tags
    assert "kernel__Total" in marks


def test_spyre_bench_gets_seconds(export):
    samples = json.loads(export("spyre-bench"))["samples"]
    assert (samples["kernel.time.mean"], samples["compile.time"]) == ([0.005], [3.0])


def test_bencher_gets_nanoseconds_and_short_names(export):
    long = replace(RESULT, test="t" * 2000)
    ((name, (entry,)),) = json.loads(export("bencher", long)).items()
    assert (len(name), list(entry)) == (1024, ["measures"])
    assert json.loads(export("bencher-v0", long)) == {name: entry["measures"]}
    assert entry["measures"]["latency"] == pytest.approx(
        {"value": 9e6, "lower_value": 8.8e6, "upper_value": 9.6e6}
    )


def test_a_file_where_smaller_is_better_holds_no_rate(export):
    rows = json.loads(export("github-action-benchmark"))
    assert {row["unit"] for row in rows} == {"ms", "s"}


def test_pytorch_s_records_leave_out_what_its_uploader_adds(export):
    for record in json.loads(export("pytorch")):
        assert record.keys() == {"benchmark", "model", "metric"}
        assert all(isinstance(value, str) for value in record["metric"]["extra_info"].values())


@pytest.mark.parametrize("test", ["=cmd|'/c calc'!A1", "+1", " @x", "-2"])
def test_a_spreadsheet_runs_no_test_id(export, test):
    rows = list(csv.DictReader(io.StringIO(export("csv", replace(RESULT, test=test)))))
    assert (rows[0]["test"], rows[0]["value"], rows[0]["commit"]) == (f"'{test}", "9.0", "a" * 40)


def test_pytest_benchmark_reads_our_run(export, tmp_path):
    pytest.importorskip("pytest_benchmark")
    (tmp_path / "run.json").write_text(export("pytest-benchmark"))
    command = [sys.executable, "-m", "pytest_benchmark", "compare", "run.json", "--columns=median"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert re.search(r"test_granite_prefill +9\.0000", said.stdout), said


@pytest.mark.parametrize("count", [1, 2, 5, 7, 8, 30])
def test_our_statistics_are_pytest_benchmark_s(count):
    theirs = pytest.importorskip("pytest_benchmark.stats").Stats()
    theirs.data = [random.Random(n).lognormvariate(0, 1) for n in range(count)]
    ours = stats(theirs.data)
    assert {name: ours[name] for name in theirs.fields} == pytest.approx(theirs.as_dict())


@pytest.mark.parametrize("kind", FORMATS.split())
def test_results_of_format_1_export(kind, capsys):
    assert main(["export", str(OLD), "--format", kind]) == 0
    assert re.search("wall|latency|median|total_duration", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("kind", "metric", "value"),
    [("csv", "wall", 9), ("pytest-benchmark", "wall", 9), ("spyre-bench", "device", 5)],
)
def test_an_export_can_be_added_to_a_history(export, cli, kind, metric, value):
    Path("exported").write_text(export(kind))
    assert cli("add", "exported", "--commit=v1").code == 0
    (series,) = [each for each in cli.series() if each["metric"] == metric]
    assert series["points"][0]["value"] == pytest.approx(value)
