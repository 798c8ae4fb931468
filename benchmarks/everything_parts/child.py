"""Makes timed calls for its parent, a JSON line each. It imports little, to cost them little.

With `MODULE:CLASS OPTIONS` it calls that object's methods. With neither it runs commands: one
started by the parent would begin with the parent's peak memory as its own.
"""

import json
import os
import sys
import time
from importlib import import_module


def peak(pid="self"):
    """In MB."""
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def run_command(words, streams):
    files = [(os.POSIX_SPAWN_OPEN, n, path, os.O_RDWR, 0) for n, path in enumerate(streams)]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, os.environ, file_actions=files), 0)
    seconds = time.perf_counter() - started
    return seconds, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status)


def call_method(opened, method, arguments):
    from pydantic_core import to_jsonable_python

    started = time.perf_counter()
    result = getattr(opened, method)(**arguments)
    seconds = time.perf_counter() - started
    return seconds, peak(), to_jsonable_python(result, fallback=_fields)


def _fields(value):
    names = getattr(value, "__slots__", None) or vars(value)
    return {name: getattr(value, name) for name in names}


def answer(work):
    print("null", flush=True)  # ready
    for line in sys.stdin:
        print(json.dumps(work(*json.loads(line))), flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        module, name = sys.argv[1].split(":")
        with getattr(import_module(module), name)(**json.loads(sys.argv[2])) as opened:
            answer(lambda *request: call_method(opened, *request))
    else:
        answer(run_command)
