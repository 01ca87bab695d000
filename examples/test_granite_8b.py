"""Granite 8B at full size, from its config alone. Run it with --spyre-device=meta."""

import copy

import pytest
import torch

from pytest_spyre_perf import perf_budget

PROMPT_TOKENS, VOCABULARY = 512, 49159
pytestmark = perf_budget(tolerance="1%", syncs=0)


@pytest.fixture
def granite(spyre_profile):
    if spyre_profile.device.type != "meta":
        pytest.skip("its weights would take 16 GB; use --spyre-device=meta")
    from transformers import GraniteConfig, GraniteForCausalLM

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
        return GraniteForCausalLM(config).half().eval()


def tokens(count):
    return torch.zeros(1, count, dtype=torch.int64, device="meta")


def test_prefill(spyre_profile, granite):
    output = spyre_profile(granite, tokens(PROMPT_TOKENS), use_cache=True)
    assert output.logits.shape == (1, PROMPT_TOKENS, VOCABULARY)


def test_decode(spyre_profile, granite):
    with torch.no_grad():
        cache = granite(tokens(PROMPT_TOKENS), use_cache=True).past_key_values
    step = spyre_profile.measure(
        granite, (tokens(1),), setup=lambda: {"past_key_values": copy.deepcopy(cache)}
    )
    assert step.output.logits.shape == (1, 1, VOCABULARY)
