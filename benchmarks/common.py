"""What the benchmarks share."""

import json
import os
import platform
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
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


def run_in_scratch(main, parser):
    """Exits with `main(options, folder)`. The ledger is ADJUDGE_LEDGER's, unless --postgres."""
    parser.add_argument("--postgres", action="store_true", help="Start one for the ledger.")
    options = parser.parse_args()
    with ExitStack() as stack:
        if options.postgres:
            sys.path.append(str(Path(__file__).parent.parent / "tests"))
            from postgres import Cluster

            os.environ["ADJUDGE_LEDGER"] = stack.enter_context(closing(Cluster())).new_database()
        sys.exit(main(options, stack.enter_context(tempfile.TemporaryDirectory())))


@contextmanager
def server_process(folder, **options):
    """Its URL, and the process."""
    command = [*ADJUDGE, "serve", "--dir", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process.stdout.readline().split()[-1], process
        finally:
            process.terminate()


@contextmanager
def serving(folder):
    with server_process(folder) as (url, _):
        yield url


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
