"""The spyre-perf command."""
