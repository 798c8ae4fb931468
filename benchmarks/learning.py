"""Accuracy and certificates, through the public commands, with one setting for every set.

python benchmarks/learning.py DATA accuracy|certificates|scope|export [--splits N] [--labels N]
"""

import argparse
import csv
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import common

ACCURACY_CASES = 1000  # of a test split, where the zero-shot model may be part of the answer
WHOLE = ("banking77", "clinc150")


def adjudge(folder, *arguments):
    command = [*common.ADJUDGE, *map(str, arguments), "--dir", folder, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def save(folder, name, rows):
    path = Path(folder, name)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def label_of(row):
    return common.as_outcome(*row["expected"].values())


def decide(folder, name, rows):
    output = Path(folder, "verdicts.jsonl")
    adjudge(folder, "decide", name, "--input", save(folder, "test.jsonl", rows), "--output", output)
    return [json.loads(line) for line in output.read_text("utf-8").split("\n") if line]


def learn_and_decide(name, train, test, accept, *flags):
    with tempfile.TemporaryDirectory() as folder:
        common.write_decision(folder, name, common.questions(DATA, name), accept=accept)
        adjudge(folder, "label", name, save(folder, "train.jsonl", train), *flags)
        started = time.perf_counter()
        status = adjudge(folder, "learn", name)
        seconds = time.perf_counter() - started
        skip = "max_error" in accept and not status["certified"]
        return status, seconds, [] if skip else decide(folder, name, test)


def share(flags):
    flags = list(flags)
    return sum(flags) / len(flags) if flags else 0.0


def accepted_and_error(verdicts, rows):
    pairs = [(v, row) for v, row in zip(verdicts, rows, strict=False) if v["accepted"]]
    return len(pairs) / len(rows), share(v["outcome"] != label_of(row) for v, row in pairs)


def accuracy():
    common.print_header("Set", "Labels", "Accuracy", "`learn`, s", "Features")
    for name in OPTIONS.sets or sorted(file.parent.name for file in DATA.glob("*/train.jsonl")):
        train, test = common.rows(DATA, name, "train"), common.rows(DATA, name, "test")
        test = [row for row in test if row.get("slice") != "out_of_scope"]
        test = test if name in WHOLE else test[:ACCURACY_CASES]
        for labels in (common.shots(train, 10), train):
            status, seconds, verdicts = learn_and_decide(
                name, labels, test, {"min_probability": 0.9}
            )
            right = share(v["chosen"] == label_of(r) for v, r in zip(verdicts, test, strict=True))
            (head,) = status["heads"].values()
            features = ", ".join(head["features"] + ["zero-shot"] * head["blends_zero_shot"])
            common.print_row(name, len(labels), f"{right:.3f}", f"{seconds:.0f}", features)


def certificates():
    train, test = common.rows(DATA, "banking77", "train"), common.rows(DATA, "banking77", "test")
    count = OPTIONS.labels or len(train)
    results = []
    for seed in range(OPTIONS.splits):
        labels = random.Random(seed).sample(train, count)
        accept = {"max_error": OPTIONS.bound}
        _, _, verdicts = learn_and_decide("banking77", labels, test, accept, "--random-sample")
        results.append(accepted_and_error(verdicts, test))
    errors = [error for accepted, error in results if accepted] or [0]
    common.print_header("Labels", "Bound", "Certified", "Median accepted", "Median error", "Worst")
    common.print_row(
        count,
        OPTIONS.bound,
        f"{sum(accepted > 0 for accepted, _ in results)} of {len(results)}",
        f"{statistics.median(accepted for accepted, _ in results):.3f}",
        f"{statistics.median(errors):.4f}",
        f"{max(errors):.4f}",
    )


def scope():
    train, test = common.rows(DATA, "clinc150", "train"), common.rows(DATA, "clinc150", "test")
    common.print_header("Out of scope, accepted as an intent", "In scope, accepted", "Their error")
    for _ in range(OPTIONS.splits):
        _, _, verdicts = learn_and_decide(
            "clinc150", train, test, {"max_error": 0.05}, "--random-sample"
        )
        pairs = list(zip(verdicts, test, strict=True))
        outside = [v for v, row in pairs if row["slice"] == "out_of_scope"]
        inside = [(v, row) for v, row in pairs if row["slice"] == "in_scope"]
        as_intent = share(v["accepted"] and v["outcome"] != "out_of_scope" for v in outside)
        figures = (as_intent, *accepted_and_error(*zip(*inside, strict=True)))
        common.print_row(*(f"{each:.3f}" for each in figures))


def export():
    """The steps of docs/learning.md, on a half-labelled CSV with a tenth of its labels wrong."""
    train, test = common.rows(DATA, "banking77", "train"), common.rows(DATA, "banking77", "test")
    common.print_header("Certified", "Accepted", "Error", "Columns left out")
    for seed in range(OPTIONS.splits):
        rng = random.Random(seed)
        rows = rng.sample(train, 5000)
        truth = {row["id"]: label_of(row) for row in rows}
        names = sorted(set(truth.values()))
        with tempfile.TemporaryDirectory() as folder:
            tickets, sheet = Path(folder, "tickets.csv"), Path(folder, "audits.csv")
            table = []
            for index, row in enumerate(rows):
                given = label_of(row)
                if rng.random() < 0.1:
                    given = rng.choice([name for name in names if name != given])
                done = {"Team": given, "Assignee": f"agent {names.index(given)}"}
                blank = dict.fromkeys(done, "")
                table.append({"ID": row["id"], "Text": row["state"]} | (blank, done)[index % 2])
            write_csv(tickets, table)
            drafted = adjudge(folder, "init", "--from", tickets, "--label", "Team")
            adjudge(folder, "label", "team", tickets)
            adjudge(folder, "sample", "team", tickets, "-n", 300, "--output", sheet)
            with sheet.open(encoding="utf-8-sig", newline="") as file:
                answered = [row | {"team": truth[row["id"]]} for row in csv.DictReader(file)]
            write_csv(sheet, answered)
            adjudge(folder, "label", "team", sheet)
            certified = adjudge(folder, "learn", "team")["certified"]
            figures = accepted_and_error(decide(folder, "team", test), test)
        common.print_row(certified, *(f"{each:.3f}" for each in figures), *drafted["left_out"])


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


PARTS = {part.__name__: part for part in (accuracy, certificates, scope, export)}
parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("part", choices=PARTS)
parser.add_argument("sets", nargs="*")
parser.add_argument("--splits", type=int, default=3)
parser.add_argument("--labels", type=int)
parser.add_argument("--bound", type=float, default=0.05)
OPTIONS = parser.parse_args()
DATA = OPTIONS.data
PARTS[OPTIONS.part]()
