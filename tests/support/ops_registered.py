"""Importing this registers the plugin's kernel for every op, which each fork then inherits."""

from pytest_spyre_perf.torch_private import dispatch

with dispatch.top_level_ops(print):
    pass
