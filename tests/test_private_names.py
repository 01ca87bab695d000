"""The private names of torch and pytest still do what the plugin needs."""

import pytest
import torch

from pytest_spyre_perf import torch_private
from pytest_spyre_perf.plugin import pytest_private


def test_the_profiler_and_version_counters():
    x = torch.ones(1)
    with torch_private.inductor_left_unloaded(), torch.profiler.profile() as profile:
        assert torch_private.profiler_running()
        with torch_private.recorded_as_op("named"):
            x.add_(1)
    assert "named" in [event.name for event in profile.events()]
    assert (torch_private.profiler_running(), torch_private.writes(x)) == (False, 1)
    with torch_private.profiler_start_replaced(lambda _: 1 / 0), pytest.raises(ZeroDivisionError):
        torch.autograd.profiler.profile().__enter__()


def test_dynamo_s_records():
    def step(x):
        torch._dynamo.graph_break()
        return x + 1

    finished = []
    torch_private.watch_compiles(finished.append)
    torch.compile(lambda x: step(x + 1), backend="eager")(torch.ones(1))
    assert finished[-1] == str(torch_private.compile_records()[-1].compile_id)
    assert torch_private.dynamo_loaded()
    limit = torch_private.config_defaults(torch._dynamo.config)["accumulated_recompile_limit"]
    assert torch_private.most_compiles_of_a_frame() == limit
    torch_private.keep_compile_records(100)
    assert step.__code__ in torch_private.compiled_code()
    assert "step" in [record.co_name for record in torch_private.compile_records()]
    assert torch_private.graph_breaks()[-1].user_stack
    assert torch_private.compile_stages_s()
    torch_private.reset_dynamo()
    assert torch_private.compiled_code() == []


def test_pytest_s_internals(request):
    assert pytest_private.ini_value(request.config, "testpaths") == ["tests"]
    assert pytest_private.unittest_failure(request.node) is None
    assert callable(request.session._setupstate.teardown_exact)
