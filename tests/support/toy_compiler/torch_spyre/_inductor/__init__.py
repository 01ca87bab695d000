"""The toy's backend for Inductor."""

import os
from contextlib import suppress
from types import SimpleNamespace

from torch._dynamo import device_interface
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codegen import common, cpu_device_op_overrides, wrapper
from torch._inductor.scheduler import BaseScheduling
from torch._inductor.virtualized import V

from .. import _C

if not os.environ.get("TOY_NO_COST_MODEL"):
    from . import cost_model_pass  # noqa: F401


def tensor_arg(is_input, place, sticks):
    return (
        f"TensorArg(is_input={is_input}, device_dtype=DataFormats.SEN169_FP16, "
        f"device_size=[{sticks}, 64], device_coordinates=['c0', 'c0'], allocation={{'{place}': 0}})"
    )


class Scheduling(BaseScheduling):
    def group_fn(self, sizes):
        return tuple(map(tuple, sizes))

    def can_fuse_vertical(self, *_):
        return False

    can_fuse_horizontal = can_fuse_vertical

    def flush(self):
        pass

    def codegen_node(self, node):
        # A compiler may well carry on without a name that it wanted.
        with suppress(Exception):
            getattr(_C, os.environ.get("TOY_NEEDS", "device_count"))
        node.mark_run()
        code, size = V.graph.wrapper_code, int(node.node.get_numel())
        name, cores = f"bundle_{code.next_kernel_suffix()}", os.environ.get("TOY_CORES", 32)
        source, place = tensor_arg(True, "hbm", size // 64), os.environ.get("TOY_PLACE", "lx")
        frame = next(iter(node.node.get_origins())).meta["stack_trace"].split('File "')[-1]
        file, line = frame.split('"')[0], frame.split("line ")[1].split(",")[0]
        shared = (
            f"iteration_space={{'c0': ({size}, {cores})}}, "
            f"args=[{source}, {tensor_arg(False, place, size // 64)}], "
            f"debug_handle=DebugHandle(source=SourceLoc(file={file!r}, start_line={line}))"
        )
        ops = ["exp", *["ReStickifyOpHBM"] * int(os.environ.get("TOY_RESTICKIFIES", 0))]
        specs = ", ".join(f"OpSpec(op={op!r}, {shared})" for op in ops)
        code.header.writeline("OpSpec = TensorArg = DebugHandle = SourceLoc = dict")
        code.header.writeline("from torch_spyre._C import DataFormats")
        code.define_kernel(name, f"async_compile.sdsc({name!r}, [{specs}])", gpu=False)
        code.writeline(f"{name}.run({node.get_outputs()[0].get_name()})")


class Interface(device_interface.CpuInterface):
    pass


AsyncCompile.sdsc = lambda *_: SimpleNamespace(run=lambda *_: None)
common.register_backend_for_device("spyre", Scheduling, wrapper.PythonWrapperCodegen)
common.register_device_op_overrides("spyre", cpu_device_op_overrides.CpuDeviceOpOverrides())
device_interface.register_interface_for_device("spyre", Interface)
