"""The stand-in card with a `torch_spyre` package, which behaves as the real one's source does."""

import getpass
import json
import shutil
import socket

import pytest
import torch
from pytest import approx

pytestmark = pytest.mark.skipif(
    not shutil.which("g++") or torch.__version__ < (2, 13), reason="it needs g++ and torch 2.13"
)
DEVICE_ONLY = """
    pytestmark = perf_budget(tolerance={"wall": None, "cpu": None, "device": "2%"})
"""
PLAIN = (
    DEVICE_ONLY
    + """
    def test_it(spyre_profile): spyre_profile(card.launch, "mm", 2)
"""
)


@pytest.fixture
def card(project):
    project.with_card(package=True)
    project.write("[pytest]\nspyre_max_time = 0.1", "pytest.ini")
    return project


def test_eager_ops_are_no_compiles_of_the_user_s_code(card):
    card.write(
        DEVICE_ONLY
        + """
    class Net(torch.nn.Module):
        def forward(self, x): return torch.relu(x + x)
    net, x = torch.nn.Sequential(Net()), torch.ones(4).to("spyre")

    @perf_budget(parts={"0": "10%"})
    @pytest.mark.parametrize("turn", ["first", "second"])
    def test_eager(spyre_profile, turn): spyre_profile(net, x)

    def test_compiled(spyre_profile):
        layer = torch.compile(torch.nn.Linear(2, 2), backend="eager")
        spyre_profile(lambda: (layer(torch.ones(2)), x + x))
    """
    )
    results = card.record().results
    first, second = (results[f"test_eager[{turn}]"] for turn in ("first", "second"))
    assert first["metrics"]["part:0"]["value"] == approx(0.1, rel=0.02)  # Its two kernels.
    assert "compilation" not in first["candidate"]
    assert ("op_compile" in first["metrics"], "op_compile" in second["metrics"]) == (True, False)
    compiled = results["test_compiled"]["candidate"]
    assert "module" not in {entry["kind"] for entry in compiled["profile"]["entries"]}
    assert "compilation" in compiled
    again = card.gate("-k", "eager")
    assert (set(again.verdicts.values()), "recompile" in again.text) == ({"ok"}, False)


def test_each_process_draws_its_own_plan_and_one_plan_proves_no_slowdown(card):
    card.set(LAYOUT_SOLVER="cpsat")
    card.write(
        DEVICE_ONLY
        + """
    from torch_spyre import compiler

    def draw():
        with open("draws", "a") as log:
            log.write("x")
        return float(os.environ.get("MS") or [2, 2.2, 1.9][os.path.getsize("draws") % 3])

    def test_it(spyre_profile): spyre_profile(compiler.kernel("mm", draw))
    """
    )
    recorded = card.run("--spyre-baseline-update", "--spyre-runs=3")
    assert (card.path / "draws").read_text() == "xxx"
    assert "3 different plans" in recorded.notes("test_it")
    unlucky = card.run(MS=2.15).only
    assert (unlucky["verdict"], unlucky["processes"]) == ("suspect", 3)
    card.record(MS=2)
    alone = card.gate(MS=2.2).only
    assert (alone["verdict"], "plans vary" in alone["reason"]) == ("suspect", True)


def test_a_slow_kernel_leads_to_its_line_with_its_utilisation_and_passes(card):
    card.write(
        DEVICE_ONLY
        + """
    from torch_spyre import compiler

    def test_it(spyre_profile):
        torch.compile(torch.relu, backend="eager")(torch.ones(1))
        kernel = compiler.kernel("mm", lambda: float(os.environ.get("MS", 2)))  # The model.
        spyre_profile(kernel)
    """
    )
    assert "--spyre-core-mhz" in card.record().notes("test_it")
    red = card.gate("--spyre-core-mhz=1000", MS=4).only
    assert red["causes"][0]["code"].endswith("# The model.")
    assert red["kernels"][0]["pt_util"] == approx(25, rel=0.01)
    assert "PT-array utilisation of mm: 25%" in red["diagnosis"]
    assert red["candidate"]["compilation"]["passes_s"] == {
        "Layout:solve": 0.03,
        "Layout:tile": 0.01,
    }
    (table,) = (path for path in red["artifacts"] if path.endswith("compile.txt"))
    assert "pass Layout:solve" in (card.path / table).read_text()


def test_estimated_timestamps_record_and_gate_the_host_alone(card):
    card.write(PLAIN)
    recorded = card.record(STANDIN_ESTIMATED=1).only
    assert "device" not in recorded["candidate"]["processes"][0]["metrics"]
    gated = card.gate(STANDIN_ESTIMATED=1).only
    assert (gated["verdict"], "estimated the kernels" in gated["reason"]) == ("not-compared", True)


def test_the_key_is_what_the_compiler_read(card):
    card.write("# Versions\nibm-flex:1.2:rc\n", "versions")
    card.write(
        PLAIN
        + """
    def test_late(spyre_profile, monkeypatch):
        monkeypatch.setenv("SENCORES", "4")
        spyre_profile(card.launch, "mm", 2)

    def test_patched(spyre_profile):
        from torch_spyre._inductor import config
        with config.patch(sencores=8):
            spyre_profile(card.launch, "mm", 2)
    """
    )
    run = card.record(AIU_WORLD_SIZE=2, LIB_VERSION_FILE="versions")
    plain, late, patched = (r["environment"]["settings"] for r in run.results.values())
    assert plain == late == {"threads": "1", "tracing": "on"}
    assert patched == plain | {"config.sencores": "8"}
    assert "SENCORES changed after torch was imported" in run.notes("test_late")
    card.write("ibm-flex:1.3\n", "versions")
    upgraded = card.gate(
        "-k",
        "test_it and not late and not patched",
        LIB_VERSION_FILE="versions",
        STANDIN_NEW_DEFAULT=1,
    ).only
    assert upgraded["verdict"] == "ok"
    assert {"ibm-flex 1.2:rc -> 1.3", "config.unroll_loops False -> True"} == {*upgraded["changed"]}
    card.write("import os\nos.environ['SENCORES'] = '4'", "conftest.py")
    assert "SENCORES is 4" in card.gate(fresh=True).results["test_it"]["reason"]


def test_a_faulted_stream_records_nothing_and_ends_the_measuring(card):
    card.write(
        DEVICE_ONLY
        + """
    from torch_spyre import _C

    def test_faults(spyre_profile):
        spyre_profile(setattr, _C, "state", _C.SpyreDeviceState.StreamError)

    def test_next(spyre_profile): spyre_profile(open, "called", "w")
    """
    )
    run = card.gate("--spyre-baseline-update")
    assert all("StreamError" in result["reason"] for result in run.results.values())
    assert list(run.verdicts.values()) == ["error", "error"]
    assert not card.baselines()
    assert not (card.path / "called").exists()


@pytest.mark.slow
def test_the_self_test_holds_and_names_nobody(card):
    done = card.command("doctor", "--self-test")
    text = (card.path / "spyre-self-test.json").read_text()
    outcomes = {check["name"]: check["outcome"] for check in json.loads(text)["checks"]}
    assert done.code == 0, done.text
    unchecked = {name for name, outcome in outcomes.items() if outcome != "held"}
    # The stand-in has no compiler, so it makes no plan that could be compared.
    assert unchecked == {"telemetry", "kernels have provenance", "plans are the same with no card"}
    assert len(outcomes) == 15
    for name in (socket.gethostname(), f"/{getpass.getuser()}", str(card.outside)):
        assert name not in text
