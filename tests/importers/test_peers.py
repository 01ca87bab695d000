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
    assert (
        "requests failed"
        in diff(peer_files.vllm_serve(), peer_files.vllm_serve() | {"failed": 3})[1]
    )
    assert "share no measurement" in diff(peer_files.google(), peer_files.pytest_benchmark())[1]


def test_appended_lines_are_repeats(diff):
    old, new = (
        "\n".join(json.dumps(peer_files.vllm_serve(s * n)) for n in (1, 1.01, 0.99)) for s in (1, 2)
    )
    code, found = diff(old, new)
    assert (code, found["notes"]) == (1, [])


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
