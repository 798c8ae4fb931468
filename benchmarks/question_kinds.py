"""Zero-shot accuracy by kind of question.

python benchmarks/question_kinds.py [--tuning]

The cases, in `question_cases`, are model-labelled and were written without sight of the code.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import common

from adjudge import Adjudge, Case

HERE = Path(__file__).parent


def accuracy(judge, folder, split):
    by_kind = defaultdict(list)
    for number, each in enumerate(common.rows(HERE, "question_cases", split)):
        name = f"question-{number}"
        common.write_decision(folder, name, {"q": each["question"]}, accept="advisory")
        verdicts = judge.decide_many(name, [Case(input=case["state"]) for case in each["cases"]])
        for case, verdict in zip(each["cases"], verdicts, strict=True):
            by_kind[each["kind"]].append(verdict.chosen == common.as_outcome(case["expected"]))
    by_kind["all"] = [right for each in by_kind.values() for right in each]
    common.print_header("Kind", "Cases", "Accuracy")
    for kind, rights in by_kind.items():
        common.print_row(kind, len(rights), f"{sum(rights) / len(rights):.3f}")


parser = argparse.ArgumentParser()
parser.add_argument("--tuning", action="store_true")
split = "tuning" if parser.parse_args().tuning else "held_out"
with tempfile.TemporaryDirectory() as scratch, Adjudge(scratch) as opened:
    accuracy(opened, scratch, split)
