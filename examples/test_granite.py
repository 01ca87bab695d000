"""Granite prefill, decode and generation."""

import copy

import pytest
import torch
from granite import PROMPT_TOKENS, load

from pytest_spyre_perf import perf_budget

NEW_TOKENS = 8


@pytest.fixture
def granite(spyre_profile):
    return load(spyre_profile.device)


@pytest.fixture
def prompt(spyre_profile, granite):
    return torch.randint(granite.vocabulary, (1, PROMPT_TOKENS)).to(spyre_profile.device)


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
        torch.compile(granite.forward), setup=lambda: (token, copy.deepcopy(cache)), items=1
    )
    assert step.output[0].shape == (1, 1, granite.vocabulary)


def test_granite_generate(spyre_profile, granite, prompt, record_property):
    first = spyre_profile.measure(granite.generate, (prompt, 1), name="first_token")
    whole = spyre_profile.measure(
        granite.generate, (prompt, NEW_TOKENS), name="all_tokens", items=NEW_TOKENS
    )
    assert whole.output.shape == (1, PROMPT_TOKENS + NEW_TOKENS)
    if whole.wall_ms:  # None with --spyre-disable
        per_token_ms = (whole.wall_ms - first.wall_ms) / (NEW_TOKENS - 1)
        record_property("time_per_output_token_ms", per_token_ms)
