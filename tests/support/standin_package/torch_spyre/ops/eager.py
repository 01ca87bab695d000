"""An eager op runs by being compiled, so each one is a frame of Dynamo's."""

import functools

import torch


@functools.cache
def _compiled(op):
    torch._dynamo.config.recompile_limit = 1024
    return torch.compile(op, dynamic=False, backend="eager")


def run(op, *args, **kwargs):
    computes = not (op.is_view or op._schema.is_mutable) and torch.is_tensor(args[0])
    return (_compiled(op) if computes else op)(*args, **kwargs)
