"""A child is scheduled as we are, and cannot be stopped by the terminal."""

import os
import pty
import subprocess
import sys

from pytest_spyre_perf.system import processes

PROMPT = """
import fcntl, subprocess, termios
from pytest_spyre_perf.system import processes

fcntl.ioctl(0, termios.TIOCSCTTY, 0)
child = processes.start(["cat", "/dev/tty"], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
try:
    print(child.wait(20))
finally:
    processes.stop(child)
"""


def test_a_child_has_its_own_group_in_our_session_whose_share_of_the_cpus_it_keeps():
    child = processes.start(["sleep", "60"])
    try:
        assert (os.getpgid(child.pid), os.getsid(child.pid)) == (child.pid, os.getsid(0))
    finally:
        processes.stop(child)


def test_a_child_that_reads_the_terminal_fails_at_once():
    ours, terminal = pty.openpty()
    try:
        command = [sys.executable, "-c", PROMPT]
        said = subprocess.check_output(command, stdin=terminal, start_new_session=True)
    finally:
        os.close(ours)
        os.close(terminal)
    assert said == b"1\n"
