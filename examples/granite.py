"""Granite for the example tests: small and random by default, so nothing is downloaded.

GRANITE_CHECKPOINT=ibm-granite/granite-3.3-8b-instruct, or a folder, switches to real weights,
loaded through Foundation Model Stack as in Spyre's profiling guide.
"""

import os

import torch

CHECKPOINT = os.environ.get("GRANITE_CHECKPOINT")
PROMPT_TOKENS = 512 if CHECKPOINT else 64


class TransformersGranite:
    """The real architecture from transformers, with two narrow layers."""

    vocabulary = 512

    def __init__(self, device: torch.device) -> None:
        from transformers import GraniteConfig, GraniteForCausalLM

        torch.manual_seed(0)
        config = GraniteConfig(
            vocab_size=self.vocabulary,
            hidden_size=128,
            intermediate_size=384,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
        )
        self.model = GraniteForCausalLM(config).to(device, dtype_for(device)).eval()

    def forward(self, tokens: torch.Tensor, cache: object = None) -> tuple[torch.Tensor, object]:
        """The logits, and the KV cache with these tokens added."""
        output = self.model(tokens, past_key_values=cache, use_cache=True)
        return output.logits, output.past_key_values

    def generate(self, tokens: torch.Tensor, count: int) -> torch.Tensor:
        """The prompt, and exactly `count` more tokens."""
        return self.model.generate(
            tokens, min_new_tokens=count, max_new_tokens=count, do_sample=False, pad_token_id=0
        )


class FmsGranite:
    """A Hugging Face checkpoint, through Foundation Model Stack."""

    def __init__(self, device: torch.device, checkpoint: str) -> None:
        from fms.models import get_model

        source = {"model_path" if os.path.isdir(checkpoint) else "variant": checkpoint}
        self.model = get_model(
            "hf_pretrained", **source, device_type=device.type, data_type=dtype_for(device)
        ).eval()
        self.vocabulary = self.model.config.src_vocab_size

    def forward(self, tokens: torch.Tensor, cache: object = None) -> tuple[torch.Tensor, object]:
        """The logits, and the KV cache with these tokens added."""
        return self.model(tokens, past_key_value_states=cache, use_cache=True)

    def generate(self, tokens: torch.Tensor, count: int) -> torch.Tensor:
        """The prompt, and exactly `count` more tokens."""
        from fms.utils.generation import generate

        return generate(self.model, tokens, max_new_tokens=count, do_sample=False, use_cache=True)


def dtype_for(device: torch.device) -> torch.dtype:
    """float16 on a card."""
    return torch.float32 if device.type == "cpu" else torch.float16


def load(device: torch.device) -> TransformersGranite | FmsGranite:
    """The model that the environment asks for."""
    return FmsGranite(device, CHECKPOINT) if CHECKPOINT else TransformersGranite(device)
