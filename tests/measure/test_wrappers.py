"""Reading a Triton wrapper. No card is needed, since the kernels are replaced by stand-ins."""

import linecache
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from pytest_spyre_perf.measure.collectors.work.launches import Launches
from pytest_spyre_perf.measure.collectors.work.lines import UserFiles
from pytest_spyre_perf.measure.collectors.work.steps import StepCounter
from pytest_spyre_perf.measure.collectors.work.wrapper import UnreadablePlanError, Wrapper
from pytest_spyre_perf.torch_private.compiled_graphs import Graph
from pytest_spyre_perf.torch_private.compiler_hooks import COMPILER
from pytest_spyre_perf.torch_private.dispatch import inner_ops

WRAPPER = """
{name} = async_compile.triton('{name}', '''
@triton_heuristics.pointwise(
    size_hints={{'x': 64}},
    triton_meta={{'signature': {{'in_ptr0': '*fp32', 'in_ptr1': 'fp64'}}, 'device': {card}}},
    inductor_meta={{'kernel_name': '{name}', 'backend_hash': '{card}'}},
)
@triton.jit
def {name}(in_ptr0, in_ptr1, out_ptr0, xnumel, XBLOCK : tl.constexpr):
    tmp0 = tl.load(in_ptr0 + x0)
    tl.store(out_ptr0 + x0, tl_math.{op}(tmp0))
''', device_str='{device}')

def call(x):
    out = empty_strided_{device}((8, 8), (8, 1), torch.float32)
    {name}.run(x, 1e-5, out, 64, stream=0)
    return extern_kernels.mm(out, out)
"""


def plan_of(name="triton_poi_fused_sin_0", op="sin", device="cuda", card=0):
    source, launched = WRAPPER.format(name=name, op=op, device=device, card=card), []
    kernel = SimpleNamespace(run=lambda *args, **kwargs: launched.append(kwargs))
    namespace = {
        "torch": torch,
        "async_compile": SimpleNamespace(triton=lambda *_, **__: kernel),
        "extern_kernels": SimpleNamespace(mm=torch.mm),
        f"empty_strided_{device}": lambda size, stride, dtype: x.view(size),
    }
    linecache.cache["<wrapper>"] = (len(source), None, source.splitlines(), "<wrapper>")
    exec(compile(source, "<wrapper>", "exec"), namespace)
    x, launches = torch.ones(8, 8), Launches(inner_ops)
    counter = StepCounter(UserFiles(Path.cwd()), launches)
    with launches.watch(counter):
        COMPILER._run(Graph(source, (), namespace), namespace["call"], x)
    assert (launched, namespace[name]) == ([{"stream": 0}], kernel)
    return counter.plan(), counter.ops()


@pytest.mark.parametrize("device", ["cuda", "xpu"])
def test_its_launches_are_steps(device):
    steps = [(op.step, op.name, op.traffic, op.outputs) for op in plan_of(device=device)[1]]
    assert steps == [
        ("kernel", "triton_poi_fused_sin", 512, "float32[8,8]"),
        ("library", "aten::mm", 768, "float32[8,8]"),
    ]


def test_the_digest_follows_the_body_and_not_the_name_or_the_card():
    plan = plan_of()[0]
    assert plan_of(name="triton_poi_fused_view_7", card=3)[0] == plan
    assert plan_of(op="cos")[0].digest != plan.digest


def test_an_unknown_kind_of_kernel_is_named():
    with pytest.raises(UnreadablePlanError, match="halide"):
        Wrapper("kernel = async_compile.halide(meta, 'text')", ())
