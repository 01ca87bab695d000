"""Other tools' results are diffed, gated and added to a history."""

import json
import os
import random
from pathlib import Path

import peer_files
import pytest
from pytest import approx

from pytest_spyre_perf.cli import main

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 25))
every = pytest.mark.parametrize("make", peer_files.EVERY, ids=lambda make: make.__name__)


@pytest.fixture
def diff(project, capsys):
    def run(old, new, encoding="utf-8"):
        for name, content in (("old.json", old), ("new.json", new)):
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            Path(name).write_text(text, encoding, "replace")
        capsys.readouterr()
        code = main(["diff", "old.json", "new.json", "--json"])
        said = capsys.readouterr()
        return code, json.loads(said.out) if said.out else said.err

    return run


@every
def test_diff_fails_only_what_got_slower(diff, make):
    metric, value = peer_files.EVERY[make]
    code, found = diff(make(), make(1.5), "utf-16")
    assert (code, found["metrics"][metric]["verdict"]) == (1, "regressed")
    assert found["metrics"][metric]["baseline"] == approx(value)
    assert [diff(make(), make(slow))[1]["verdict"] for slow in (1, 0.5)] == ["ok", "improved"]


@every
def test_each_goes_into_a_history(cli, make):
    Path("r.json").write_text(json.dumps(make()))
    assert cli("add", "r.json", "--commit=v1").code == 0
    metric, value = peer_files.EVERY[make]
    assert next(s for s in cli.series() if s["metric"] == metric)["points"][0]["value"] == approx(
        value
    )


def test_a_test_gates_each_benchmark_of_each_file(project):
    names = [make.__name__ for make in peer_files.EVERY]
    project.write(f"""
        import json, peer_files

        @pytest.mark.parametrize("tool", {names})
        def test_it(spyre_profile, tmp_path, tool):
            content = getattr(peer_files, tool)(float(os.environ.get("SLOW", 1)))
            (tmp_path / "r.json").write_text(json.dumps(content))
            spyre_profile.load(tmp_path / "r.json")
    """)
    recorded = project.record()
    assert {"test_it[pytest_benchmark]:t.py::b1", "test_it[google]:BM/0"} < set(recorded.results)
    assert "one sample" in recorded.notes("test_it[vllm_throughput]")
    assert "one sample" not in recorded.notes("test_it[vllm_latency]")
    for slow, verdict in ((1, "ok"), (1.5, "regressed"), (0.5, "improved")):
        assert list(project.run(SLOW=slow).verdicts.values()) == [verdict] * (len(names) + 1)


def test_a_benchmark_that_failed_or_vanished_is_told(diff):
    failed = peer_files.google(count=2)
    failed["benchmarks"][0] |= {"error_occurred": True, "error_message": "no card"}
    code, found = diff(peer_files.google(count=3), failed)
    assert (code, [r["verdict"] for r in found["results"]]) == (2, ["error", "not-compared", "ok"])
    assert "share no measurement" in diff(peer_files.google(), peer_files.pytest_benchmark())[1]


def test_appended_lines_are_repeats(diff):
    old, new = (
        "\n".join(json.dumps(peer_files.vllm_serve(s * n)) for n in (1, 1.01, 0.99)) for s in (1, 2)
    )
    code, found = diff(old, new)
    assert (code, found["notes"]) == (1, [])


def served(input_len=128, slow=1.0, **more):
    """One run of 100 prompts, whose totals are a little under what was asked for."""
    sizes = {"total_input_tokens": 100 * input_len - 90, "total_output_tokens": 12_750}
    return peer_files.vllm_serve(slow) | {"num_prompts": 100, "completed": 100} | sizes | more


def lines(*runs):
    return "\n".join(map(json.dumps, runs))


