"""Granite prefill, decode and generation."""

import pytest
import torch
from granite import CHECKPOINT, PROMPT_TOKENS, load, spyre_prefill

from pytest_spyre_perf import perf_budget

NEW_TOKENS = 8


@pytest.fixture
def granite(spyre_profile):
    if spyre_profile.device.type == "spyre":
        pytest.skip("a growing cache changes shapes, which Spyre needs hf-adapters for")
    return load(spyre_profile.device)


@pytest.fixture
def prompt(spyre_profile, granite):
    return torch.randint(granite.vocabulary, (1, PROMPT_TOKENS)).to(spyre_profile.device)


@pytest.mark.requires_spyre
@pytest.mark.skipif(not CHECKPOINT, reason="set GRANITE_CHECKPOINT")
@perf_budget(tolerance={"device": "2%"})
def test_granite_prefill_on_spyre(spyre_profile):
    model, tokens, keywords = spyre_prefill(spyre_profile.device, CHECKPOINT)
    assert spyre_profile(model, tokens, **keywords).shape[:2] == tokens.shape


@perf_budget(tolerance={"device": "2%"})
def test_granite_prefill(spyre_profile, granite, prompt):
    logits, _ = spyre_profile(torch.compile(granite.forward), prompt)
    assert logits.shape == (1, PROMPT_TOKENS, granite.vocabulary)


def test_granite_decode(spyre_profile, granite, prompt):
    with torch.no_grad():
        _, cache = granite.forward(prompt)
    token = prompt[:, -1:].clone()

    # A step grows the cache, so each one gets a fresh copy, untimed.
    step = spyre_profile.measure(
        torch.compile(granite.forward), setup=lambda: (token, granite.copy_of(cache)), items=1
    )
    assert step.output[0].shape == (1, 1, granite.vocabulary)


@perf_budget(first_token_ms=60_000, per_token_ms=10_000)
def test_granite_generate(spyre_profile, granite, prompt):
    whole = spyre_profile.measure(
        granite.generate, (prompt, NEW_TOKENS, spyre_profile.streamer), items=NEW_TOKENS
    )
    assert whole.output.shape == (1, PROMPT_TOKENS + NEW_TOKENS)
