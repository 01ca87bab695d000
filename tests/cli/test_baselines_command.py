"""`spyre-perf baselines`."""

import json

import pytest

SOURCE = "def test_{}(spyre_profile): spyre_profile(work)\n"


@pytest.mark.slow
def test_orphans_are_removed_only_on_request_and_on_evidence(project):
    project.write("[pytest]\nspyre_baseline_dir = baselines", "pytest.ini")
    project.write(SOURCE.format("kept") + SOURCE.format("renamed"))
    deleted = project.write(SOURCE.format("deleted"), "test_deleted.py")
    project.write(SOURCE.format("broken"), "test_broken.py")
    project.record()
    project.write(SOURCE.format("kept"))
    project.write("import nothing_of_the_kind", "test_broken.py")
    deleted.unlink()
    listed = project.command("baselines", "list")
    assert (listed.code, listed.text.count("2.00 ms")) == (0, 4)
    assert project.command("baselines", "prune", "--dry-run").text.count("would remove") == 2
    assert len(project.baselines()) == 4
    pruned = project.command("baselines", "prune")
    assert (pruned.code, "test_broken.py cannot be collected" in pruned.text) == (2, True)
    assert sorted(path.stem for path in project.baselines()) == ["test_broken", "test_kept"]


def test_accept_stores_what_ci_measured(one_test):
    one_test.record()
    before, results = one_test.baselines(), one_test.outside / "results.json"
    one_test.gate(MS=2.1)
    assert "left as it is" in one_test.command("baselines", "accept", results).text
    assert one_test.baselines() == before
    assert one_test.gate(MS=6).code == 1
    accepted = one_test.command("baselines", "accept", results)
    assert (accepted.code, "under three processes" in accepted.text) == (0, True)
    assert one_test.gate(MS=6).only["verdict"] == "ok"


def test_no_results_file_can_write_outside_the_store(one_test):
    report = one_test.gate().report
    candidate = report["results"][0]["candidate"]
    candidate["test"] = "../../escape.py::../../x"
    candidate["environment"]["machine"] = "../.."
    one_test.write(json.dumps(report), "edited.json")
    assert one_test.command("baselines", "accept", "edited.json").code == 0
    assert len(one_test.baselines()) == 1
    refused = one_test.command("baselines", "accept", "pytest.ini")
    assert (refused.code, refused.text.count("\n")) == (2, 1)
