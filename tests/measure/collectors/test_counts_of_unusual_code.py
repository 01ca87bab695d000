"""Counts of code that torch transforms, wraps, packs or keeps sparse, against figures by hand."""

import math
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.ao import quantization
from torch.ao.nn import quantized
from torch.nn import functional
from torch.nn.attention.flex_attention import flex_attention
from torch.utils import checkpoint, flop_counter
from torch.utils._pytree import tree_map_only

from pytest_spyre_perf.devices import Cpu
from pytest_spyre_perf.measure.collectors.work.counter import WorkCounter
from pytest_spyre_perf.measure.workload import Workload

pytestmark = pytest.mark.filterwarnings("ignore")

X, W = torch.ones(64, 128), torch.ones(128, 32)
PRODUCT = 2 * 64 * 128 * 32
HEADS = torch.ones(8, 4, 16, 32)
ATTENTION = 4 * 8 * 4 * 16 * 16 * 32


def work_of(fn, compiled=False):
    fn()
    workload = Workload(fn, (), {})
    return WorkCounter(workload, Cpu(), Path(__file__).parent, compiled=compiled).count()


def flops(fn, **options):
    work = work_of(fn, **options)
    assert not work.unknown
    return work.counts["flops"][1]


class Twice(torch.Tensor):
    """A wrapper that holds two tensors, and runs each op on both."""

    def __new__(cls, one, other):
        made = torch.Tensor._make_wrapper_subclass(cls, one.shape, dtype=one.dtype)
        made.pair = one, other
        return made

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        sides = (tree_map_only(cls, lambda x, i=i: x.pair[i], args) for i in (0, 1))
        return cls(*(op(*side, **kwargs or {}) for side in sides))


class Product(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(row):
        return row @ W

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass


def counted_by_the_user():
    with flop_counter.FlopCounterMode(display=False) as theirs:
        X @ W
    assert theirs.get_total_flops() == PRODUCT


def nested(layout):
    rows = torch.nested.nested_tensor([X[:24], X[24:]], layout=layout)
    weight = W.t().contiguous()
    return lambda: functional.linear(rows, weight)


def as_int8(x):
    return torch.quantize_per_tensor(x, 0.1, 0, torch.quint8)


def called_on(module, x):
    return lambda: module(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda: called_on(torch.vmap(nn.Linear(128, 32, bias=False)), X),
        lambda: called_on(torch.vmap(torch.vmap(lambda row: row @ W)), X.view(8, 8, 128)),
        lambda: called_on(torch.vmap(Product.apply), X),
        lambda: called_on(lambda x: x @ W, Twice(X[:32], X[32:])),
        lambda: counted_by_the_user,
        lambda: nested(torch.jagged),
        lambda: nested(torch.strided),
        lambda: called_on(lambda x: torch._int_mm(x, W.to(torch.int8)), X.to(torch.int8)),
        lambda: called_on(quantized.Linear(128, 32), as_int8(X)),
        lambda: called_on(quantized.Conv2d(32, 32, 2), as_int8(torch.ones(1, 32, 9, 9))),
        lambda: called_on(quantization.quantize_dynamic(nn.Sequential(nn.Linear(128, 32))), X),
    ],
    ids=[
        "vmap",
        "vmap-twice",
        "function",
        "subclass",
        "mode",
        "jagged",
        "nested",
        "int8",
        "qlinear",
        "qconv",
        "dynamic",
    ],
)
def test_a_product_costs_the_same_however_it_is_written(make):
    assert flops(make()) == PRODUCT


def test_attention_counts_the_batch_that_its_query_is_broadcast_to():
    attend = functional.scaled_dot_product_attention
    assert flops(lambda: attend(HEADS[:1], HEADS, HEADS)) == ATTENTION


def test_a_fused_layer_counts_weights_that_are_not_parameters():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval().requires_grad_(False)
    weights = {name: each.detach().clone() for name, each in layer.named_parameters()}
    tokens = torch.ones(2, 16, 32)
    expected = 2 * 32 * (4 * 32 * 32 + 2 * 32 * 64) + 4 * 2 * 16 * 16 * 32
    assert flops(lambda: torch.func.functional_call(layer, weights, tokens)) == expected


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_a_sparse_matrix_costs_by_its_stored_entries(layout):
    identity, columns = torch.eye(512).to_sparse(layout=layout), torch.ones(512, 16)
    counts = work_of(lambda: identity @ columns).counts
    assert counts["flops"][1] == 2 * 512 * 16
    assert counts["traffic"][1] * 2**20 < 3 * columns.nbytes


