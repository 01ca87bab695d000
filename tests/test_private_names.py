"""The private names of torch and pytest still do what the plugin needs."""

import pytest
import torch

from pytest_spyre_perf.plugin import pytest_private
from pytest_spyre_perf.torch_private import dynamo, profiling, tensors


def test_the_profiler_and_version_counters():
    x = torch.ones(1)
    with profiling.inductor_left_unloaded(), torch.profiler.profile() as profile:
        assert profiling.profiler_running()
        with profiling.recorded_as_op("named"):
            x.add_(1)
    assert "named" in [event.name for event in profile.events()]
    assert (profiling.profiler_running(), tensors.writes(x)) == (False, 1)
    with profiling.profiler_start_replaced(lambda _: 1 / 0), pytest.raises(ZeroDivisionError):
        torch.autograd.profiler.profile().__enter__()


def test_dynamo_s_records():
    def step(x):
        torch._dynamo.graph_break()
        return x + 1

    finished = []
    dynamo.watch_compiles(finished.append)
    torch.compile(lambda x: step(x + 1), backend="eager")(torch.ones(1))
    assert finished[-1] == str(dynamo.compile_records()[-1].compile_id)
    assert dynamo.dynamo_loaded()
    limit = dynamo.config_defaults(torch._dynamo.config)["accumulated_recompile_limit"]
    assert dynamo.most_compiles_of_a_frame() == limit
    dynamo.keep_compile_records(100)
    assert step.__code__ in dynamo.compiled_code()
    assert "step" in [record.co_name for record in dynamo.compile_records()]
    assert dynamo.graph_breaks()[-1].user_stack
    assert dynamo.compile_stages_s()
    dynamo.reset_dynamo()
    assert dynamo.compiled_code() == []


def test_pytest_s_internals(request):
    assert pytest_private.ini_value(request.config, "testpaths") == ["tests"]
    assert pytest_private.unittest_failure(request.node) is None
    assert callable(request.session._setupstate.teardown_exact)
