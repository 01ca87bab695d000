"""Granite for the example tests: small and random by default, so nothing is downloaded.

GRANITE_CHECKPOINT=ibm-granite/granite-3.3-8b-instruct, or a folder, switches to real weights,
loaded through Foundation Model Stack. On Spyre that needs its `eager_spyre` branch.
"""

import copy
import os
from typing import Any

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
            hidden_size=256,
            intermediate_size=384,
            num_hidden_layers=2,
            num_attention_heads=2,  # Spyre's rotary embedding needs heads of 128.
            num_key_value_heads=1,
        )
        self.model = GraniteForCausalLM(config).to(device, dtype_for(device)).eval()

    def forward(self, tokens: torch.Tensor, cache: object = None) -> tuple[torch.Tensor, object]:
        """The logits, and the KV cache with these tokens added."""
        output = self.model(tokens, past_key_values=cache, use_cache=True)
        return output.logits, output.past_key_values

    def copy_of(self, cache: Any) -> Any:
        """A card cannot deepcopy its tensors."""
        fresh = copy.copy(cache)
        fresh.layers = [copy.copy(layer) for layer in cache.layers]
        for layer in fresh.layers:
            layer.keys, layer.values = layer.keys.clone(), layer.values.clone()
        return fresh

    def generate(self, tokens: torch.Tensor, count: int, streamer: Any) -> torch.Tensor:
        """The prompt, and exactly `count` more tokens."""
        lengths = {"min_new_tokens": count, "max_new_tokens": count}
        return self.model.generate(
            tokens, **lengths, do_sample=False, pad_token_id=0, streamer=streamer
        )


class FmsGranite:
    """A Hugging Face checkpoint, through Foundation Model Stack."""

    def __init__(self, device: torch.device, checkpoint: str) -> None:
        from fms.models import get_model

        source = _source(checkpoint)
        self.model = get_model(
            "hf_pretrained", **source, device_type=device.type, data_type=dtype_for(device)
        ).eval()
        self.vocabulary = self.model.config.src_vocab_size

    def forward(self, tokens: torch.Tensor, cache: object = None) -> tuple[torch.Tensor, object]:
        """The logits, and the KV cache with these tokens added."""
        return self.model(tokens, past_key_value_states=cache, use_cache=True)

    def copy_of(self, cache: Any) -> Any:
        """A card cannot deepcopy its tensors."""
        return [tuple(tensor.clone() for tensor in layer) for layer in cache]

    def generate(self, tokens: torch.Tensor, count: int, streamer: Any) -> torch.Tensor:
        """The prompt, and exactly `count` more tokens."""
        from fms.utils.generation import generate

        def tell(_position: int, _logits: Any, token: torch.Tensor, keywords: Any) -> Any:
            streamer.put(token)
            return token, keywords

        streamer.put(tokens)  # As in transformers, the prompt comes first.
        whole = generate(
            self.model,
            tokens,
            max_new_tokens=count,
            do_sample=False,
            use_cache=True,
            post_iteration_hook=tell,
        )
        streamer.end()
        return whole


def spyre_prefill(
    device: torch.device, checkpoint: str
) -> tuple[Any, torch.Tensor, dict[str, Any]]:
    """The model, its tokens and its keywords, as Spyre's profiling guide runs it: eagerly."""
    from fms.models import get_model
    from fms.utils.generation import pad_input_ids

    model = get_model(
        "hf_pretrained",
        **_source(checkpoint),
        device_type=device.type,
        data_type=torch.float16,
        unfuse_weights=True,
    ).eval()
    prompt = torch.randint(model.config.src_vocab_size, (PROMPT_TOKENS,))
    tokens, padding = pad_input_ids([prompt], min_pad_length=PROMPT_TOKENS)
    positions, rotary = padding["position_ids"], model.base_model.rot_emb
    alpha = rotary.compute_freqs_cis(device, PROMPT_TOKENS)
    keywords = {
        "position_ids": positions.to(device),
        "mask": padding["mask"].to(torch.float16).to(device),
        "selected_freqs": rotary.cached_freqs[0][alpha][positions].to(device),
    }
    return model, tokens.to(torch.int32).to(device), keywords


def _source(checkpoint: str) -> dict[str, str]:
    return {"model_path" if os.path.isdir(checkpoint) else "variant": checkpoint}


def dtype_for(device: torch.device) -> torch.dtype:
    """float16 on a card."""
    return torch.float32 if device.type == "cpu" else torch.float16


def load(device: torch.device) -> TransformersGranite | FmsGranite:
    """The model that the environment asks for."""
    return FmsGranite(device, CHECKPOINT) if CHECKPOINT else TransformersGranite(device)
