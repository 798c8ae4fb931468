"""Each recipe on its model-labelled cases, as `init` writes it, with an empty ledger.

python benchmarks/recipes.py [--slice tuning] [--mistakes] [RECIPE ...]
"""

import argparse
import json
import subprocess
from collections import Counter
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from common import ADJUDGE, print_header, print_machine, print_row

from adjudge import Lab, LabelledCase
from adjudge.project import Project

BUNDLED = files("adjudge.decisions").joinpath("recipes").iterdir()
RECIPES = sorted(each.name.removesuffix(".yaml") for each in BUNDLED if each.name.endswith(".yaml"))


def share(rate):
    return f"{rate.count}/{rate.of}" + (f" ({rate.value:.0%})" if rate.of else "")


def measure(name, half, folder):
    subprocess.run(
        [*ADJUDGE, "init", "--recipe", name, "--dir", folder], check=True, capture_output=True
    )
    lines = (folder / "cases" / f"{name}.jsonl").read_text("utf-8").splitlines()
    rows = {row["id"]: row for row in map(json.loads, lines) if row["slice"] == half}
    cases = [
        LabelledCase(case_id=key, input=row["state"], expected=row["expected"])
        for key, row in rows.items()
    ]
    with Lab(folder) as lab:
        found = lab.evaluate(name, cases)
    question = Project(folder).decision(name).outcome_question
    labels = Counter(row["expected"][question] for row in rows.values())
    right = found.overall.right
    print_row(
        f"`{name}`",
        share(right),
        f"{right.low:.0%} to {right.high:.0%}",
        f"{max(labels.values()) / len(rows):.0%}",
        share(found.overall.accepted),
        share(found.overall.wrong_among_accepted),
        ", ".join(f"`{k}` {share(v)}" for k, v in found.questions.items() if k != question),
    )
    return [(name, each, rows[each["case"]]["state"]) for each in found.mistakes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=RECIPES)
    parser.add_argument("--slice", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--mistakes", action="store_true")
    options = parser.parse_args()
    print_machine("adjudge")
    print_header(
        "Recipe",
        "Right",
        "95% interval",
        "Commonest label",
        "Accepted",
        "Wrong among accepted",
        "Other questions, right",
    )
    mistakes = []
    for name in options.recipes:
        with TemporaryDirectory() as folder:
            mistakes += measure(name, options.slice, Path(folder))
    for each in mistakes if options.mistakes else ():
        print(*each)


if __name__ == "__main__":
    main()
