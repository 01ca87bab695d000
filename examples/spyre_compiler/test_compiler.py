"""What Spyre's compiler makes of Granite 8B and 2B, part by part and for a whole layer.

    pytest --spyre-device=spyre --spyre-compile-only -n 2

That needs no card. Without --spyre-compile-only, the same tests are timed on one.
"""

import pytest
import torch
from granite_shapes import CONTEXT, MODELS, TOKENS, Layer, attention, rms_norm, rope, swiglu

from pytest_spyre_perf import perf_budget

# A plan has no noise, so its tolerance can be tight. Counting the compiler's calls takes a second
# compile, so only the last test does that.
pytestmark = [
    pytest.mark.requires_spyre,
    perf_budget(tolerance={"device": "3%", "plan_bytes": "3%", "compile_calls": None}),
]
STICK = 64
"""Spyre can only split a head in two where each half fills whole sticks of this many elements."""


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]


@pytest.fixture(params=TOKENS)
def tokens(request):
    return TOKENS[request.param]


@pytest.fixture
def tensor(spyre_profile):
    return lambda *size: torch.randn(size, dtype=torch.float16).to(spyre_profile.device)


@pytest.fixture
def compiled(spyre_profile):
    return lambda fn, *args: spyre_profile(torch.compile(fn, dynamic=False), *args)


def test_matmul_up(compiled, tensor, model, tokens):
    weight = tensor(model.hidden, model.intermediate)
    compiled(lambda x, weight: x @ weight, tensor(tokens, model.hidden), weight)


def test_matmul_down(compiled, tensor, model, tokens):
    weight = tensor(model.intermediate, model.hidden)
    compiled(lambda x, weight: x @ weight, tensor(tokens, model.intermediate), weight)


def test_bmm(compiled, tensor, model, tokens):
    query, key = (tensor(model.heads, length, model.head) for length in (tokens, CONTEXT))
    compiled(lambda query, key: torch.bmm(query, key.mT), query, key)


def test_softmax(compiled, tensor, tokens):
    compiled(lambda scores: scores.softmax(-1), tensor(MODELS["8b"].heads, tokens, CONTEXT))


def test_rms_norm(compiled, tensor, model, tokens):
    compiled(rms_norm, tensor(1, tokens, model.hidden), tensor(model.hidden))


def test_rope(compiled, tensor, tokens):
    model = MODELS["8b"]
    rotations = tensor(1, tokens, 1, 2, 2, model.head // 2)
    compiled(rope, tensor(1, tokens, model.heads, model.head), rotations)


def test_swiglu(compiled, tensor, model, tokens):
    gate, up = (tensor(model.hidden, model.intermediate) for _ in range(2))
    down = tensor(model.intermediate, model.hidden)
    compiled(swiglu, tensor(tokens, model.hidden), gate, up, down)


def test_attention(compiled, tensor, model, tokens):
    key, value = (tensor(1, model.key_value_heads, CONTEXT, model.head) for _ in range(2))
    compiled(attention, tensor(1, model.heads, tokens, model.head), key, value)


def test_layer(compiled, tensor, model, tokens):
    x = tensor(1, tokens, model.hidden)
    rotations = tensor(1, tokens, 1, 2, 2, STICK) if model.head == 2 * STICK else None
    cache = tuple(tensor(1, model.key_value_heads, CONTEXT, model.head) for _ in range(2))
    compiled(Layer(model).to(x.device), x, rotations, cache if tokens == 1 else None)


@perf_budget(tolerance={"compile_calls": "10%"})
def test_cost_of_compiling(compiled, tensor):
    """A graph of many ops, in which a pass that grows faster than the graph stands out."""

    def blocks(x, weight, norm):
        for _ in range(4):
            x = x + torch.nn.functional.silu(rms_norm(x, norm) @ weight)
        return x

    hidden = MODELS["2b"].hidden
    compiled(blocks, tensor(CONTEXT, hidden), tensor(hidden, hidden), tensor(hidden))
