"""The parts of a Granite layer, written as plain functions of float16 tensors."""

from dataclasses import dataclass

import torch
from torch.nn import functional


@dataclass(frozen=True)
class Granite:
    """The sizes of one model."""

    hidden: int
    intermediate: int
    heads: int
    key_value_heads: int

    @property
    def head(self) -> int:
        return self.hidden // self.heads


MODELS = {"8b": Granite(4096, 12800, 32, 8), "2b": Granite(2048, 8192, 32, 8)}
CONTEXT = 512
"""How many tokens a prompt has, and how many a decode step attends to."""
TOKENS = {"prefill": CONTEXT, "decode": 1}


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


def rope(x: torch.Tensor, rotations: torch.Tensor) -> torch.Tensor:
    """Rotate each pair of a head's two halves. `x` is [batch, tokens, heads, head]."""
    halves = x.view(*x.shape[:-1], 1, 2, x.shape[-1] // 2)
    return (rotations * halves).sum(-2).flatten(-2)


def swiglu(
    x: torch.Tensor, gate: torch.Tensor, up: torch.Tensor, down: torch.Tensor
) -> torch.Tensor:
    hidden = functional.silu(x @ gate) * (x @ up)
    return hidden @ down


def attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(query, key, value, enable_gqa=True)


class Layer(torch.nn.Module):
    """A whole decoder layer. A decode step is given the keys and values of its context."""

    def __init__(self, model: Granite) -> None:
        super().__init__()
        self.model, narrow = model, model.key_value_heads * model.head
        sizes = {
            "query": (model.hidden, model.hidden),
            "key": (model.hidden, narrow),
            "value": (model.hidden, narrow),
            "output": (model.hidden, model.hidden),
            "gate": (model.hidden, model.intermediate),
            "up": (model.hidden, model.intermediate),
            "down": (model.intermediate, model.hidden),
        }
        for name, size in sizes.items():
            self.add_module(name, torch.nn.Linear(*size, bias=False, dtype=torch.float16))
        self.first_norm = torch.nn.RMSNorm(model.hidden, 1e-5, dtype=torch.float16)
        self.second_norm = torch.nn.RMSNorm(model.hidden, 1e-5, dtype=torch.float16)

    def forward(
        self,
        x: torch.Tensor,
        rotations: torch.Tensor | None,
        cache: tuple[torch.Tensor, torch.Tensor] | None,
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The layer's output, and the keys and values of these tokens."""
        normed, by_head = self.first_norm(x), (*x.shape[:2], -1, self.model.head)
        query = self.query(normed).view(by_head)
        key = self.key(normed).view(by_head)
        value = self.value(normed).view(by_head)
        if rotations is not None:
            query, key = rope(query, rotations), rope(key, rotations)
        keys, values = cache or (key.transpose(1, 2), value.transpose(1, 2))
        attended = attention(query.transpose(1, 2), keys, values)
        x = x + self.output(attended.transpose(1, 2).reshape(x.shape))
        normed = self.second_norm(x)
        hidden = functional.silu(self.gate(normed)) * self.up(normed)
        return x + self.down(hidden), key, value
