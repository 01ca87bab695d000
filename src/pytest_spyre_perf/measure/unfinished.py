"""This module recognises a return value that stands for work which the call has not done."""

import asyncio
import concurrent.futures
import multiprocessing.pool
import multiprocessing.process
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

import torch

from ..torch_private.tensors import future_types
from .inspection import is_a, reachable

_MOST_LOOKED_AT = 2000
_LAZY = (
    "the workload returns a generator, so a call does none of its work; "
    "measure `lambda: list(fn())`"
)
_STARTED: list[tuple[Any, Callable[[Any], object], str]] = [
    (concurrent.futures.Future, lambda each: each.done(), "result()"),
    (future_types(), lambda each: each.done(), "wait()"),
    (multiprocessing.pool.AsyncResult, lambda each: each.ready(), "get()"),
    (threading.Thread, lambda each: not each.is_alive(), "join()"),
    (multiprocessing.process.BaseProcess, lambda each: not each.is_alive(), "join()"),
    (subprocess.Popen, lambda each: each.poll() is not None, "wait()"),
    (getattr(torch.distributed, "Work", ()), lambda each: each.is_completed(), "wait()"),
]
"""Each row has a type, a test of whether its work has ended, and the way to wait for it."""


def unfinished(output: object) -> str | None:
    """Say why timing a call that returned `output` would miss its work, if it would."""
    if is_a(output, (map, filter, zip, enumerate)) or type(output).__module__ == "itertools":
        return _LAZY
    for value in reachable(output, objects=False, most=_MOST_LOOKED_AT):
        if is_a(value, (GeneratorType, map, filter, multiprocessing.pool.IMapIterator)):
            return _LAZY
        awaited = value is output and hasattr(type(value), "__await__")
        if awaited or is_a(value, (CoroutineType, AsyncGeneratorType, asyncio.Future)):
            if is_a(value, CoroutineType):
                value.close()
            return (
                "the workload is async, so a call returns before its work is done; "
                "measure `lambda: asyncio.run(fn())`"
            )
        for kind, has_ended, wait in _STARTED:
            with suppress(Exception):
                if is_a(value, kind) and not has_ended(value):
                    return (
                        f"the workload returns an unfinished {type(value).__name__}, so only its "
                        f"start would be timed; call its {wait} inside the workload"
                    )
    return None
