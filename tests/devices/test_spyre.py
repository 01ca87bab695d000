"""The stand-in card, through real torch and real Kineto. Its kernels have known lengths."""

import importlib.util
import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from pytest import approx

pytestmark = pytest.mark.skipif(
    not shutil.which("g++") or torch.__version__ < (2, 13), reason="it needs g++ and torch 2.13"
)

MODEL = """
    pytestmark = perf_budget(tolerance={"wall": None, "cpu": None})
    SLOW = float(os.environ.get("SLOW", 1))

    def model():
        card.launch("mm_silu", 4 * SLOW, traced=not os.environ.get("LOSE"))
        if not os.environ.get("FUSE"):
            card.launch("add", 1)
        if os.environ.get("FALL_BACK"):
            card.fall_back("aten.sin.default"), card.fall_back("aten.sin.default")

    @pytest.mark.requires_spyre
    def test_it(spyre_profile):
        assert spyre_profile.device.type == "spyre"
        spyre_profile(model)
"""


@pytest.fixture
def card(project):
    project.with_card().write(MODEL)
    project.write("[pytest]\nspyre_tolerance = 2%\nspyre_max_time = 0.2", "pytest.ini")
    return project


def test_a_small_kernel_slowdown_fails_a_tight_gate_although_a_conftest_holds_the_card(card):
    card.write("import torch\nhasattr(torch.spyre, 'anything')", "conftest.py")
    update = card.run("--spyre-baseline-update", "--spyre-runs=3", "--spyre-device=spyre")
    assert (update.only["verdict"], update.only["processes"]) == ("recorded", 3)
    device = update.only["metrics"]["device"]
    assert (device["value"], device["source"]) == (approx(5, rel=0.005), "traced")
    assert card.run().only["verdict"] == "ok"
    red = card.run(SLOW=1.035 + 0.035 / 4)
    assert (red.code, red.only["verdict"]) == (1, "regressed")
    assert (red.only["causes"][0]["kind"], red.only["causes"][0]["name"]) == ("kernel", "mm_silu")
    assert "measured again in place" in red.notes("test_it")
    assert "CUDA" not in red.text.rpartition("= spyre-perf =")[2] + json.dumps(red.report)
    if importlib.util.find_spec("acelyzer"):
        analysed = [path for path in red.only["artifacts"] if path.endswith("acelyzer.json")]
        assert json.loads((card.path / analysed[0]).read_text())["traceEvents"]


def test_device_time_leaves_out_setup_annotations_transfers_and_allocations(card):
    card.write("""
        def test_queued(spyre_profile):
            spyre_profile.measure(card.launch, ("mm", 5), setup=lambda: card.launch("other", 100))

        def test_annotated(spyre_profile):
            def step():
                with torch.profiler.record_function("outer"), torch.profiler.record_function("in"):
                    card.launch("mm", 5)
            spyre_profile(step)

        @perf_budget(kernels=1, parts={"m*": "4ms"})
        def test_mixed(spyre_profile):
            spyre_profile(lambda: (card.transfer("HtoD", 2), card.allocate(3), card.launch("m", 5)))

        def test_elsewhere(spyre_profile): spyre_profile(torch.relu, torch.ones(4))

        def test_tensors(spyre_profile):
            spyre_profile(torch.relu, torch.ones(4).to(spyre_profile.device))
    """)
    run = card.gate()
    for test in ("test_queued", "test_annotated", "test_mixed"):
        assert run.value(test, "device") == approx(5, rel=0.005)
    assert 5 <= run.value("test_queued") < 50
    assert run.value("test_mixed", "transfer") == approx(2, rel=0.005)
    assert run.results["test_mixed"]["reason"] == "part m* 5.00 ms is over the limit of 4.00 ms"
    assert "launched nothing on the Spyre card" in run.results["test_elsewhere"]["reason"]
    assert "device" not in run.results["test_elsewhere"]["metrics"]
    assert run.value("test_tensors", "kernels") == 1


def test_a_lost_record_is_no_gain_and_a_fusion_is(card):
    card.record()
    lost = card.gate(LOSE=1).only
    assert (lost["verdict"], "device" in lost["metrics"]) == ("not-compared", False)
    assert "device time was lost" in lost["reason"]
    assert card.gate("--spyre-baseline-update", LOSE=1).only["verdict"] == "error"
    fused = card.gate(FUSE=1)
    assert fused.only["verdict"] == "improved"
    assert "kernel count changed: 1 a call, was 2" in fused.notes("test_it")


def test_without_tracing_ops_that_all_stay_on_the_host_are_an_error(card):
    card.write("""
        def test_host(spyre_profile): spyre_profile(torch.relu, torch.ones(8))
        def test_card(spyre_profile):
            spyre_profile(torch.relu, torch.ones(8).to(spyre_profile.device))
    """)
    run = card.gate(STANDIN_TRACING=0)
    assert run.verdicts == {"test_host": "error", "test_card": "not-compared"}
    assert "launched nothing" in run.results["test_host"]["reason"]


def test_without_tracing_device_time_is_an_estimate_and_is_not_compared_with_a_trace(card):
    card.record()
    run = card.gate(STANDIN_TRACING=0)
    assert run.only["verdict"] == "not-compared"
    assert "tracing is off, was on" in run.only["reason"]
    assert run.only["metrics"]["device"]["source"] == "estimated"
    assert run.value("test_it", "device") > 1
    assert "(estimated)" in run.text


