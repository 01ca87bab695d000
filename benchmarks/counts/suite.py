"""Small copies of public architectures with random weights. `architectures` runs this file."""

import os

import pytest
import torch
import transformers

from benchmarks.counts.products import by_torch, only_products_counted
from pytest_spyre_perf import perf_budget

SIZES = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "vocab_size": 512,
}
GROUPED = SIZES | {"num_key_value_heads": 2, "head_dim": 32, "pad_token_id": 0}
TEXT = {
    "bert": SIZES,
    "gpt2": SIZES,
    "llama": GROUPED,
    "granite": GROUPED,
    "qwen3": GROUPED,
    "gemma2": GROUPED,
    "phi3": GROUPED,
    "mixtral": GROUPED | {"num_local_experts": 4, "experts_implementation": "eager"},
    "t5": {"d_model": 128, "d_ff": 256, "num_layers": 1, "num_heads": 4, "vocab_size": 512},
    "deberta-v2": SIZES,
}
IMAGES = [
    "test_resnet",
    "test_vit",
    "test_convnext",
    "test_efficientnet",
    "test_byobnet",
    "test_nfnet",
]


def build(name):
    """Return a model, and a function that gives its output."""
    if name in IMAGES:
        import timm

        model, images = timm.create_model(name), torch.randn(2, 3, 160, 160)
        return model, lambda run: run(images)
    config = transformers.AutoConfig.for_model(name, use_cache=False, **TEXT[name])
    model, ids = transformers.AutoModel.from_config(config), torch.randint(512, (2, 64))
    more = {"decoder_input_ids": ids} if config.is_encoder_decoder else {}
    return model, lambda run: run(input_ids=ids, **more).last_hidden_state


@perf_budget(tolerance={"compile_calls": None})
@pytest.mark.parametrize("task", ["inference", "training"])
@pytest.mark.parametrize("how", ["eager", "compiled"])
@pytest.mark.parametrize("name", [*TEXT, *IMAGES])
def test_it(spyre_profile, name, how, task):
    torch.manual_seed(0)
    (model, output), trains = build(name), task == "training"
    model.train(trains)

    def step(run):
        with torch.set_grad_enabled(trains):
            result = output(run)
        if trains:
            result.square().mean().backward()

    with open(os.environ["THEIRS"], "a") as theirs:
        print(f"{name}-{how}-{task}", by_torch(lambda: step(model)), file=theirs)
    run = torch.compile(model) if how == "compiled" else model
    with only_products_counted():
        spyre_profile.measure(lambda: step(run), setup=model.zero_grad, grad=trains)
