"""Servers of a test's own, on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

START_SECONDS = 120


def opt_in(variable):
    return pytest.mark.skipif(not os.environ.get(variable), reason=f"starts a server: set {variable}=1")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def server(command, log, ready, **options):
    assert shutil.which(command[0]), f"{command[0]} is not on the path: see docs/clusters.md"
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield
    finally:
        process.terminate()
        process.wait()
