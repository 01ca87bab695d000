"""Devices that are not here: GPUs behind a fake torch module, and other processors."""

from types import SimpleNamespace

import pytest
import torch
from torch.profiler import ProfilerActivity

from pytest_spyre_perf.devices import select
from pytest_spyre_perf.devices.cpu import cpu_model
from pytest_spyre_perf.devices.environment import describe
from pytest_spyre_perf.devices.spyre import tracing_remedy


@pytest.mark.parametrize("kind", ["cuda", "xpu"])
def test_a_gpu_is_selected_synchronised_and_described(monkeypatch, kind):
    calls = []
    module = SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: 2,
        set_device=lambda index: calls.append(("set", index)),
        synchronize=lambda index: calls.append(("wait", index)),
        get_device_name=lambda index: f"Card {index}",
        get_device_properties=lambda index: SimpleNamespace(total_memory=8 << 30),
        mem_get_info=lambda index: (2 << 30, 8 << 30),
        memory_reserved=lambda index: 5 << 30,
    )
    monkeypatch.setattr(torch, kind, module)
    device = select(kind, 1)
    assert not calls
    assert device.open() == torch.device(kind, 1)
    device.synchronize()
    assert calls == [("set", 1), ("wait", 1)]
    assert device.activity == getattr(ProfilerActivity, kind.upper())
    assert not device.has_room()
    environment = describe(device, tracing=True, machine=None, variables=())
    assert (environment.hardware["card"], environment.shown["card memory"]) == ("Card 1", "8 GiB")


@pytest.mark.parametrize(
    ("cpuinfo", "model"),
    [
        (
            "cpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Intel(R) Xeon(R) CPU @ 2.20GHz\n",
            "Intel Xeon model 85",
        ),
        ("cpu\t\t: POWER10 (architected), altivec\nclock\t: 2750MHz\n", "POWER10 (architected)"),
    ],
)
def test_the_cpu_model_leaves_out_the_clock_speed(cpuinfo, model):
    assert cpu_model(cpuinfo) == model


@pytest.mark.parametrize(
    ("version", "said"),
    [
        ("2.10.0+cpu", "kineto-spyre wheel"),
        ("2.11.0+aiu.kineto", "libaiupti"),
        ("2.13.0", "rebuild"),
    ],
)
def test_the_remedy_for_tracing_depends_on_the_torch(version, said):
    assert said in tracing_remedy(version)