def test_the_environment_decides_what_is_compared_and_recorded(card):
    card.record(SPYRE_DEVICES=1)
    run = card.gate(SENCORES=32, SPYRE_DEVICES=2, DTLOG_LEVEL="debug", FALL_BACK=1)
    assert run.only["reason"].startswith("CPU fallbacks +2")
    assert (run.code, run.only["metrics"]["device"]["verdict"]) == (1, "ok")
    assert run.only["changed"] == ["SPYRE_DEVICES 1 -> 2"]
    assert "DTLOG_LEVEL is set" in run.notes("test_it")
    assert "new CPU fallback: aten.sin.default, 2 a call" in run.notes("test_it")
    assert "SENCORES is 4, was unset" in card.gate(SENCORES=4).only["reason"]
    assert card.gate("--spyre-baseline-update", FLEX_DEVICE="MOCK").only["verdict"] == "error"
    assert len(card.baselines()) == 1


@pytest.mark.slow
def test_whole_processes_alternate_against_a_revision(card):
    card.write("import torch\nhasattr(torch.spyre, 'anything')", "conftest.py")
    card.commit()
    card.write(MODEL.replace("4 * SLOW", "4.5"))
    run = card.run("--spyre-against=HEAD")
    assert (run.only["verdict"], run.only["causes"][0]["name"]) == ("regressed", "mm_silu")
    assert run.only["metrics"]["device"]["change"] == approx(0.1, abs=0.005)


@pytest.mark.parametrize("cards", [{"SPYRE_DEVICES": "0,1"}, {"STANDIN_COUNT": 2}])
@pytest.mark.slow
def test_each_xdist_worker_gets_its_own_card(card, cards):
    card.with_plugins("xdist.plugin").write("""
        @pytest.mark.parametrize("n", range(4))
        def test_it(spyre_profile, n):
            spyre_profile(card.launch, "mm", 1)
            open("card" + os.environ.get("SPYRE_DEVICES", "0"), "w").close()
    """)
    assert len(card.record("-n2", **cards).results) == 4
    assert sorted(path.name for path in card.path.glob("card*")) == ["card0", "card1"]
    crowded = card.gate("-n3", **cards)
    assert crowded.code == pytest.ExitCode.USAGE_ERROR
    assert "3 xdist workers would share 2 Spyre cards" in crowded.text


def test_telemetry_is_attached_and_its_process_stopped(card):
    program = card.write(
        f"""\
        #!{sys.executable}
        import os, time
        open("smi.pid", "w").write(str(os.getpid()))
        print("#ID Date Time pwr tempr pt_act\\n# YYYYMMDD HH:MM:SS W C %")
        while True:
            print(0, time.strftime("%Y%m%d %H:%M:%S"), 61.5, 40.0, 12, flush=True)
            time.sleep(0.2)
        """,
        "bin/aiu-smi",
    )
    program.chmod(0o755)
    card.record()
    path = f"{program.parent}:{Path(shutil.which('g++')).parent}"
    assert "set PCIDEVICE_IBM_COM_AIU_PF" in card.gate("--spyre-telemetry", PATH=path).text
    run = card.gate("--spyre-telemetry", PATH=path, PCIDEVICE_IBM_COM_AIU_PF="0000:01:00.0", SLOW=2)
    assert run.only["telemetry"][0]["values"]["power_w"] == 61.5
    assert abs(run.only["telemetry"][-1]["time_s"]) < 30
    assert any("low PT-array utilisation: 12%" in line for line in run.only["diagnosis"])
    assert not card.running((card.path / "smi.pid").read_text())


def test_doctor_probes_tracing_and_gives_remedies(card):
    healthy = card.command("doctor")
    assert healthy.code == 0
    assert "a probe kernel reached the trace" in healthy.text
    card.record()
    (key,) = (card.path / "baselines").iterdir()
    assert f"baseline key: {key.name}" in healthy.text
    card.set(STANDIN_TRACING=0, TORCH_SPYRE_DEBUG=1)
    ailing = card.command("doctor").text
    assert "USE_SPYRE_PROFILER=1" in ailing
    assert "TORCH_SPYRE_DEBUG is set" in ailing


def test_what_every_third_call_does_on_the_card_counts(card):
    card.write("""
        from itertools import count
        pytestmark = perf_budget(tolerance={"wall": None, "cpu": None})

        def every_third(ms=2, launches=1):
            calls = count()
            def step():
                slow = next(calls) % 3 == 0 and os.environ.get("SLOW")
                for _ in range(launches if slow else 1):
                    card.launch("mm", ms if slow else 2)
            return step

        def test_device(spyre_profile): spyre_profile(every_third(ms=8))

        @perf_budget(tolerance={"device": None}, parts={"mm": "10%"})
        def test_part(spyre_profile): spyre_profile(every_third(ms=8))

        @perf_budget(tolerance=None, kernels=1)
        def test_kernels(spyre_profile): spyre_profile(every_third(launches=10))
    """)
    card.record()
    run = card.gate(SLOW=1)
    assert list(run.verdicts.values()) == ["regressed", "regressed", "over-budget"]
    assert run.value("test_device", "device") == approx(4, rel=0.01)
