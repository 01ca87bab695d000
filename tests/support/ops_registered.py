"""The server that tests fork from imports this, to do once what each fork would repeat."""

import gc

from pytest_spyre_perf.torch_private import dispatch

with dispatch.top_level_ops(print):  # This registers the plugin's kernel for every op.
    pass
gc.freeze()  # No collection in a fork then has to go through torch's objects.
