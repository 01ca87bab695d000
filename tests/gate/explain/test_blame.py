"""Which line a failure blames, and what is no failure of the code at all."""

import json
from pathlib import Path

import pytest

MODEL = """
    import torch

    def is_name(key):
        text = str(key)
        return text.isidentifier()

    def scale(x):
        return x.lgamma()

    def spare(x):
        return [x.erfinv() for _ in range(100)]

    def check(keys):
        for key in keys:
            is_name(key)

    def step(x):
        check(range(20))
        {}
        return scale(x @ x)
"""
TEST = """
    from model import step

    def test_it(spyre_profile):
        x = torch.ones({size}, {size})
        spyre_profile({call})
"""


def write(project, line="pass", size=64, call="step, x"):
    project.real_time().write(MODEL.format(line), "model.py")
    project.write(TEST.format(size=size, call=call))


def gate(project):
    return project.run("--spyre-work-only").only


@pytest.mark.parametrize("line", ["check(range(5000))", "for _ in range(50): scale(x)"])
def test_the_line_that_calls_a_shared_helper_more_is_blamed(project, line):
    write(project, call="lambda: step(x)")
    project.record("--spyre-work-only")
    write(project, line, call="lambda: step(x)")
    cause = gate(project)["causes"][0]
    assert (cause["code"], cause["callers"]) == (line, ["test_it.py:9"])


@pytest.mark.parametrize("committed_first", [True, False])
def test_the_new_caller_of_a_helper_that_never_ran_is_blamed(project, committed_first):
    write(project)
    project.commit()
    if not committed_first:
        write(project, "x = x")
    project.record("--spyre-work-only")
    project.commit()
    write(project, line := "spare(x)")
    assert gate(project)["causes"][0]["code"] == line


def test_a_line_that_takes_longer_in_fewer_steps_is_blamed(project):
    write(project, "check(range(20))")
    project.record("--spyre-work-only")
    write(project, line := "sum(range(5_000_000))")
    assert [cause["code"] for cause in gate(project)["causes"]] == [line]


def test_a_library_installed_beside_the_user_s_files_is_not_blamed(project):
    project.write("def spin(x): return [x.lgamma() for _ in range(50)]", "spinner/__init__.py")
    project.write("spinner/__init__.py,,", "spinner-1.0.dist-info/RECORD")
    write(project)
    project.record("--spyre-work-only")
    write(project, line := "import spinner; spinner.spin(x)")
    assert gate(project)["causes"][0]["code"] == line


def test_a_keyword_in_place_of_a_position_is_the_same_workload(project):
    write(project)
    project.record("--spyre-work-only")
    write(project, call="step, x=x")
    assert gate(project)["verdict"] == "ok"


@pytest.mark.parametrize("call", ["lambda: step(x)", "lambda: step(torch.ones({0}, {0}))"])
def test_a_shape_that_a_lambda_brings_along_is_part_of_the_workload(project, call):
    write(project, call=call.format(64))
    Path("old.json").write_text(json.dumps(project.record("--spyre-work-only").report))
    write(project, size=512, call=call.format(512))
    result = gate(project)
    assert (result["failed"], result["verdict"]) == (True, "not-compared")
    assert result["reason"].startswith("workload changed") and "512" in result["reason"]
    diff = project.command("diff", "old.json", project.outside / "results.json")
    assert diff.code == 2 and result["reason"] in diff.text


def test_a_graph_break_inside_torch_is_shown_at_the_user_s_line(project):
    call = "torch.compile(step, backend='eager'), x"
    write(project, call=call)
    project.record("--spyre-work-only")
    write(project, "x = torch.nn.Sequential(torch.nn.LSTM(64, 64))(x)[0]", call=call)
    breaks = [note for note in gate(project)["notes"] if "graph break" in note]
    assert breaks and all("model.py:20" in note for note in breaks)


def test_a_change_in_an_op_that_cannot_be_counted_does_not_pass_untimed(project):
    project.real_time().write("""
        @torch.library.custom_op("own::spin", mutates_args=())
        def spin(x: torch.Tensor, turns: int) -> torch.Tensor:
            return x.clone()

        def test_it(spyre_profile):
            x, turns = torch.ones(512, 512), int(os.environ.get("TURNS", 1))
            spyre_profile(lambda: (x @ x, spin(x[0], turns)))
    """)
    project.record("--spyre-work-only")
    assert gate(project)["verdict"] == "ok"
    changed = project.run("--spyre-work-only", TURNS=100).only
    assert changed["failed"] and "own::spin" in changed["reason"]


def test_an_upgrade_that_leaves_the_work_alone_is_said_first(one_test):
    one_test.record()
    one_test.edit_baselines(lambda b: b["environment"]["shown"].update(python="3.0.1"))
    red = one_test.gate(MS=20).only
    assert "the same work as before the upgrade (python 3.0.1 -> " in red["reason"]
    assert red["diagnosis"][0].startswith("an upgrade may be the cause")


def test_a_baseline_of_another_mode_names_the_option_that_it_was_recorded_with(one_test):
    one_test.record("--spyre-work-only")
    assert "recorded with --spyre-work-only; run that way" in one_test.gate().only["reason"]
