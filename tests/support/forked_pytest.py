"""pytest in a fork of a process that has imported torch, which saves each run two seconds."""

import multiprocessing
import os
import sys
from unittest import mock

import warm_processes

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("torch", "torch._dynamo", "torch._inductor.compile_fx", "scipy.optimize"),
        *("psutil", "pytest", "tabulate", "msgspec", "ops_registered"),
    ]
)
_FOR_THE_SERVER = {"OMP_NUM_THREADS": "1", "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
_READ_LATER = ("TORCHINDUCTOR_CACHE_DIR", "TORCH_SPYRE_")


def can_fork():
    """Only where torch would be imported just as the server imported it."""
    special = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("OMP_", "TORCH")) and not name.startswith(_READ_LATER)
    }
    return special == {"OMP_NUM_THREADS": "1"}


def run(args, log, timeout):
    """The exit status. All output goes to `log`."""
    process = _CONTEXT.Process(target=_main, args=(args, str(log), dict(os.environ), os.getcwd()))
    with mock.patch.dict(os.environ, _FOR_THE_SERVER):
        process.start()
    process.join(timeout)
    process.kill()
    return process.exitcode


def _main(args, log, variables, folder):
    import pytest

    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    libraries = [entry for entry in sys.path if "/tests" not in entry]
    sys.path[:] = [folder, *variables["PYTHONPATH"].split(os.pathsep), *libraries]
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for stream in (1, 2):
        os.dup2(output, stream)
    warm_processes.serve()
    warm_processes.load_devices()
    sys.exit(int(pytest.main(args)))
