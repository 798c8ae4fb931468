"""Finds what one server can decide a second, then offers it ten times that.

python benchmarks/load.py [--postgres] [--seconds 24] [--max-pending 256] [--runtime R] [PATH]

Capacity is measured by callers that each wait for their reply. The overload is open-loop: requests
leave on schedule, answered or not. The client runs on the server's cores, so its cost is in the
figures. ADJUDGE_LEDGER names another ledger; use an empty one.
"""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path

import common
import psutil
import uvloop
from callers import Run, capacity

from adjudge import Adjudge, LabelledCase

sys.path.append(str(Path(__file__).parent.parent / "examples" / "loop"))
from tickets import REQUESTS, tickets

PATHS = ("learned", "local")
CAPACITY_SECONDS = 6
OVERLOAD = 10
MAX_CONNECTIONS = 2000
TEXTS = [text for text, _ in tickets()[400:]]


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


async def overload(url, path, server, rate, seconds):
    run, memory, due = Run(url, path, TEXTS), [], 0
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
                rate, figures = uvloop.run(capacity(url, path, TEXTS, server, seconds))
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
