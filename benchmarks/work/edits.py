"""Edits to the models: each replaces one text by another. A `#!` marks the planted line."""

NEXT = "\n        "
ATTEND = "mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)"
GELU = "hidden = functional.gelu(self.up(self.second(x)))"
TWO, SCORES, GATE = (
    "y = self.two(y)",
    "scores = index @ query",
    "hidden = functional.silu(gate) * value",
)
STATES = "states = encoder(tokens).last_hidden_state"


def after(line: str, new: str) -> tuple[str, str]:
    """Add a planted line."""
    return line, f"{line}{NEXT}{new}  #!"


def instead(line: str, new: str) -> tuple[str, str]:
    """Replace a line by a planted one."""
    return line, f"{new}  #!"


CHANGES = {
    "gpt": {
        "contiguous": (ATTEND, f"q, k, v = (t.contiguous() for t in (q, k, v))  #!{NEXT}{ATTEND}"),
        "nan_check": after(GELU, "assert not hidden.isnan().any().item()"),
        "clones": after(GELU, "hidden = hidden.clone().clone().clone()"),
        "upcast": instead(
            GELU, "hidden = functional.gelu(self.up(self.second(x)).double()).float()"
        ),
        "by_hand": instead(
            ATTEND, "mixed = (q @ k.mT + torch.full((96, 96), -1e9).triu(1)).softmax(-1) @ v"
        ),
        "twice": after(GELU, "x = x + 0 * self.out(x)"),
        "statistics": after(
            GELU, "self.seen = {'mean': hidden.mean().item(), 'std': hidden.std().item()}"
        ),
    },
    "cnn": {
        "layout": after(TWO, "y = y.contiguous(memory_format=torch.channels_last).contiguous()"),
        "clamp": after(TWO, "y = y.clamp(-10, 10).nan_to_num()"),
        "padding": after(
            TWO, "y = functional.pad(y, (1, 1, 1, 1), mode='reflect')[..., 1:-1, 1:-1]"
        ),
        "norm_again": after(TWO, "y = functional.group_norm(self.norm(y), 4)"),
        "mish": instead("return functional.relu(x + y)", "return functional.mish(x + y)"),
        "dropout": after(TWO, "y[0] = functional.dropout(y[0], 0.1)"),
    },
    "search": {
        "index_copied": instead(SCORES, "scores = index.clone() @ query"),
        "normalised": instead(SCORES, "scores = (index / index.norm(dim=1, keepdim=True)) @ query"),
        "sorted": instead(
            "return scores.topk(5).indices", "return scores.argsort(descending=True)[:5]"
        ),
        "in_python": after(SCORES, "sorted(enumerate(scores.tolist()), key=lambda pair: -pair[1])"),
        "double": instead(SCORES, "scores = index.double() @ query.double()"),
        "head_again": after(
            STATES, "states = encoder.encoder.layer[0].intermediate(states)[..., :384]"
        ),
    },
    "mixer": {
        "extra_product": after(GATE, "hidden = hidden + self.across(hidden.mT).mT"),
        "softmax": after(GATE, "hidden = hidden * hidden.softmax(-1)"),
        "double": instead(GATE, "hidden = (functional.silu(gate.double()) * value).float()"),
        "graph_break": after(GATE, "assert hidden.abs().max().item() < 1e9"),
        "cumulative": after(GATE, "hidden = hidden + 0.01 * hidden.cumsum(1)"),
    },
}
REFACTORS = {
    "gpt": {
        "moved": ("WIDTH, HEADS =", "# Sizes.\n\nWIDTH, HEADS ="),
        "renamed": ("hidden", "activations"),
        "split": (GELU, f"wide = self.up(self.second(x)){NEXT}hidden = functional.gelu(wide)"),
        "reshape": (".flatten(2)", ".reshape(2, -1, WIDTH)"),
    },
    "cnn": {
        "method": ("functional.relu(x + y)", "(x + y).relu()"),
        "helper": (TWO, "y = (lambda z: self.two(z))(y)"),
        "checked": (TWO, f"assert y.shape[1] == 24{NEXT}{TWO}"),
    },
    "search": {
        "function": (SCORES, "scores = torch.mv(index, query)"),
        "indexed": (".last_hidden_state", "[0]"),
        "squeezed": ("states.mean(1)[0]", "states.squeeze(0).mean(0)"),
    },
    "mixer": {
        "split": (".chunk(2, -1)", ".split(384, -1)"),
        "transposed": ("self.norm(x).mT", "self.norm(x).transpose(1, 2)"),
    },
}
EDITS = {
    f"{model}-{name}": edit
    for model in CHANGES
    for name, edit in {"same": ("", ""), **CHANGES[model], **REFACTORS[model]}.items()
}
