"""Looking at inputs and outputs is harmless."""

import asyncio
import collections
import concurrent.futures
import dataclasses
import itertools
import threading
import types
from collections.abc import Mapping

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_spyre_perf.measure import inspection
from pytest_spyre_perf.measure.unfinished import unfinished

touched = []


def trap(*_, **__):
    touched.append(True)
    raise RuntimeError("it was touched")


def trapped(base):
    names = [
        "__getattribute__",
        "__iter__",
        "__getitem__",
        "__len__",
        "__str__",
        "__repr__",
        "items",
    ]
    traps = dict.fromkeys([*names, "keys", "values", "__bool__"], trap)
    traps |= dict.fromkeys(("shape", "dtype", "__class__", "__dict__"), property(trap))
    return type("Trapped", (base,), traps)


class Subclass(torch.Tensor):
    __torch_function__ = classmethod(trap)


class Batch(Mapping):
    """Like a TensorDict, it iterates over its batch."""

    __iter__ = __getitem__ = __len__ = trap

    def __init__(self, **tensors):
        self.tensors = tensors


def cycle(inner):
    inner.append(inner)
    return inner


LEAVES = [
    lambda: torch.ones(2),
    lambda: torch.ones(2).as_subclass(Subclass),
    lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=torch.jagged),
    lambda: torch.ones(2).to_sparse(),
    torch.nn.UninitializedParameter,
    lambda: np.ones(2).view(trapped(np.ndarray)),
    lambda: map(trap, itertools.count()),
    lambda: {trapped(object)(): 1, (1, 2): 2},
    trapped(object),
]
WRAPPERS = [list, tuple, cycle, trapped(list), collections.deque, lambda inner: Batch(x=inner)]
WRAPPERS += [
    lambda inner: trapped(dict)(enumerate(inner)),
    lambda inner: types.SimpleNamespace(x=inner),
]


def build(plan):
    if isinstance(plan, int):
        return LEAVES[plan]()
    return WRAPPERS[plan[0]]([build(each) for each in plan[1]])


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.recursive(
        st.integers(0, len(LEAVES) - 1),
        lambda inner: st.tuples(st.integers(0, len(WRAPPERS) - 1), st.lists(inner, max_size=3)),
    )
)
def test_no_code_of_any_object_runs(plan):
    held = [build(plan)]
    touched.clear()
    arguments = (tuple(held), {"key": held})
    assert inspection.signature(arguments) == inspection.signature(arguments)
    inspection.state(lambda: held, arguments)
    unfinished(held)
    assert not touched


def test_what_a_mapping_holds_is_described_as_release_0_1_did():
    @dataclasses.dataclass
    class Pair:
        left: object

    inner = {"b": torch.ones(2), "a": torch.ones(3).long()}
    for holder in (
        inner,
        collections.UserDict(inner),
        types.MappingProxyType(inner),
        Batch(**inner),
        Pair(inner),
    ):
        assert inspection.signature(((holder,), {})) == "int64[3], float32[2]"


def test_a_vast_or_endless_input_is_looked_at_in_part():
    wide = dict.fromkeys(range(100_000))
    wide |= dict.fromkeys(wide, wide)
    for vast in ([torch.ones(1)] * 1_000_000, wide):
        assert sum(1 for _ in inspection.reachable(vast, objects=True)) <= 20_001


def test_every_kind_of_unfinished_result_is_known():
    release = threading.Event()
    (thread := threading.Thread(target=release.wait)).start()
    loop, done = asyncio.new_event_loop(), concurrent.futures.Future()
    futures = [concurrent.futures.Future(), torch.futures.Future(), loop.create_future()]
    try:
        for output in (
            *futures,
            thread,
            {"a": [futures[0]]},
            zip("a", "b", strict=True),
            (1, asyncio.sleep(0)),
        ):
            assert unfinished(output)
    finally:
        release.set()
        loop.close()
    thread.join()
    done.set_result(1)
    assert [unfinished(output) for output in (done, thread, [torch.ones(1)], None)] == [None] * 4