def test_the_step_of_a_sparse_embedding_does_not_grow_with_its_table():
    def step(rows):
        table = nn.Embedding(rows, 64, sparse=True)
        optimizer = torch.optim.SGD(table.parameters(), lr=0.1)

        def train():
            optimizer.zero_grad()
            table(torch.arange(32)).sum().backward()
            optimizer.step()

        work = work_of(train)
        return work.unknown, work.counts["flops"], work.counts["traffic"]

    assert step(100) == step(10_000)


def test_a_fourier_transform_costs_five_n_log_n():
    signal = torch.ones(4, 1024, dtype=torch.complex64)
    real = signal.real.clone()
    assert flops(lambda: torch.fft.fft(signal)) == 4 * 5 * 1024 * math.log2(1024)
    assert flops(lambda: torch.fft.rfft(real)) == 4 * 2.5 * 1024 * math.log2(1024)


def test_a_custom_op_is_named_until_it_has_a_formula():
    @torch.library.custom_op("unusual::repeat_product", mutates_args=())
    def repeated(x: torch.Tensor, times: int) -> torch.Tensor:
        return sum(x @ W for _ in range(times))

    alone, beside = work_of(lambda: repeated(X, 3)), work_of(lambda: (repeated(X, 3), X @ W))
    assert alone.unknown == beside.unknown == ("unusual::repeat_product",)
    assert "flops" not in alone.counts
    assert beside.counts["flops"][1] == PRODUCT

    @flop_counter.register_flop_formula(torch.ops.unusual.repeat_product)
    def formula(shape, times, out_shape):
        return 2 * math.prod(shape) * out_shape[1] * times

    assert flops(lambda: repeated(X, 3)) == 3 * PRODUCT


def test_selective_checkpointing_does_not_count_what_it_saved_twice():
    weight = W.clone().requires_grad_()

    def step(*saved):
        def contexts():
            return checkpoint.create_selective_checkpoint_contexts(list(saved))

        def layer(x):
            return (x @ weight).sin()

        options = {"use_reentrant": False, "context_fn": contexts}
        return lambda: checkpoint.checkpoint(layer, X, **options).sum().backward()

    assert flops(step()) - flops(step(torch.ops.aten.mm.default)) == PRODUCT


def loop():
    def body(turn, x):
        return turn + 1, (x @ W) @ W.t()

    return torch.while_loop(lambda turn, x: turn < 3, body, (torch.tensor(0), X))


@pytest.mark.parametrize(
    ("fn", "expected"),
    [
        (lambda: torch.cond(torch.tensor(True), lambda x: x @ W, lambda x: -x @ W, (X,)), PRODUCT),
        (loop, 6 * PRODUCT),
        (lambda: flex_attention(HEADS, HEADS, HEADS), ATTENTION),
    ],
    ids=["cond", "while_loop", "flex_attention"],
)
def test_the_ops_inside_a_higher_order_op_are_counted(fn, expected):
    assert expected <= flops(fn, compiled=True) <= 1.15 * expected


def test_what_torchscript_runs_by_itself_is_named_and_is_not_shown_as_zero():
    model = torch.jit.optimize_for_inference(torch.jit.script(nn.Conv2d(32, 32, 2).eval()))
    workload = Workload(model, (torch.ones(1, 32, 9, 9),), {})
    counter = WorkCounter(workload, Cpu(), Path(__file__).parent, compiled=False)
    assert "flops" not in counter.count().counts
    assert counter.elsewhere == "in MKL-DNN's own layout"


class Tagged(torch.Tensor):
    pass


@pytest.mark.parametrize("make", [nn.Parameter, lambda x: x.as_subclass(Tagged)])
def test_a_call_may_make_a_parameter_or_a_subclass(make):
    assert flops(lambda: make(X) @ W) == PRODUCT
