"""Seven kinds of millisecond workload, and a way to slow them without changing an op or a shape."""

import time
from collections.abc import Callable

import torch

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
    nn = torch.nn
    net = nn.Sequential(nn.Conv2d(8, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.MaxPool2d(2))
    x = torch.randn(2, 8, 40, 40)
    return lambda: net(x)


def granite() -> Workload:
    """A two-layer Granite prefill under torch.compile."""
    from transformers import GraniteConfig, GraniteForCausalLM

    config = GraniteConfig(
        vocab_size=512,
        hidden_size=128,
        intermediate_size=384,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    model = torch.compile(GraniteForCausalLM(config).eval())
    tokens = torch.randint(512, (1, 64))
    return lambda: model(tokens, use_cache=False)


KINDS = {
    kind.__name__: kind for kind in (matmul, stream, cache, dispatch, encoder, convolution, granite)
}


def slowed(workload: Workload, slowdown: float) -> Workload:
    """Spin after each call for `slowdown` times as long as the call took."""

    def call() -> object:
        start = time.perf_counter()
        output = workload()
        end = start + (time.perf_counter() - start) * (1 + slowdown)
        while time.perf_counter() < end:
            pass
        return output

    return call
