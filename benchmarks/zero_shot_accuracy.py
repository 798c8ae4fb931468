"""Zero-shot accuracy on each labelled set, through the public API.

python benchmarks/zero_shot_accuracy.py DATA [--split train] [--limit N] [SET ...]
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import common

from adjudge import Adjudge, Case

parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("sets", nargs="*")
parser.add_argument("--split", default="test")
parser.add_argument("--limit", type=int)
arguments = parser.parse_args()

common.print_machine("adjudge")
common.print_header(
    "Set", "Cases", "Accuracy", "Commonest label", "Mean top probability", "ms a case"
)
files = sorted(arguments.data.glob(f"*/{arguments.split}.jsonl"))
with tempfile.TemporaryDirectory() as folder, Adjudge(folder) as judge:
    for name in arguments.sets or [file.parent.name for file in files]:
        rows = common.rows(arguments.data, name, arguments.split)
        if not (rows := [row for row in rows if row["expected"]][: arguments.limit]):
            continue
        asked = common.questions(arguments.data, name)
        (question,) = asked
        common.write_decision(folder, name, asked, accept="advisory", models=["local"])
        judge.decide(name, rows[0]["state"])
        started = time.perf_counter()
        verdicts = judge.decide_many(name, [Case(input=row["state"]) for row in rows])
        ms = (time.perf_counter() - started) * 1000 / len(rows)
        truth = [common.as_outcome(row["expected"][question]) for row in rows]
        shares = (
            sum(verdict.chosen == label for verdict, label in zip(verdicts, truth, strict=True)),
            max(Counter(truth).values()),
            sum(max(verdict.scores.values()) for verdict in verdicts),
        )
        common.print_row(name, len(rows), *(f"{n / len(rows):.3f}" for n in shares), f"{ms:.0f}")
