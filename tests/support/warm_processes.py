"""Extra processes as forks of one that has imported torch, which saves each two seconds.

A run that `forked_pytest` did not start has real extra processes, as a user's has.
"""

import json
import os
import runpy
import select
import socket
import subprocess
import sys
import traceback

server = None


def serve():
    """Call this before pytest has loaded anything, so that every fork starts clean."""
    global server
    server, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork():
        theirs.close()
        return
    server.close()
    server = None
    while (message := socket.recv_fds(theirs, 1 << 20, 3))[0]:
        request, (status, channel, log) = json.loads(message[0]), message[1]
        if not os.fork():
            theirs.close()
            _supervise(request, status, channel, log)
        for descriptor in message[1]:
            os.close(descriptor)
    os._exit(0)


def load_devices():
    """`import torch` would have loaded the stand-in card, where it is on the path."""
    if "STANDIN_CARD" in os.environ:
        sys.modules["torch"]._import_device_backends()


def in_place_of(start):
    """Wrap the plugin's function that starts a process."""

    def start_warm(command, *, pass_fds=(), **options):
        if command[:2] != [sys.executable, "-P"]:
            return start(command, pass_fds=pass_fds, **options)
        status, theirs = os.pipe()
        request = json.dumps([command[2:], str(options["cwd"]), options["env"]]).encode()
        socket.send_fds(server, [request], [theirs, *pass_fds, options["stdout"].fileno()])
        os.close(theirs)
        return _Child(status)

    return start_warm


class _Child:
    def __init__(self, status):
        self.lifeline, self.returncode = status, None
        self.pid = int(os.read(status, 10))

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self.lifeline], [], [], timeout)[0]:
            self.returncode = int(os.read(self.lifeline, 10))
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired("pytest", timeout)
        return self.returncode


def _supervise(request, status, channel, log):
    if not (pid := os.fork()):
        os.close(status)
        os._exit(_run(*request, channel, log))
    os.close(channel)
    os.setpgid(pid, pid)
    os.write(status, b"%10d" % pid)
    os.write(status, b"%10d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _run(arguments, folder, variables, channel, log):
    os.environ.clear()
    os.environ.update(variables, SPYRE_PERF_CHANNEL=str(channel))
    os.chdir(folder)
    for stream in (1, 2):
        os.dup2(log, stream)
    sys.argv[:] = arguments
    try:
        load_devices()
        runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as exit:
        return int(exit.code)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 1
