"""What the benchmarks share."""

import json
import os
import platform
import random
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"

ADJUDGE = [sys.executable, "-m", "adjudge"]


def rows(data, name, split):
    lines = (Path(data) / name / f"{split}.jsonl").read_text("utf-8").split("\n")
    return [json.loads(line) for line in lines if line]


def questions(data, name):
    return json.loads((Path(data) / name / "questions.json").read_text("utf-8"))


def write_decision(folder, name, asked, **settings):
    (Path(folder) / "decisions").mkdir(exist_ok=True)
    decision = {"owner": "benchmark", "questions": asked, **settings}
    (Path(folder) / "decisions" / f"{name}.yaml").write_text(json.dumps(decision))  # JSON is YAML


def shots(labelled, count, seed=0):
    """`count` rows of each label."""
    taken = defaultdict(list)
    for row in random.Random(seed).sample(labelled, len(labelled)):
        taken[str(row["expected"])].append(row)
    return [row for each in taken.values() for row in each[:count]]


def as_outcome(label):
    return ("no", "yes")[label] if isinstance(label, bool) else str(label)


@contextmanager
def serving(folder):
    command = [*ADJUDGE, "serve", "--dir", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def print_machine(*packages):
    info = Path("/proc/cpuinfo")
    name = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    print(f"{name[1] if name else platform.processor()}, {os.cpu_count()} cores;", end=" ")
    print(", ".join(f"{each} {version(each)}" for each in packages), end="\n\n")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))
