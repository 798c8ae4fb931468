"""How far this CPU's fast runtimes are from fp32, in the answers that callers get.

python benchmarks/precision.py DATA [--cases N] [--split train] [SET ...]
"""

import argparse
import json
import tempfile
from pathlib import Path

import common
import numpy as np

from adjudge import Adjudge, Case
from adjudge.models.engine.runtime import FAST, FASTEST, PORTABLE

parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("sets", nargs="*")
parser.add_argument("--cases", type=int, default=100, help="From each set, evenly spaced.")
parser.add_argument("--split", default="test")
arguments = parser.parse_args()


def answers(judge, folder, name, rows, runtime):
    asked, decision = common.questions(arguments.data, name), f"{name}-{runtime}"
    common.write_decision(folder, decision, asked, accept="advisory", models=[runtime])
    return judge.decide_many(decision, [Case(input=row["state"]) for row in rows])


found = {runtime: [] for runtime in (PORTABLE, FAST, FASTEST)}
truth = []
files = sorted(arguments.data.glob(f"*/{arguments.split}.jsonl"))
with tempfile.TemporaryDirectory() as folder:
    models = {runtime: {"runtime": runtime} for runtime in found}
    Path(folder, "adjudge.yaml").write_text(json.dumps({"models": models}))
    with Adjudge(folder) as judge:
        for name in arguments.sets or [file.parent.name for file in files]:
            rows = [r for r in common.rows(arguments.data, name, arguments.split) if r["expected"]]
            rows = rows[:: max(1, len(rows) // arguments.cases)][: arguments.cases]
            truth += [common.as_outcome(*row["expected"].values()) for row in rows]
            for runtime, verdicts in found.items() if rows else ():
                verdicts += answers(judge, folder, name, rows, runtime)

common.print_machine("openvino", "onnxruntime")
common.print_header(
    f"{len(truth):,} cases", "Accuracy", "Same top answer", "Mean gap", "Largest", "Over 0.02"
)
for runtime, verdicts in found.items():
    pairs = list(zip(verdicts, found[PORTABLE], strict=True))
    gaps = np.array([max(abs(p - b.scores[k]) for k, p in a.scores.items()) for a, b in pairs])
    right = np.mean([each.chosen == label for each, label in zip(verdicts, truth, strict=True)])
    same = np.mean([a.chosen == b.chosen for a, b in pairs])
    spread = f"{gaps.mean():.4f}", f"{gaps.max():.3f}", sum(gaps > 0.02)
    common.print_row(runtime, f"{right:.3f}", f"{same:.1%}", *spread)
