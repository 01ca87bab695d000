"""What the sources of torch-spyre, CUPTI and XPU's profiler say, on traces and fakes."""

import json
from types import SimpleNamespace

import pytest
import torch
import trace_builders as build
from torch.profiler import ProfilerActivity

from pytest_spyre_perf.devices import Cpu, Spyre
from pytest_spyre_perf.devices.gpu import Gpu
from pytest_spyre_perf.measure.collectors import profiler, telemetry
from pytest_spyre_perf.measure.collectors.provenance import with_provenance
from pytest_spyre_perf.model import Entry
from pytest_spyre_perf.plugin import installed_spyre, xdist
from pytest_spyre_perf.text.quantities import without_addresses
from pytest_spyre_perf.traces.events import Origin
from pytest_spyre_perf.traces.recording import Launched


@pytest.mark.parametrize("order", [1, -1])
def test_a_kernel_belongs_to_the_op_that_starts_at_its_marker(tmp_path, order):
    events = []
    for n, start in enumerate((0, 1000), 1):

        def runtime(name, at, n=n, **more):
            return build.span("privateuse1_runtime", name, at, **more, correlation=n)

        events += [
            build.step(n, start, 900),
            build.op("aten::add", start + 10, 10),
            build.op("aten::mm", start + 20, 10),
            runtime("aiuCpuLaunch", start + 20, length=0),
            runtime("aiuLaunchControlBlocks", start + 1100, length=5, tid=2),
            runtime("aiuCommsCollAllReduce", start + 12, length=1),
            runtime("aiuRoundtrip", start + 15, length=1, calibration_device=0),
            build.kernel("spyre_kernel_v1_fused_mm#0", start + 1200, 100 + n, correlation=n),
        ]
    profile = build.profile_of(tmp_path, events[::order])
    ops = build.entries(profile, "op")
    assert (profile.loss, profile.device_samples_ms) == (None, (0.101, 0.102))
    assert (ops["aten::add"].device_ms, ops["aten::mm"].device_ms) == (None, pytest.approx(0.1015))


@pytest.mark.parametrize(("lost", "calls"), [(1, 5), (3, 4), (9, 6)])
def test_calls_whose_first_records_cupti_lost_are_left_out(tmp_path, lost, calls):
    events = [build.step(n, 1000 * n, 900) for n in range(6)]
    for n in range(12):
        events.append(build.launch(500 * n + 10, n + 1))
        events += [build.kernel("gemm", 500 * n + 20, 100, n + 1)] * (n >= lost)
    profile = build.profile_of(tmp_path, events)
    assert (profile.calls, profile.loss is None) == (calls, lost < 9)
    assert "CUDA 12.6 to 13.0" in (profile.loss or profile.warnings[0])


class Card(Cpu):
    activity = ProfilerActivity.CUDA
    waits = 0

    def synchronize(self):
        self.waits += 1


def test_the_lead_in_grows_until_a_kernel_is_seen(monkeypatch):
    card, seen = Card(), iter([0, 1])
    card.kind, real = "cuda", torch.profiler.profile
    monkeypatch.setattr(
        torch.profiler, "profile", lambda **_: real(activities=[ProfilerActivity.CPU])
    )
    found = lambda _: SimpleNamespace(profile=SimpleNamespace(kernels=next(seen)))  # noqa: E731
    monkeypatch.setattr(profiler, "load_profile", found)
    tracer = profiler.Profiler(card)
    assert tracer.can_trace()
    assert card.waits > 2 * 4  # More than the steps' own.
    assert [tracer.lengthen_lead_in(), tracer.lengthen_lead_in()] == [True, False]


@pytest.mark.parametrize("error", [RuntimeError, AssertionError])
def test_a_profiler_that_will_not_start_leaves_the_host_traced(monkeypatch, error):
    real = torch.profiler.profile

    def refusing(activities, **options):
        if len(activities) > 1:
            raise error("Fail to enable Kineto Profiler on XPU")
        return real(activities=activities, **options)

    monkeypatch.setattr(torch.profiler, "profile", refusing)
    tracer = profiler.Profiler(Card())
    assert (tracer.can_trace(), tracer.refusal) == (False, "Fail to enable Kineto Profiler on XPU")


def test_cupti_s_teardown_is_keyed_as_it_was_before_any_profile(monkeypatch):
    monkeypatch.setenv("TEARDOWN_CUPTI", "1")
    gpu = Gpu("cuda", 0)
    monkeypatch.setenv("TEARDOWN_CUPTI", "0")
    assert gpu.settings() == {"TEARDOWN_CUPTI": "1"}


def test_the_old_name_for_cards_selects_none(monkeypatch):
    monkeypatch.delenv("SPYRE_DEVICES", raising=False)
    monkeypatch.setenv("SPYRE_VISIBLE_DEVICES", "0,1")
    cards = []
    for number in range(2):
        monkeypatch.setenv(xdist.SLOT_VARIABLE, f"{number} 2 1")
        cards.append(xdist.take_slot(monkeypatch).card("spyre", "Spyre", 2))
    assert cards == [0, 1]
    assert any("set SPYRE_DEVICES" in warning for warning in Spyre(None).warnings())


def test_a_front_end_alone_is_unfit(monkeypatch):
    monkeypatch.setenv("TORCH_SPYRE_FRONTEND_ONLY", "1")
    assert "cannot run" in Spyre(None).unfit()


@pytest.mark.parametrize(("default", "varies"), [("cpsat", True), ("greedy", False)])
def test_the_default_solver_is_read_without_an_import(tmp_path, monkeypatch, default, varies):
    (folder := tmp_path / "torch_spyre/_inductor").mkdir(parents=True)
    (folder.parent / "__init__.py").write_text("1 / 0")
    (folder / "config.py").write_text(f'x = os.environ.get(\n"LAYOUT_SOLVER", "{default}")')
    monkeypatch.syspath_prepend(tmp_path)
    assert installed_spyre.plans_vary() == varies


def test_guards_hold_no_address():
    guard = "___check_obj_id(L['f'].g, 1402), ___check_type_id(x, 77)"
    assert without_addresses(guard) == "___check_obj_id(L['f'].g, ...), ___check_type_id(x, ...)"


@pytest.mark.parametrize("version", [1, 2])
def test_published_provenance_is_followed_through_a_fusion(tmp_path, monkeypatch, version):
    (model := tmp_path / "model.py").write_text("a = 1\ny = x @ w\n")
    handles = {
        "1": {"source": None, "fused_from": ["2"]},
        "2": {"source": {"file": str(model), "start_line": 2}},
    }
    content = {"schemaVersion": version, "kernelIdentities": {"k": {"directHandleIds": ["1"]}}}
    (path := tmp_path / "p.json").write_text(json.dumps(content | {"handles": handles}))
    monkeypatch.setenv("TORCH_SPYRE_PROVENANCE_PATH", str(path))
    launched = [Launched("mm", Origin("k"), 1, 1.0)]
    (entry,), _ = with_provenance([Entry("mm", "kernel", 1, 1, 1)], launched, tmp_path, 1000)
    assert entry.lines == ({"model.py:2": "y = x @ w"} if version == 1 else {})
    assert entry.pt_util is None


def test_aiu_smi_gets_a_pid_file_that_it_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr(telemetry, "_PID_FOLDER", tmp_path / "aiu-smi")
    assert telemetry._pid_file(tmp_path / "log") == []
    monkeypatch.setattr(telemetry, "_PID_FOLDER", tmp_path / "no/such")
    option, path = telemetry._pid_file(tmp_path / "a b" / "log")
    assert (option, " " in path) == ("--pid-file-path", False)
