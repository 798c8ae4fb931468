"""How well other languages are told from English, and what each setting makes of them.

python benchmarks/other_languages.py DATA [--tuning]

The texts in `question_cases` are model-labelled, and were written without sight of the code.
"""

import argparse
import json
import tempfile
from pathlib import Path

import common

from adjudge import Adjudge, Case
from adjudge.models.languages import is_foreign

CASES, SURE = 600, 0.8


def detection(split):
    rows = common.rows(Path(__file__).parent, "question_cases", f"languages_{split}")
    common.print_header("Texts", "Count", "Taken for another language")
    for name, english in (("English", True), ("Other", False)):
        texts = [row["text"] for row in rows if row["english"] == english]
        common.print_row(name, len(texts), sum(map(is_foreign, texts)))


def settings(data, folder):
    rows = [row for row in common.rows(data, "xsid", "test") if row["slice"] != "en"][:CASES]
    models = {each: {"other_languages": each} for each in ("review", "same", "multilingual")}
    Path(folder, "adjudge.yaml").write_text(json.dumps({"models": models}))
    asked, accept = common.questions(data, "xsid"), {"min_probability": SURE}
    common.print_header(f"{len(rows)} xSID cases", "Accuracy", f"Accepted at {SURE}", "Wrongly")
    with Adjudge(folder) as judge:
        for name in models:
            common.write_decision(folder, name, asked, accept=accept, models=[name])
            verdicts = judge.decide_many(name, [Case(input=row["state"]) for row in rows])
            right = [
                v.chosen == r["expected"]["intent"] for v, r in zip(verdicts, rows, strict=True)
            ]
            accepted = [is_so for v, is_so in zip(verdicts, right, strict=True) if v.accepted]
            common.print_row(
                name, f"{sum(right) / len(rows):.3f}", len(accepted), accepted.count(False)
            )


parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("--tuning", action="store_true")
arguments = parser.parse_args()
detection("tuning" if arguments.tuning else "held_out")
print()
with tempfile.TemporaryDirectory() as scratch:
    settings(arguments.data, scratch)
