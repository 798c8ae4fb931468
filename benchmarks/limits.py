"""Times the refusal of a request past each stated limit, by a server with its memory capped.

python benchmarks/limits.py

Each limit is passed narrowly, and by as much as the other limits allow. Once the models are loaded,
the kernel lets the server's data grow by HEADROOM and no more. Linux only.
"""

import gzip
import json
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import common
import httpx
import psutil

from adjudge.server.bodies import zstd

MIB = 2**20
HEADROOM = 2048 * MIB  # threads' stacks and the allocator's reserves count too
NOUL = {"type": "noul", "instructions": "Is it late?"}
LONG = {"TypeSafe-Danger-Zone-Long-Context": "true"}
BIG = "word " * (6 * MIB)


def ask(state="It is late.", questions=None, raw=None):
    body = {"model": "jev-latest", "state": state, "questions": questions or {"q": NOUL}}
    text = json.dumps(body, separators=(",", ":")).encode()
    return text.replace(b'"It is late."', raw) if raw else text


def nouls(count, words=0):
    asked = NOUL | {"instructions": "Is it late?" + " word" * words}
    return {str(number): asked for number in range(count)}


def choice(count):
    return {"q": {"type": "choice", "criteria": dict.fromkeys(map(str, range(count)))}}


def score(count):
    return {"q": {"type": "score", "criteria": ["a"] * count}}


def cases():
    """The limit, the body, its headers, and the status that is due."""
    yield "Head: 100 KB", ask(), {"X-Filler": "a" * 100_000}, 400
    yield "Body: 33 MiB", bytes(33 * MIB), {}, 413
    yield "Body: 33 MiB, chunked", iter([bytes(MIB)] * 33), {}, 413
    yield "Body: 1 GiB, in gzip", gzip.compress(bytes(MIB)) * 1024, _encoded("gzip"), 413
    yield "Body: 1 GiB, in zstd", zstd.compress(bytes(MIB)) * 1024, _encoded("zstd"), 413
    for count in (1_000_001, 10_000_000):
        yield f"Values: {count:,}", ask(raw=b"[" + b'"",' * count + b"1]"), {}, 413
    for count in (65, 900_000):
        yield f"Nesting: {count:,}", ask(raw=b"[" * count + b"]" * count), {}, 422
    for count in (2001, 300_000):
        yield f"Questions: {count:,}", ask(questions=nouls(count)), {}, 422
    for count in (256, 990_000):
        yield f"Options: {count:,}", ask(questions=choice(count)), {}, 422
    for count in (11, 990_000):
        yield f"Levels: {count:,}", ask(questions=score(count)), {}, 422
    for count in (33_000, 200_000):
        yield f"Tokens sent: {count:,}", ask("word " * count), {}, 400
    yield "Tokens sent: 30 MiB of text", ask(BIG), {}, 400
    yield "Tokens sent: 990,000 values", ask(raw=b"[" + b'"ab",' * 990_000 + b"1]"), {}, 400
    yield "Tokens sent: 70,000 in all", ask(questions=nouls(2000, 31)), {}, 400
    for count in (263_000, 830_000):
        yield f"Tokens sent, long context: {count:,}", ask("word " * count), LONG, 400
    yield "Tokens read: 1,020,000", ask("word " * 30_000, nouls(34)), {}, 400


def _encoded(encoding):
    return {"Content-Encoding": encoding}


def cap_memory(pid):
    cap = psutil.Process(pid).memory_info().data + HEADROOM
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))


def cpu_seconds(pid):
    return sum(psutil.Process(pid).cpu_times()[:2])


def peak_growth(pid, work):
    """The result, and the MiB by which the process's resident memory rose at its highest."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before = psutil.Process(pid).memory_info().rss
    result = work()
    peak = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return result, max(0, peak - before) // MIB


def main(folder):
    common.print_machine("uvicorn", "pydantic")
    common.print_header(
        "Past the limit", "Status", "Seconds", "Server CPU seconds", "MiB more at the peak"
    )
    with common.server_process(folder) as (url, process), httpx.Client(timeout=20) as client:

        def send(body, headers):
            return client.post(f"{url}/v1/systemone", content=body, headers=headers).status_code

        def flood():
            bomb = gzip.compress(ask(BIG))
            with ThreadPoolExecutor(32) as pool:
                return Counter(pool.map(lambda _: send(bomb, _encoded("gzip")), range(32)))

        assert send(ask(), {}) == 200
        cap_memory(process.pid)
        failed = False
        for name, body, headers, due in cases():
            started, used = time.perf_counter(), cpu_seconds(process.pid)
            status, grown = peak_growth(process.pid, lambda: send(body, headers))  # noqa: B023
            seconds = time.perf_counter() - started
            common.print_row(
                name, status, f"{seconds:.2f}", f"{cpu_seconds(process.pid) - used:.2f}", grown
            )
            failed |= status != due or seconds > 1
        statuses, grown = peak_growth(process.pid, flood)
        common.print_row("32 bodies of 30 MiB at once", dict(statuses), "", "", grown)
        return failed or not statuses.keys() <= {400, 429} or send(ask(), {}) != 200


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(scratch))
