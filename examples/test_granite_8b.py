"""Granite 8B at full size, from its config alone.

With --spyre-device=meta its eager ops are counted. With --spyre-compile-only it is compiled, and
its plans are gated. Neither fills a weight.
"""

import copy

import pytest
import torch

from pytest_spyre_perf import perf_budget

PROMPT_TOKENS, VOCABULARY = 512, 49159
pytestmark = perf_budget(tolerance="1%", syncs=0)


@pytest.fixture
def granite(spyre_profile, pytestconfig):
    compiled = pytestconfig.getoption("spyre_compile_only")
    if spyre_profile.device.type != "meta" and not compiled:
        pytest.skip("its weights would take 16 GB; use --spyre-device=meta or --spyre-compile-only")
    from transformers import AutoModelForCausalLM, GraniteConfig

    config = GraniteConfig(
        vocab_size=VOCABULARY,
        hidden_size=4096,
        intermediate_size=12800,
        num_hidden_layers=40,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
    )
    with spyre_profile.device:
        return AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()


def as_measured(model):
    return model if model.device.type == "meta" else torch.compile(model)


def tokens(count, device):
    return torch.zeros(1, count, dtype=torch.int64, device=device)


# Counting the compiler's calls takes a second compile, which the small Granite's tests pay for.
@perf_budget(tolerance={"compile_calls": None})
def test_prefill(spyre_profile, granite):
    prompt = tokens(PROMPT_TOKENS, spyre_profile.device)
    output = spyre_profile(as_measured(granite), prompt, use_cache=True)
    assert output.logits.shape == (1, PROMPT_TOKENS, VOCABULARY)


@perf_budget(tolerance={"compile_calls": None})
def test_decode(spyre_profile, granite):
    with torch.no_grad():
        cache = granite(tokens(PROMPT_TOKENS, spyre_profile.device), use_cache=True).past_key_values
    step = spyre_profile.measure(
        as_measured(granite),
        (tokens(1, spyre_profile.device),),
        setup=lambda: {"past_key_values": shallow_copy(cache)},
    )
    assert step.output.logits.shape == (1, 1, VOCABULARY)


def shallow_copy(cache):
    """A step replaces each layer's tensors and never writes to them, so they can be shared."""
    fresh = copy.copy(cache)
    fresh.layers = [copy.copy(layer) for layer in cache.layers]
    return fresh
