"""Finds what one server can decide a second, then offers it ten times that.

python benchmarks/load.py [--postgres] [--seconds 24] [--max-pending 256] [--runtime R] [PATH]

Capacity is measured by callers that each wait for their reply. The overload is open-loop: requests
leave on schedule, answered or not. The client runs on the server's cores, so its cost is in the
figures. ADJUDGE_LEDGER names another ledger; use an empty one.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import sys
import time
from collections import Counter, deque
from pathlib import Path
from urllib.parse import urlsplit

import common
import httptools
import psutil
import uvloop

from adjudge import Adjudge, LabelledCase

sys.path.append(str(Path(__file__).parent.parent / "examples" / "loop"))
from tickets import REQUESTS, tickets

PATHS = ("learned", "local")
CALLERS, CAPACITY_SECONDS = 32, 6
OVERLOAD = 10
MAX_CONNECTIONS = 2000
TEXTS = [text for text, _ in tickets()[400:]]
numbers = itertools.count()


def write_project(folder, options):
    settings = {
        "max_pending": options.max_pending,
        "models": {"local": {"runtime": options.runtime}},
    }
    (Path(folder) / "adjudge.yaml").write_text(json.dumps(settings))
    asked = {"team": {"type": "choice", "criteria": list(REQUESTS)}}
    for path in PATHS:
        common.write_decision(folder, path, asked, models=[path], accept={"min_probability": 0.5})
    with Adjudge(folder) as judge:
        labels = [LabelledCase(input=text, expected={"team": t}) for text, t in tickets()[:400]]
        judge.add_labels("learned", labels)
        judge.learn("learned")


class Connection(asyncio.Protocol):
    """Bare, because an HTTP library would take more of the cores than the server's refusals do."""

    def __init__(self, run):
        self.run, self.parser = run, httptools.HttpResponseParser(self)

    def connection_made(self, transport):
        self.transport = transport
        self.send()

    def send(self):
        number = next(numbers)
        case = {"decision": self.run.path, "input": TEXTS[number % len(TEXTS)], "case_id": number}
        body = json.dumps(case).encode()
        head = b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        self.sent = time.perf_counter()
        self.transport.write(head % len(body) + body)

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_message_complete(self):
        status = self.parser.get_status_code()
        self.run.statuses[status] += 1
        if status == 200:
            self.run.waits.append(time.perf_counter() - self.sent)
        if self.run.is_closed_loop:
            self.send()
        else:
            self.run.idle.append(self)


class Run:
    def __init__(self, url, path):
        self.address, self.path = urlsplit(url), path
        self.statuses, self.waits = Counter(), []
        self.idle, self.opened = deque(), []
        self.is_closed_loop = False

    def connect(self):
        opening = asyncio.get_running_loop().create_connection(
            lambda: Connection(self), self.address.hostname, self.address.port
        )
        self.opened.append(asyncio.ensure_future(opening))

    async def finish(self):
        self.is_closed_loop = False
        async with asyncio.timeout(300):
            opened = await asyncio.gather(*self.opened)
            while len(self.idle) < len(opened):
                await asyncio.sleep(0.05)
        for transport, _ in opened:
            transport.close()

    @property
    def percentiles(self):
        hundredths = statistics.quantiles(self.waits, n=100)
        return [f"{hundredths[each] * 1000:,.0f}" for each in (49, 98)]


async def capacity(url, path, server, seconds):
    run = Run(url, path)
    run.is_closed_loop = True
    started, used = time.perf_counter(), sum(server.cpu_times()[:2])
    for _ in range(CALLERS):
        run.connect()
    await asyncio.sleep(seconds)
    await run.finish()
    rate = len(run.waits) / (time.perf_counter() - started)
    cost = (sum(server.cpu_times()[:2]) - used) * 1000 / len(run.waits)
    assert run.statuses.keys() == {200}, run.statuses
    return rate, [f"{rate:,.0f}", f"{cost:.2f}", *run.percentiles]


async def overload(url, path, server, rate, seconds):
    run, memory, due = Run(url, path), [], 0
    started = time.perf_counter()
    while (passed := time.perf_counter() - started) < seconds:
        while due < passed * rate:
            due += 1
            if run.idle:
                run.idle.popleft().send()
            elif len(run.opened) < MAX_CONNECTIONS:
                run.connect()
            else:
                run.statuses["unsent"] += 1
        if len(memory) < int(4 * passed / seconds):
            memory.append(server.memory_info().rss)
        await asyncio.sleep(0.005)
    served = run.statuses[200] / seconds
    memory.append(server.memory_info().rss)
    await run.finish()
    counts = [f"{run.statuses.pop(each, 0):,}" for each in (200, 429, "unsent")]
    sizes = ", ".join(f"{each // 2**20:,}" for each in memory)
    return [
        f"{rate:,.0f}",
        f"{served:,.0f}",
        *counts,
        run.statuses.total(),
        *run.percentiles,
        sizes,
    ]


def main(options, folder):
    common.print_machine("uvicorn", "onnxruntime")
    write_project(folder, options)
    steady, flooded = [], []
    with common.server_process(folder) as (url, process):
        server = psutil.Process(process.pid)
        for path in options.paths:
            for seconds in (1, CAPACITY_SECONDS):  # the first warms it up
                rate, figures = uvloop.run(capacity(url, path, server, seconds))
            steady.append([path, *figures])
            figures = uvloop.run(overload(url, path, server, rate * OVERLOAD, options.seconds))
            flooded.append([path, *figures])
    waits = "Median ms", "99th percentile"
    common.print_header("Path", "Verdicts a second", "CPU ms each", *waits)
    for row in steady:
        common.print_row(*row)
    print()
    counts = "200", "429", "Unsent", "Other"
    common.print_header("Path", "Offered", "Served", *counts, *waits, "MiB after each quarter")
    for row in flooded:
        common.print_row(*row)


parser = argparse.ArgumentParser()
parser.add_argument("paths", nargs="*", default=PATHS)
parser.add_argument("--seconds", type=float, default=24)
parser.add_argument("--max-pending", type=int, default=256)
parser.add_argument("--runtime", default="auto")
common.run_in_scratch(main, parser)
