"""A compiler pass, gated on the plan that comes out of it. Nothing has to run for that."""

import torch
from decoder import WIDTH, Block
from weights_pass import copy_scattered_weights

from pytest_spyre_perf import perf_budget


@perf_budget(tolerance={"work": "3%", "compile_calls": None})
def test_decode_step(spyre_profile):
    block, x = Block().to(spyre_profile.device), torch.ones(2, 1, WIDTH).to(spyre_profile.device)
    options = {"post_grad_custom_post_pass": copy_scattered_weights}
    spyre_profile(torch.compile(block, options=options), x)
