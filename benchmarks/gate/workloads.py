"""Millisecond workloads: one set to tune on, and one to publish from."""

from collections.abc import Callable

import torch
from torch import nn

Workload = Callable[[], object]


def matmul() -> Workload:
    """Compute-bound."""
    a, b = torch.randn(384, 384), torch.randn(384, 384)
    return lambda: a @ b


def stream(count: int = 10_000_000) -> Workload:
    """Memory-bound: 120 MB pass through one add."""
    a, b, out = (torch.ones(count) for _ in range(3))
    return lambda: torch.add(a, b, out=out)


def cache() -> Workload:
    """24 MB, which fit in a server's last cache only while its other tenants leave room."""
    return stream(2_000_000)


def dispatch() -> Workload:
    """Dispatch-bound: 400 ops on 16 numbers."""
    start = torch.randn(16)

    def chain() -> torch.Tensor:
        x = start
        for _ in range(200):
            x = (x + start).tanh()
        return x

    return chain


def encoder() -> Workload:
    """An eager transformer layer."""
    layer = torch.nn.TransformerEncoderLayer(128, 4, 512, batch_first=True).eval()
    x = torch.randn(2, 96, 128)
    return lambda: layer(x)


def convolution() -> Workload:
    """An eager convolution stack."""
    net = nn.Sequential(nn.Conv2d(8, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.MaxPool2d(2))
    x = torch.randn(2, 8, 40, 40)
    return lambda: net(x)


def lookup() -> Workload:
    """Scattered rows of a 25 MB table."""
    table, rows = torch.randn(400_000, 16), torch.randint(400_000, (40_000,))
    return lambda: table.index_select(0, rows).sum(0)


def gating() -> Workload:
    """Pointwise ops on tensors of exactly 1 MiB, which can collide in a cache."""
    a, b = torch.randn(2, 512, 512)
    return lambda: (a * b + a).abs() * b


def gru() -> Workload:
    """A small recurrent layer."""
    layer, x = nn.GRU(64, 96), torch.randn(24, 4, 64)
    return lambda: layer(x)


def descent() -> Workload:
    """Forward, backward and an RMSprop step of a small convolutional net."""
    net = nn.Sequential(
        nn.Conv1d(16, 32, 3), nn.ReLU(), nn.Flatten(), nn.Linear(960, 96), nn.LayerNorm(96)
    )
    x, target = torch.randn(32, 16, 32), torch.randn(32, 96)
    optimizer = torch.optim.RMSprop(net.parameters(), lr=0, momentum=0.9)
    return _step(optimizer, lambda: nn.functional.mse_loss(net(x), target))


def _step(optimizer: torch.optim.Optimizer, forward: Callable[[], torch.Tensor]) -> Workload:
    @torch.enable_grad()
    def step() -> torch.Tensor:
        optimizer.zero_grad()
        (loss := forward()).backward()
        optimizer.step()
        return loss

    return step


def embedding() -> Workload:
    """Scattered reads: bags of rows from a 100 MB table."""
    bags, rows = nn.EmbeddingBag(400_000, 64), torch.randint(400_000, (256, 64))
    return lambda: bags(rows)


def attention() -> Workload:
    """Causal attention over 256 tokens."""
    q, k, v = torch.randn(3, 1, 8, 256, 64)
    return lambda: nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def training() -> Workload:
    """Forward, backward and an Adam step of an MLP."""
    net = nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 256), nn.Linear(256, 10))
    optimizer = torch.optim.Adam(net.parameters(), lr=0)
    x, labels = torch.randn(64, 128), torch.randint(10, (64,))
    return _step(optimizer, lambda: nn.functional.cross_entropy(net(x), labels))


def minilm() -> Workload:
    """A pretrained sentence encoder, on 16 tokens."""
    from transformers import AutoModel

    model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()
    tokens = torch.arange(2000, 2016)[None]
    return lambda: model(tokens)


def pointwise() -> Workload:
    """An eager RMS norm and gate over 1 MB."""
    x, gate = torch.randn(2, 256, 1024)
    return lambda: x * x.pow(2).mean(-1, keepdim=True).add(1e-6).rsqrt() * gate.sigmoid()


def residual() -> Workload:
    """A depthwise and a pointwise convolution with batch norm."""
    block = nn.Sequential(
        nn.Conv2d(64, 64, 3, padding=1, groups=64), nn.BatchNorm2d(64), nn.Conv2d(64, 64, 1)
    ).eval()
    x = torch.randn(4, 64, 28, 28)
    return lambda: (x + block(x)).relu()


def sampler() -> Workload:
    """Temperature, softmax and Gumbel noise over 2 MB of logits."""
    logits, noise = torch.randn(16, 32768), torch.rand(16, 32768)
    return lambda: ((logits / 0.8).log_softmax(-1) - noise.log().neg().log()).argmax(-1)


SETS = {
    "tuning": (
        matmul,
        stream,
        cache,
        dispatch,
        encoder,
        convolution,
        lookup,
        gru,
        descent,
        gating,
    ),
    "published": (embedding, attention, training, minilm, pointwise, residual, sampler),
}