@pytest.mark.parametrize(
    "loss",
    [{"completed": 40}, {"completed": 40, "failed": 0}, {"failed": 60}, {"errors": ["late"] * 60}],
)
def test_a_run_that_lost_requests_is_never_a_result(diff, cli, loss):
    lossy = served(slow=0.5, **loss)
    code, found = diff(served(), lossy)
    assert (code, found["verdict"], "60 of 100 requests" in found["reason"]) == (2, "error", True)
    done = cli("add", "new.json", "--commit=v1")
    assert (done.code, "60 of 100 requests" in done.err) == (2, True)
    code, said = diff(lossy, served())
    assert (code, "60 of 100 requests" in said) == (2, True)


def test_a_failed_load_among_others_is_named_as_it_is_left_out(cli):
    Path("r.json").write_text(lines(served(), served(512, failed=1)))
    done = cli("add", "r.json", "--commit=v1")
    assert (done.code, "~512 output_len~128: 1 of 100 requests" in done.err) == (0, True)
    assert len({series["test"] for series in cli.series()}) == 1


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("total_input_tokens", (12_800, 51_200, 102_400)),
        ("total_output_tokens", (10_000, 12_800, 15_000)),
        ("burstiness", (0.5, 1, 2)),
        ("backend", ("openai", "openai-chat", "vllm")),
        ("tp", ("1", "2", "4")),
    ],
)
def test_each_load_of_a_file_is_a_benchmark_of_its_own(diff, key, values):
    old = [served(slow=n, **{key: value}) for n, value in enumerate(values, 1)]
    new = [old[2], served(slow=4, **{key: values[1]}), old[0]]
    code, found = diff(lines(*old), lines(*new))
    assert (code, [r["verdict"] for r in found["results"]]) == (1, ["regressed", "ok", "ok"])
    assert found["metrics"]["per_token"]["change"] == approx(1)


def test_files_of_different_loads_are_neither_compared_nor_merged(diff, cli):
    code, said = diff(served(1024), served(128, slow=0.5))
    assert (code, "input_len~1024" in said, "input_len~128" in said) == (2, True, True)
    assert main(["diff", "old.json", "new.json", "--compare-anyway"]) == 0
    cli("add", "old.json", "new.json", "--commit=v1")
    assert {len(series["points"]) for series in cli.series()} == {1}
    assert diff(served(), served(total_output_tokens=12_400, version="2"))[0] == 0


def test_repeats_that_are_far_apart_give_an_error_and_one_outlier_does_not(diff):
    steady = lines(*(served(slow=slow) for slow in (1, 1.01, 5)))
    code, found = diff(steady, lines(*(served(slow=slow) for slow in (1, 4, 16))))
    assert (code, "too far apart" in found["reason"]) == (2, True)
    code, found = diff(steady, lines(*(served(slow=slow) for slow in (2, 2.02, 9))))
    assert (code, found["metrics"]["per_token"]["interval"][1] < 1.5) == (1, True)
    long_tail = served(std_ttft_ms=8000)
    assert diff(long_tail, long_tail)[1]["metrics"]["first_token"]["interval"][1] < 2


def measured_on(python="3.11.7", cpu="Chip A", slow=1.0, node="lab"):
    machine = {"node": node, "python_version": python, "cpu": {"brand_raw": cpu}}
    return peer_files.pytest_benchmark(slow, count=1) | {"machine_info": machine}


def add_day(cli, day, *files):
    for number, content in enumerate(files):
        Path(f"{number}.json").write_text(json.dumps(content))
    names = [f"{number}.json" for number in range(len(files))]
    assert cli("add", *names, f"--commit=c{day}", f"--date=2026-01-{day + 10}").code == 0


def test_each_python_has_its_own_series_whatever_the_host_is_called(cli):
    for day in range(10):
        slow = {"3.11.7": 1, "3.12.1": 1.6 if day >= 5 else 1, "3.13.0": 1}
        add_day(cli, day, *(measured_on(p, slow=s, node=f"job{day}") for p, s in slow.items()))
    (step,) = cli.changes()
    assert (len(cli.series()), step["commit"], step["key"]) == (3, "c5", "Chip A, CPython 3.12")
    assert "on Chip A, CPython 3.12 ==\nc5" in cli("changes").out


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (measured_on(), measured_on(cpu="Chip B", slow=2), "Chip B"),
        (peer_files.google(), peer_files.google(2) | {"context": {"num_cpus": 2}}, "2 cores"),
    ],
    ids=["pytest-benchmark", "google"],
)
def test_other_hardware_starts_a_new_series_and_is_named(cli, before, after, named):
    for day in range(10):
        add_day(cli, day, before if day < 5 else after)
    done = cli("changes")
    assert (done.code, "bisect" in done.out) == (0, False)
    assert named in done.out.partition("at c5 the machine changed")[2]


