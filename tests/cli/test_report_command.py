"""`spyre-perf report`."""

import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from pytest_spyre_perf.cli import main
from pytest_spyre_perf.importers.results import read_results
from pytest_spyre_perf.model import Metric, Result, Results

WALL = {"wall": Metric(10.0, "ms", "ok")}
FINE = Result("test_a.py::test_fine", None, "ok", "wall 10 ms", WALL, (), (), (), failed=False)
SLOW = replace(FINE, test="test_a.py::test_slow", verdict="regressed", reason="+31%", failed=True)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


def write(name, data=b""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return name


def shard(name, *results, **fields):
    return write(name, msgspec.json.encode(Results(1, results, **fields)))


def merged(*files):
    main(["report", *files, "--json", "merged.json"])
    return read_results(Path("merged.json"))


def test_shards_are_merged_and_a_failure_is_printed(capsys):
    status = main(["report", shard("a", FINE), shard("b", SLOW, exit_code=1)])
    printed = capsys.readouterr().out
    assert status == 1
    assert "test_slow regressed: +31%" in printed
    assert printed.endswith("spyre-perf: 1 regressed, 1 ok\n")


@pytest.mark.parametrize(
    ("result", "exit_code", "status"),
    [(FINE, 0, 0), (replace(SLOW, failed=False, accepted=True), 0, 0), (SLOW, 0, 1), (FINE, 1, 1)],
)
def test_the_status_is_that_of_the_run_and_survives_a_second_merge(result, exit_code, status):
    assert main(["report", shard("a", result, exit_code=exit_code), "--json", "b"]) == status
    assert main(["report", "b"]) == status


def test_a_shard_that_selected_no_tests_does_not_fail():
    assert main(["report", shard("a", FINE), shard("b", exit_code=5)]) == 0


@pytest.mark.parametrize("exit_code", [1, 2, 3, -9])
def test_a_shard_that_broke_is_named_in_the_output_and_the_reports(exit_code, capsys):
    files = shard("good.json", FINE), shard("bad.json", exit_code=exit_code)
    assert main(["report", *files, "--markdown", "out.md"]) == 1
    for report in (capsys.readouterr().out, Path("out.md").read_text()):
        assert f"bad.json: pytest exited with status {exit_code}" in report
        assert "good.json" not in report


def test_a_file_given_twice_or_copied_counts_once():
    shutil.copy(shard("a", FINE, SLOW, notes=("an orphan",), against="main"), "copy")
    whole = Results(1, (FINE, SLOW), 1, ("an orphan",), "main", merged=True)
    assert merged("a", "./a", "copy") == whole


def test_one_test_on_two_devices_keeps_both_outcomes(capsys):
    on_cpu, on_card = replace(FINE, device="cpu"), replace(SLOW, test=FINE.test, device="spyre")
    assert merged(shard("a", on_cpu), shard("b", on_card)).results == (on_cpu, on_card)
    printed = capsys.readouterr().out
    assert "test_fine on CPU" in printed
    assert "test_fine on Spyre" in printed


@pytest.mark.parametrize(
    ("results_file", "files", "found"),
    [
        ("one/r.json", ["one/art/t.json", "art/t.json"], "one/art/t.json"),
        ("one/art/r.json", ["one/art/t.json", "art/t.json"], "one/art/t.json"),
        ("one/r.json", ["art/t.json"], "art/t.json"),
        ("one/r.json", [], "art/t.json"),
    ],
)
def test_artifacts_are_linked_where_they_are_now(results_file, files, found):
    for name in files:
        write(name)
    shard(results_file, replace(SLOW, artifacts=("art/t.json",)))
    main(["report", results_file, "--html", "site/index.html"])
    assert f'href="../{found}"' in Path("site/index.html").read_text()


@pytest.mark.parametrize("content", [None, b"", b'{"format": 1, "res', b'{"format": 99}', b"[]"])
def test_a_bad_file_is_named_and_no_partial_report_is_written(content, capsys):
    if content is not None:
        write("bad.json", content)
    assert main(["report", shard("a", FINE), "bad.json", "--markdown", "out.md"]) == 2
    assert "bad.json" in capsys.readouterr().err
    assert not Path("out.md").exists()


def test_a_report_that_cannot_be_written_loses_neither_verdicts_nor_other_reports(capsys):
    targets = ["--json", f"{write('file')}/out.json", "--markdown", "out.md", "--html", "out.html"]
    assert main(["report", shard("a", SLOW), *targets]) == 2
    printed = capsys.readouterr()
    assert "file/out.json could not be written" in printed.err
    for report in (printed.out, Path("out.md").read_text(), Path("out.html").read_text()):
        assert "1 regressed" in report


def test_the_job_summary_is_appended_to(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", write("summary.md", b"earlier\n"))
    main(["report", shard("a", SLOW), "--markdown", "out.md"])
    assert Path("summary.md").read_text() == f"earlier\n\n{Path('out.md').read_text()}"


def test_neither_torch_nor_pytest_is_imported():
    script = (
        "import sys; from pytest_spyre_perf.cli import main; "
        "status = main(['report', 'a', '--markdown', 'out.md', '--html', 'out.html']); "
        "print(status, sorted({'torch', 'pytest'} & set(sys.modules)))"
    )
    shard("a", SLOW)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "1 []"


def test_an_ascii_locale_shows_any_name(project):
    saved = Path(__file__).parent.parent / "formats/results-1.json"
    project.write(saved.read_text().replace("test_step", "test_\\u00e9"), "results.json")
    project.set(PYTHONIOENCODING="ascii")
    run = project.command("report", "results.json")
    assert (run.code, "test_\\xe9" in run.text) == (1, True), run.text


@pytest.mark.parametrize("option", ["--json", "--markdown", "--html"])
def test_an_option_that_lacks_its_path_never_overwrites_a_shard(option, capsys):
    first, second = shard("shard1.json", SLOW), shard("shard2.json", FINE)
    assert main(["report", option, first, second]) == 2
    assert read_results(Path(first)).results == (SLOW,)
    assert "shard1.json holds saved results" in capsys.readouterr().err


def test_merged_results_can_be_made_again_and_code_is_never_overwritten():
    merged(shard("one.json", SLOW))
    assert merged(shard("two.json", FINE)).results == (FINE,)
    assert main(["report", "two.json", "--json", write("test_a.py", b"code")]) == 2
    assert Path("test_a.py").read_bytes() == b"code"
