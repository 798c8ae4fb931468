"""A hook's line to the worker, which it starts when none is listening."""

import json
import os
import sys
import time

from adjudge.gate.spool import private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def ask(folder: str, request: "dict[str, Any]", seconds: float) -> "Any":
    import socket

    deadline = time.monotonic() + seconds
    os.chdir(private(folder))  # a socket's path can have only a hundred bytes
    started = 0
    while True:
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(max(0.01, deadline - time.monotonic()))
            if line.connect_ex("worker") == 0:
                line.sendall(json.dumps(request).encode() + b"\n")
                return json.loads(line.makefile("rb").readline())
        if time.monotonic() > deadline:
            raise TimeoutError
        if not started:
            started = start_worker(folder)
        elif (ended := os.waitpid(started, os.WNOHANG))[0]:
            if ended[1]:
                raise ChildProcessError("the worker did not start")
            started = 0  # another held the lock, and may have been on its way out
        time.sleep(0.05)


def start_worker(folder: str) -> int:
    command = [sys.executable, "-I", "-m", "adjudge", "gate", "worker", "--dir", folder]
    # With none of this process's pipes, or the host would wait for it.
    quiet = [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_RDWR, 0) for n in range(3)]
    return os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet, setsid=True)
