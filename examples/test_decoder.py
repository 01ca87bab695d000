"""A model of one's own, gated tightly on its work. `make demo` plants a slip in it."""

import torch
from decoder import VOCABULARY, decoder

from pytest_spyre_perf import perf_budget


@perf_budget(tolerance={"work": "2%"}, syncs=0)
def test_prefill(spyre_profile):
    tokens = torch.arange(128)[None].to(spyre_profile.device)
    logits = spyre_profile(decoder().to(spyre_profile.device), tokens)
    assert logits.shape == (1, 128, VOCABULARY)
