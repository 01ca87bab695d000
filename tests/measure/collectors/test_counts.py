"""Counts against formulas worked by hand."""

import copy
import weakref
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional

from pytest_spyre_perf.devices import Cpu
from pytest_spyre_perf.measure.collectors.work.counter import WorkCounter
from pytest_spyre_perf.measure.workload import Workload

A, B, V = torch.ones(8, 16), torch.ones(16, 32), torch.ones(16)
Q, IMAGE, ROWS = torch.ones(2, 4, 8, 16), torch.ones(2, 3, 10, 10), torch.tensor([1, 2])
FILTER, FLAT = torch.ones(5, 3, 3, 3), torch.ones(32, 16)


def counter(fn, compiled=False):
    return WorkCounter(Workload(fn, (), {}), Cpu(), Path(__file__).parent, compiled=compiled)


def count(fn, **options):
    counts = counter(fn, **options).count().counts
    sizes = {name: round(counts[name][1] * 2**20) for name in ("traffic", "allocated")}
    return {name: most for name, (_, most) in counts.items()} | sizes


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("fn", "ops", "flops", "read", "written"),
    [
        (lambda: A @ B, 1, 2 * 8 * 16 * 32, 128 + 512, 256),
        (lambda: A @ V, 1, 2 * 8 * 16, 128 + 16, 8),
        (lambda: torch.einsum("ij,jk->ik", A, B), 1, 2 * 8 * 16 * 32, 128 + 512, 256),
        (lambda: functional.linear(A, FLAT, B[0]), 2, 2 * 8 * 16 * 32, 128 + 512 + 32, 256),
        (lambda: A + V, 1, 128, 128 + 16, 128),
        (lambda: 1 - A * 2, 2, 2 * 128, 2 * 128, 2 * 128),
        (lambda: A.t().view(16, 8)[0], 3, 0, 0, 0),
        (lambda: A.t().contiguous(), 2, 0, 128, 128),
        (lambda: A.double(), 1, 0, 128, 256),
        (lambda: A.sum(1), 1, 128, 128, 8),
        (lambda: A.softmax(1), 1, 5 * 128, 128, 128),
        (lambda: functional.gelu(A), 1, 128, 128, 128),
        (lambda: functional.layer_norm(A, (16,)), 1, 7 * 128, 128, 128 + 2 * 8),
        (lambda: functional.embedding(ROWS, FLAT), 1, 0, 32 + 4, 32),
        (lambda: functional.conv2d(IMAGE, FILTER), 1, 2 * 2 * 5 * 64 * 27, 600 + 135, 640),
        (lambda: functional.conv1d(A[None], FLAT[:4].view(4, 8, 2)), 4, 2 * 60 * 16, 192, 60),
        (
            lambda: functional.scaled_dot_product_attention(Q, Q, Q),
            1,
            4 * 8 * 8 * 8 * 16,
            3072,
            1024,
        ),
    ],
)
def test_one_call(fn, ops, flops, read, written, mode):
    with mode():
        found = count(fn)
    assert (found["ops"], found["flops"], found["syncs"]) == (ops, flops, 0)
    assert (found["traffic"], found["allocated"]) == (4 * (read + written), 4 * written)


def test_an_op_in_place_allocates_nothing():
    target = torch.ones(8, 16)
    found = count(lambda: (target.add_(A), torch.mul(A, A, out=target), target.copy_(A)))
    assert (found["traffic"], found["allocated"]) == (4 * 128 * (3 + 3 + 2), 0)


def test_a_backward_pass_adds_two_products_for_each():
    x, weight = (each.clone().requires_grad_() for each in (A, B))
    work = counter(lambda: torch.autograd.grad((x @ weight).sum(), (x, weight))).count()
    assert work.counts["flops"][0] == 3 * 2 * 8 * 16 * 32 + 8 * 32
    assert {op.source.partition(":")[0] for op in work.ops} == {"test_counts.py"}


def test_a_fused_layer_counts_about_as_its_parts_do():
    layer, x = nn.TransformerEncoderLayer(64, 4, 128, 0, batch_first=True), torch.ones(2, 8, 64)
    with torch.no_grad():
        parts, fused = (count(lambda m=each: m(x)) for each in (copy.deepcopy(layer), layer.eval()))
    assert (fused["ops"], fused["flops"]) == (1, pytest.approx(parts["flops"], rel=0.03))


@pytest.mark.parametrize(
    "read", [torch.Tensor.item, bool, float, torch.Tensor.tolist, torch.Tensor.numpy]
)
def test_each_way_to_read_a_value_is_one_sync(read):
    assert count(lambda: read(V[:1]))["syncs"] == 1


def test_python_calls_are_those_of_functions():
    def leaf():
        return len("")

    assert count(lambda: leaf() + leaf() + leaf())["python_calls"] == 4


def test_a_costly_op_with_no_formula_is_named():
    square = torch.eye(64)
    assert counter(lambda: torch.linalg.det(square) + 1).count().unknown == ("aten::_linalg_det",)


def test_compiled_code_is_counted_and_stays_compiled():
    runs = []

    def backend(graph, _):
        runs.append("compiled")
        return lambda *args: (runs.append("ran"), graph(*args))[1]

    step = torch.compile(lambda: (A @ B).relu(), backend=backend, fullgraph=True)
    step()
    assert count(step, compiled=True)["flops"] == 2 * 8 * 16 * 32 + 256
    step()
    assert runs == ["compiled", *["ran"] * 4]
    torch.compiler.reset()


def test_new_shapes_at_every_step_share_a_row():
    work = counter(lambda: [torch.ones(size) for size in range(500)]).count()
    assert (work.counts["ops"][0], len(work.ops)) == (500, 25)


def test_counting_keeps_no_tensor_alive():
    def step():
        first = weakref.ref(A @ B)
        alive.append(first() is not None)

    alive = []
    count(step)
    assert alive == [False, False]
