"""A pretrained model. It skips where the weights cannot be had."""

import pytest


@pytest.fixture(scope="module")
def distilgpt2():
    transformers = pytest.importorskip("transformers")
    name = "distilbert/distilgpt2"
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def test_distilgpt2_next_token(spyre_profile, distilgpt2):
    tokenizer, model = distilgpt2
    tokens = tokenizer("One, two, three, four, five,", return_tensors="pt").input_ids
    output = spyre_profile(model.to(spyre_profile.device), tokens.to(spyre_profile.device))
    assert tokenizer.decode(output.logits[0, -1].argmax()) == " six"
