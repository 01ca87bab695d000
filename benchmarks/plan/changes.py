"""Changes to the compiler alone, and edits to the models that cost nothing once compiled."""

import linecache
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import torch
from torch._functorch import config as autograd_config
from torch._inductor import config, decomposition, inductor_prims, lowering
from torch._inductor.fx_passes import post_grad

aten = torch.ops.aten
Change = Callable[[], AbstractContextManager[object]]


@contextmanager
def decomposed(op: object, function: Callable[..., torch.Tensor]) -> Iterator[None]:
    """A decomposition that computes in float64."""
    wide = {op: lambda x, **_: function(x.double()).to(x.dtype)}
    with mock.patch.dict(decomposition.decompositions, wide):
        decomposition.fast_random_decomps.cache_clear()
        yield
    decomposition.fast_random_decomps.cache_clear()


def rewritten(op: object, nth: int, function: Callable[..., torch.Tensor]) -> Change:
    """A post-grad pass that replaces the nth use of an op in each graph."""

    def rewrite(graph: torch.fx.Graph) -> None:
        from torch._inductor.pattern_matcher import CallFunctionVarArgs

        for node in [each for each in graph.nodes if each.target is op][nth : nth + 1]:
            match = CallFunctionVarArgs(op).match(node)
            match.replace_by_example(function, list(node.args), run_functional_passes=False)

    return lambda: config.patch(post_grad_custom_post_pass=rewrite)


def transposed_copy(bias: torch.Tensor, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    by_column = inductor_prims.force_stride_order(x, (1, len(x)))
    return aten.addmm(bias, by_column, weight)


def in_float64(*tensors: torch.Tensor) -> torch.Tensor:
    convert = torch.ops.prims.convert_element_type
    return convert(aten.addmm(*(convert(each, torch.float64) for each in tensors)), torch.float32)


def left_to_eager(op: object) -> Change:
    return lambda: mock.patch.dict(lowering.lowerings, {op: lowering.fallback_handler(op, False)})


@contextmanager
def refused(function: Callable[..., object]) -> Iterator[None]:
    torch._dynamo.disallow_in_graph(function)
    yield
    torch._dynamo.allow_in_graph(function)


def quadratic_pass(graph: torch.fx.Graph) -> None:
    for _ in range(40):
        for node in graph.nodes:
            for other in graph.nodes:
                _ = node.args == other.args


def repeated(module: types.ModuleType, name: str, times: int) -> Change:
    """One of torch's own passes runs many times, where it ran once."""
    real = getattr(module, name)
    return lambda: mock.patch.object(module, name, lambda *a: [real(*a) for _ in range(times)][-1])


def silu(x: torch.Tensor) -> torch.Tensor:
    return x / (1 + (-x).exp())


def hardswish(x: torch.Tensor) -> torch.Tensor:
    return x * (x + 3).clamp(0, 6) / 6


def gelu(x: torch.Tensor) -> torch.Tensor:
    return x * (1 + (x * 0.5**0.5).erf()) / 2


COMPILER: dict[str, tuple[Change, str | None]] = {
    "decoder-wide_silu": (lambda: decomposed(aten.silu.default, silu), "functional.silu"),
    "decoder-no_patterns": (lambda: config.patch(pattern_matcher=False), ".softmax("),
    "decoder-layout_copy": (rewritten(aten.addmm.default, 3, transposed_copy), "self.down("),
    "decoder-wide_product": (rewritten(aten.addmm.default, 2, in_float64), "self.up("),
    "decoder-no_fusion": (lambda: config.patch(max_fusion_size=1), None),
    "decoder-no_vectors": (lambda: config.patch({"cpp.simdlen": 1}), None),
    "decoder-graph_break": (lambda: refused(torch.nn.functional.silu), "functional.silu"),
    "cnn-wide_hardswish": (lambda: decomposed(aten.hardswish.default, hardswish), "hardswish"),
    "cnn-no_layouts": (lambda: config.patch(layout_optimization=False), None),
    "cnn-eager_relu": (left_to_eager(aten.relu.default), "functional.relu"),
    "cnn-no_vectors": (lambda: config.patch({"cpp.simdlen": 1}), None),
    "training-wide_gelu": (lambda: decomposed(aten.gelu.default, gelu), "functional.gelu"),
    "training-recompute": (lambda: autograd_config.patch(activation_memory_budget=0.0), None),
    "training-wide_product": (rewritten(aten.addmm.default, 1, in_float64), "self.down("),
    "training-eager_erf": (left_to_eager(aten.erf.default), "functional.gelu"),
}
"""Each with a part of the line that it bears on, where there is one such line."""

SLOW_PASSES: dict[str, tuple[Change, str]] = {
    "decoder-quadratic": (
        lambda: config.patch(post_grad_custom_post_pass=quadratic_pass),
        "quadratic_pass",
    ),
    "cnn-repeated": (repeated(post_grad, "remove_noop_ops", 1000), "remove_noop_ops"),
}
"""Each with the name of the pass."""

NEXT = "\n        "
GATE, POOL = "hidden = functional.silu(gate) * value", "pooled = functional.max_pool2d(x + y, 2)"
NORM = "normed = self.norm(x)"
HARMLESS = {
    "decoder-dead_code": (GATE, f"{GATE}{NEXT}_ = hidden.exp().sum()"),
    "decoder-clone": (GATE, "hidden = functional.silu(gate.clone()) * value.clone()"),
    "decoder-commuted": (GATE, "hidden = value * functional.silu(gate)"),
    "decoder-moved": ("WIDTH, HEADS =", "# The sizes.\n\n\nWIDTH, HEADS ="),
    "cnn-renamed": ("pooled", "smaller"),
    "cnn-same_dtype": (POOL, "pooled = functional.max_pool2d(x.float() + y.to(x.dtype), 2)"),
    "cnn-views": (POOL, f"y = y.transpose(2, 3).transpose(2, 3){NEXT}{POOL}"),
    "cnn-constant": ("BatchNorm2d(32)", "BatchNorm2d(32, eps=1e-3)"),
    "training-two_lines": (
        "functional.gelu(self.up(normed))",
        "self.up(normed)" + NEXT + "hidden = functional.gelu(hidden)",
    ),
    "training-dead_code": (NORM, f"{NORM}{NEXT}_ = normed @ normed.T"),
    "training-contiguous": (NORM, "normed = self.norm(x).contiguous().view_as(x)"),
    "training-commuted": ("x + self.down(hidden)", "self.down(hidden) + x"),
}
"""Each replaces one text of the model by another."""

MODELS = ("decoder", "cnn", "training")
CASES = (*(f"{model}-same" for model in MODELS), *COMPILER, *HARMLESS, *SLOW_PASSES)


def build(case: str, folder: Path) -> tuple[Callable[[], object], Change]:
    """The workload, always from the same file, and the change to make while it compiles."""
    source = (Path(__file__).parent / "models" / f"{case.partition('-')[0]}.py").read_text()
    old, new = HARMLESS.get(case, ("", ""))
    assert old in source
    (path := folder / "model.py").write_text(source.replace(old, new))
    linecache.clearcache()
    torch.manual_seed(0)
    module = sys.modules["model"] = types.ModuleType("model")
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module.build(), (COMPILER | SLOW_PASSES).get(case, (nullcontext,))[0]