@pytest.mark.parametrize("other", [{"cpu": "Chip B"}, {"python": "3.12.1"}])
def test_files_of_different_machines_are_compared_only_on_request(diff, other):
    code, said = diff(measured_on(), measured_on(slow=2, **other))
    assert (code, "different machines" in said) == (2, True)
    assert main(["diff", "old.json", "new.json", "--compare-anyway"]) == 1
    assert diff(measured_on(), measured_on("3.11.9", node="other"))[0] == 0


def test_runs_that_were_joined_in_one_file_are_refused_and_not_half_read(diff):
    twice = peer_files.pytest_benchmark()
    assert "2 runs in a row" in diff(twice, lines(twice, twice))[1]
    assert "2 benchmarks named" in diff(twice, twice | {"benchmarks": twice["benchmarks"] * 2})[1]


def test_a_test_does_not_gate_a_file_by_the_baseline_of_another_machine_or_load(project):
    project.write("def test_it(spyre_profile): spyre_profile.load('r.json')")
    for before, after, named in (
        (measured_on(), measured_on(cpu="Chip B"), "Chip B"),
        (served(1024), served(128), "input_len~128"),
    ):
        Path("r.json").write_text(json.dumps(before))
        project.record()
        Path("r.json").write_text(json.dumps(after))
        result = project.gate().only
        assert (result["verdict"], named in result["reason"]) == ("not-compared", True)


def test_a_baseline_that_names_no_machine_still_gates_a_file_that_does(project):
    project.write("def test_it(spyre_profile): spyre_profile.load('r.json')")
    Path("r.json").write_text(json.dumps(peer_files.pytest_benchmark(count=1)))
    project.record()
    Path("r.json").write_text(json.dumps(measured_on(slow=2)))
    assert project.gate().only["verdict"] == "regressed"


@pytest.mark.parametrize(
    ("name", "old", "new", "code"),
    [("wait", 0, 1, 1), ("wait", 1, 0, 0), ("throughput", 1, 0, 1), ("throughput", 0, 1, 0)],
)
def test_a_change_from_or_to_zero_has_no_interval(diff, name, old, new, code):
    status, found = diff({"samples": {name: [old]}}, {"samples": {name: [new]}})
    assert (status, found["metrics"][name].get("interval")) == (code, None)


def mutated(value, draw):
    """With one field somewhere dropped or replaced."""
    if not isinstance(value, dict | list) or not value or draw.random() < 0.1:
        return draw.choice(
            [None, -1, 0, 1e308, float("nan"), "", "x\0\ud800", [], {}, [[]], True, 10**400]
        )
    copy = value.copy()
    key = draw.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if draw.random() < 0.15:
        del copy[key]
    else:
        copy[key] = mutated(copy[key], draw)
    return copy


def test_no_damaged_file_or_record_crashes_a_command(cli, diff):
    draw, codes = random.Random(0), set()
    ours = json.loads((Path(__file__).parents[1] / "formats/results-1.json").read_text())
    for number, whole in enumerate([*(make() for make in peer_files.EVERY), ours] * ROUNDS):
        codes.add(diff(whole, mutated(whole, draw))[0])
        codes.add(cli("add", "new.json", f"--commit=c{number}").code)
    for record in cli.path.glob("spyre-history/runs/*/*"):
        record.write_text(json.dumps(mutated(json.loads(record.read_text()), draw)))
    codes |= {cli("changes").code, cli("show", "--html=page.html").code}
    assert {0, 2} <= codes <= {0, 1, 2}
