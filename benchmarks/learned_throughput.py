"""Learned verdicts a second, over HTTP and on a file, beside the peers in one run.

python benchmarks/learned_throughput.py DATA [http] [file] [--labels N] [--keep FOLDER]

It learns from BANKING77's training split, and decides texts that it has not trained on. The client
runs on the server's cores. Contenders take turns, and the median round counts.
"""

import argparse
import csv
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from timeit import timeit

import common
import httpx
import numpy as np
import plain_server
import psutil
import uvloop
from callers import CALLERS, capacity

from adjudge import Adjudge, LabelledCase
from adjudge.models.settings import LocalSettings

ROUNDS, SECONDS = 3, 4
ROWS, TRIAL_ROWS = 20_000, 1000
PEERS = {  # workers, threads in each, and whether it joins requests into batches
    "Plain FastAPI": (1, os.cpu_count(), ""),
    "Plain FastAPI, a worker for each core": (os.cpu_count(), 1, ""),
    "The same, joining requests into batches": (os.cpu_count(), 1, "yes"),
}


def teach(folder, data, train):
    from sklearn.linear_model import LogisticRegression

    asked = common.questions(data, "banking77")
    common.write_decision(folder, "intent", asked, accept={"min_probability": 0.9})
    with Adjudge(folder) as judge:
        judge.add_labels(
            "intent", [LabelledCase(input=r["state"], expected=r["expected"]) for r in train]
        )
        judge.learn("intent")
    few, encode = common.shots(train, 5), plain_server.Encoder(0)  # its speed is the same with more
    vectors = np.vstack([encode([row["state"]]) for row in few])
    fit = LogisticRegression().fit(vectors, [row["expected"]["intent"] for row in few])
    weights, biases = fit.coef_.astype(np.float32), fit.intercept_.astype(np.float32)
    np.savez(folder / "head.npz", names=fit.classes_, weights=weights, biases=biases)


@contextmanager
def peer(folder, workers, threads, batches):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "plain_server:create", "--factory"]
    command += ["--port", str(port), "--workers", str(workers), "--log-level", "error"]
    settings = {"THREADS": str(threads), "BATCHES": batches, "HEAD": str(folder / "head.npz")}
    settings |= {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    with subprocess.Popen(command, cwd=Path(__file__).parent, env=os.environ | settings) as process:
        try:
            url, transport = f"http://127.0.0.1:{port}", httpx.HTTPTransport(retries=8)
            httpx.Client(transport=transport, timeout=60).get(f"{url}/openapi.json")
            yield url, process
        finally:
            process.terminate()


def over_http(folder, texts):
    with ExitStack() as stack:
        servers = {name: stack.enter_context(peer(folder, *each)) for name, each in PEERS.items()}
        url, _ = servers["Adjudge"] = stack.enter_context(common.server_process(folder))
        rounds = {name: [] for name in servers}
        for _ in range(ROUNDS + 1):
            for name, (address, process) in servers.items():
                time.sleep(0.5)
                server = psutil.Process(process.pid)
                rounds[name].append(uvloop.run(capacity(address, "intent", texts, server, SECONDS)))
        with Adjudge(url=url) as judge:
            assert judge.decide("intent", texts[0]).model == "learned"
    common.print_header(f"{CALLERS} connections", "A second", "CPU ms each", "Median ms", "99th")
    for name, each in rounds.items():
        common.print_row(name, *sorted(each[1:])[ROUNDS // 2][1])


def on_a_file(folder, texts):
    import torch
    from sentence_transformers import SentenceTransformer

    source, output = folder / "rows.csv", folder / "verdicts.csv"
    rows = [texts[number % len(texts)] for number in range(ROWS)]
    with source.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], *([text] for text in rows)])
    command = [*common.ADJUDGE, "decide", "intent", "--dir", folder, "--json"]

    def adjudge():
        done = subprocess.check_output([*command, "--input", source, "--output", output])
        assert json.loads(done)["decided"] == ROWS

    contenders = {"Adjudge, the whole command, with its ledger": adjudge}
    for name, dtype in (("fp32", torch.float32), ("bf16", torch.bfloat16)):
        model = SentenceTransformer(LocalSettings().embedder, device="cpu").to(dtype)
        model.encode(rows[:200])
        sizes = [partial(model.encode, batch_size=size) for size in (32, 64, 128)]
        best = min(sizes, key=lambda encode: timeit(partial(encode, rows[:TRIAL_ROWS]), number=1))
        # The whole file, as it sorts by length, and pads less the more rows it has.
        contenders[f"sentence-transformers, encoding alone, {name}"] = partial(best, rows)
    rounds = [
        {name: timeit(run, number=1) for name, run in contenders.items()} for _ in range(ROUNDS)
    ]
    common.print_header(f"A file of {ROWS:,} rows", "Rows a second")
    for name in contenders:
        common.print_row(name, f"{ROWS / statistics.median(each[name] for each in rounds):,.0f}")


def main(options, folder):
    common.print_machine("fastapi", "onnxruntime", "sentence-transformers", "torch")
    train, test = (common.rows(options.data, "banking77", split) for split in ("train", "test"))
    folder.mkdir(exist_ok=True)
    if not (folder / "head.npz").exists():
        teach(folder, options.data, train[: options.labels])
    for part in options.parts or PARTS:
        PARTS[part](folder, [row["state"] for row in test])
        print()


PARTS = {"http": over_http, "file": on_a_file}
parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("parts", nargs="*")
parser.add_argument("--labels", type=int, help="How many to learn from; by default, all.")
parser.add_argument("--keep", type=Path, help="A folder, so that the next run need not learn.")
with tempfile.TemporaryDirectory() as scratch:
    arguments = parser.parse_args()
    main(arguments, (arguments.keep or Path(scratch)).resolve())
