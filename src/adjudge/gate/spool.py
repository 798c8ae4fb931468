"""A durable file of calls, which the ledger takes in later. A hook has no time to open that."""

import fcntl
import json
import os
import time
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def private(folder: str) -> str:
    """The gate's part of `.adjudge`."""
    path = os.path.join(folder, ".adjudge", "gate")
    if not os.path.isdir(path):
        os.makedirs(folder, exist_ok=True)
        for each in (os.path.dirname(path), path):
            os.makedirs(each, 0o700, exist_ok=True)
        with open(os.path.join(folder, ".adjudge", ".gitignore"), "w") as file:
            file.write("*\n")
    return path


def append(folder: str, record: "dict[str, Any]") -> int:
    """Returns the spool's size. The line break first ends whatever a crash left half written."""
    path = os.path.join(private(folder), "spool")
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(file, f"\n{json.dumps(record)}\n".encode())
            os.fsync(file)
            return os.fstat(file).st_size
        finally:
            os.close(file)


def drain(folder: str, take: "Callable[[list[dict[str, Any]]], None]") -> None:
    """A file is removed only after `take` has returned, so `take` may see a record twice."""
    home = os.path.join(folder, ".adjudge", "gate")
    path = os.path.join(home, "spool")
    if not os.path.isdir(home):
        return
    with open(f"{path}.draining", "w") as draining:
        fcntl.flock(draining, fcntl.LOCK_EX)
        if os.path.exists(path):
            with open(f"{path}.lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                os.rename(path, f"{path}-{time.time_ns()}")
        for name in sorted(each for each in os.listdir(home) if each.startswith("spool-")):
            with open(os.path.join(home, name), "rb") as file:
                records = [record for line in file if (record := parsed(line))]
            take(records)
            os.unlink(file.name)


def parsed(line: bytes) -> "Any":
    try:
        return json.loads(line)
    except ValueError:
        return None


def record_failure(folder: str, error: BaseException, outcome: str) -> str:
    """Returns the reason to give. It needs nothing else of the gate, which may be what broke."""
    # Only Adjudge's own errors are known not to quote the call.
    cause = str(error) if getattr(error, "error_type", "") else type(error).__name__
    reason = f"The gate could not judge this call: {cause}"
    facts = {"rules": outcome, "reason": reason, "at": now()}
    try:
        append(folder, {"id": new_id(), "state": {"call": "(not read)"}, "facts": facts})
    except OSError:
        return f"{reason}. It could not be recorded either."
    return reason


def new_id() -> str:
    return os.urandom(12).hex()


def now() -> str:
    seconds, rest = divmod(time.time_ns(), 10**9)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{rest // 1000:06}Z"
