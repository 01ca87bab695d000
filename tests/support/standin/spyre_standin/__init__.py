"""A stand-in Spyre card for tests: real torch, real Kineto, kernels of known length.

With its parent folder on PYTHONPATH, `import torch` gains a `spyre` device. It needs g++. As on the
real card, launches are asynchronous, and one process owns the card until it exits.
STANDIN_TRACING=0 is a build without the profiler, STANDIN_COUNT the number of cards, and
STANDIN_CARD the prefix of their lock files. STANDIN_ESTIMATED=1 gives kernels estimated timestamps.
`standin_package/` adds what torch-spyre's Python does. It proves the plumbing, not Spyre's speed.
"""


def autoload() -> None:
    """Called by `import torch` through the `torch.backends` entry point, as torch-spyre is."""
    from . import backend

    backend.register()
