"""Times `adjudge decide --input`, and measures its peak memory.

python benchmarks/batch.py [DATA] [--rows 100000 1000000] [--formats csv jsonl parquet xlsx]

The large files go through a decision that its rules settle, so that the time is that of reading,
recording and writing. With DATA, it also times the learned model on BANKING77, in one process and
on Ray. Every run is a whole command, start-up included, on a ledger that has none of its rows.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import common
import psutil

# They would hold NumPy to another CPU's kernels.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)

RULES = [
    {"when": "state.refund > 500", "then": "needs_review"},
    {"when": "state.refund >= 0", "then": "pay"},
]
FAIR = {"fair": {"type": "noul", "instructions": "Is the refund in `message` fair?"}}
HEADER = ("Rows", "Seconds", "CPU seconds", "Rows a second", "Peak MB")


def write(path, records, columns):
    from adjudge.casefiles.writing import writer

    with writer(path, columns) as put:
        for record in records:
            put(record)


def refunds(count):
    for n in range(count):
        message = f"I was billed twice for order {n}, and would like one payment back."
        yield {"id": f"{n:08}", "message": message, "refund": n % 600 + 0.5}


def decide(project, name, source, rows, *options):
    """A row of HEADER. CPU time and resident memory are summed over its processes."""
    with tempfile.TemporaryDirectory(dir=project.parent) as copy:
        shutil.copytree(project, copy, dirs_exist_ok=True)
        files = ["--input", source, "--output", Path(copy) / f"out{source.suffix}"]
        command = [*common.ADJUDGE, "decide", name, *files, "--dir", copy, "--json", *options]
        started, peak, cpu = time.perf_counter(), 0, {}
        with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    family = [process, *(process.children(recursive=True) if options else ())]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
                    cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                time.sleep(0.05)
            seconds = time.perf_counter() - started
            printed, errors = process.communicate()
    assert process.returncode == 0 and json.loads(printed)["decided"] == rows, errors.decode()
    return figures(rows, seconds, sum(cpu.values()), f"{peak / 1e6:,.0f}")


def figures(rows, seconds, cpu, peak):
    return f"{rows:,}", f"{seconds:.1f}", f"{cpu:.1f}", f"{rows / seconds:,.0f}", peak


def scale(options, scratch):
    (project := scratch / "rules").mkdir()
    common.write_decision(project, "refund", FAIR, requires=["message"], rules=RULES)
    common.print_header("In and out", *HEADER)
    for suffix in options.formats:
        for rows in options.rows:
            source = scratch / f"refunds.{suffix}"
            write(source, refunds(rows), ["id", "message", "refund"])
            common.print_row(suffix, *decide(project, "refund", source, rows))


def learned(options, scratch):
    from adjudge import Adjudge, LabelledCase

    (project := scratch / "learned").mkdir()
    asked = common.questions(options.data, "banking77")
    common.write_decision(project, "intent", asked, accept={"min_probability": 0.9})
    train, test = (common.rows(options.data, "banking77", split) for split in ("train", "test"))
    with Adjudge(project) as judge:
        cases = [LabelledCase(input=r["state"], expected=r["expected"]) for r in train]
        judge.add_labels("intent", cases)
        judge.learn("intent")
    rows, source = options.learned_rows, scratch / "texts.csv"
    texts = [row["state"] for row in islice(cycle(test), rows)]
    write(source, ({"id": n, "text": text} for n, text in enumerate(texts)), ["id", "text"])
    print()
    common.print_header(f"Learned from {len(train):,} labels", *HEADER)
    common.print_row("One process", *decide(project, "intent", source, rows))
    if find_spec("ray"):
        common.print_row("Ray", *decide(project, "intent", source, rows, "--engine", "ray"))


parser = argparse.ArgumentParser()
parser.add_argument("data", nargs="?")
parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
parser.add_argument("--formats", nargs="*", default=["csv", "jsonl", "parquet", "xlsx"])
parser.add_argument("--learned-rows", type=int, default=20_000)
arguments = parser.parse_args()
common.print_machine("adjudge", "polars")
with tempfile.TemporaryDirectory() as folder:
    if arguments.formats:
        scale(arguments, Path(folder))
    if arguments.data:
        learned(arguments, Path(folder))
print("\nLoad average over the last 15 minutes:", f"{psutil.getloadavg()[2]:.1f}")
