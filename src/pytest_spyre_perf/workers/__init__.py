"""Extra pytest processes, and git revisions to run them in."""

from pathlib import Path

CHANNEL_VARIABLE = "SPYRE_PERF_CHANNEL"
"""In an extra process, the file descriptor that leads to its parent."""


def compile_cache_variables(folder: Path) -> dict[str, str]:
    """The environment that keeps all of torch.compile's caches in `folder`."""
    return {
        "TORCHINDUCTOR_CACHE_DIR": str(folder),
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
        "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
    }
