"""`review-code` on model-labelled diffs, from an empty ledger.

python benchmarks/review_code.py [--tuning] [--misses] [PART ...]

The parts are ranking, facts_alone, learning and speed.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

from common import ADJUDGE, print_header, print_machine, print_row

from adjudge.agents.reviewing import CodeReviewer
from adjudge.agents.reviewing.diffs import parse
from adjudge.agents.reviewing.stages import FILE_DECISION
from adjudge.decisions.bundled import FILES

CASES = Path(__file__).with_name("review_cases")


def load(name):
    return [json.loads(line) for line in (CASES / f"{name}.jsonl").read_bytes().splitlines()]


def chance_in_top(scores, path, top):
    """Ties are broken at random, so that no order of files earns anything."""
    if path not in scores:
        return 0
    above = sum(score > scores[path] for score in scores.values())
    level = sum(score == scores[path] for score in scores.values())
    return min(1, max(0, (top - above) / level))


def measure(reviewer, cases, misses=False):
    found = Counter()
    for case in cases:
        review, planted = reviewer.review(case["diff"]), case["risky_file"]
        flagged = {each.path: each for each in review.flagged}
        found["risky" if planted else "clean"] += 1
        found["risky flagged" if planted else "clean flagged"] += bool(flagged)
        if misses and (planted not in flagged if planted else flagged):
            print(case["id"], case["note"], [(f.path, f.summary) for f in review.flagged])
        if not planted:
            continue
        found["planted flagged"] += planted in flagged
        found["named"] += planted in flagged and flagged[planted].risk == case["risk"]
        sizes = {each.path: len(each.lines("+-")) for each in parse(case["diff"])}
        levels = enumerate(groupby(review.files, lambda each: each.probability))
        orders = {"review-code": {f.path: -place for place, (_, same) in levels for f in same}}
        orders |= {"by size": sizes, "random order": dict.fromkeys(sizes, 0)}
        for name, scores in orders.items():
            for top in (1, 3):
                found[name, top] += chance_in_top(scores, planted, top)
    return found


def print_found(found, orders, when=""):
    def row(name, key, total="risky"):
        print_row(name + when, f"{found[key] / found[total]:.1%} of {found[total]}")

    for top in (3, 1):
        for name in orders:
            row(f"Planted risk in the top {top}, {name}", (name, top))
    row("Clean diffs flagged", "clean flagged", "clean")
    row("Risky diffs flagged", "risky flagged")
    row("The planted file flagged", "planted flagged")
    row("The planted file flagged, with the right risk", "named")


def ranking(folder, cases, arguments):
    with CodeReviewer(folder, repo=folder) as reviewer:
        found = measure(reviewer, cases, arguments.misses)
    print_found(found, ["review-code", "by size", "random order"])


def facts_alone(folder, cases, arguments):
    """Without the embedding model's terms, to show what they add."""
    rows = FILES[FILE_DECISION].read_text("utf-8").splitlines()
    copy = Path(folder, "decisions", f"{FILE_DECISION}.yaml")
    copy.parent.mkdir()
    copy.write_text("\n".join(row for row in rows if "near(" not in row), "utf-8")
    with CodeReviewer(folder, repo=folder) as reviewer:
        print_found(measure(reviewer, cases), ["review-code"], ", facts alone")


def learning(folder, cases, arguments):
    """Labels every file of the tuning diffs; with --tuning, of one half, to score the other."""
    taught, scored = (cases[::2], cases[1::2]) if arguments.tuning else (load("tuning"), cases)
    with CodeReviewer(folder, repo=folder) as reviewer:
        if arguments.tuning:
            print_found(measure(reviewer, scored), ["review-code"], ", before labels")
        for case in taught:
            for file in reviewer.review(case["diff"]).files:
                reviewer.correct(
                    file.verdict_id, [case["risk"]] * (file.path == case["risky_file"])
                )
        reviewer.adjudge.learn(FILE_DECISION)
        print_found(measure(reviewer, scored), ["review-code"], ", after labels")


def speed(folder, cases, arguments):
    """The cases' files are short, so this also reviews 100 of Adjudge's own, added whole."""
    small = [part for case in cases for part in case["diff"].split("diff --git ")[1:]]
    diffs = {"100 of the cases' files": "".join(f"diff --git {each}" for each in small[:100])}
    whole, source = [], Path(__file__).parents[1] / "src"
    for file in sorted(source.rglob("*.py"))[:100]:
        rows = file.read_text("utf-8").splitlines()
        whole += [
            "--- /dev/null",
            f"+++ b/{file.relative_to(source)}",
            f"@@ -0,0 +1,{len(rows)} @@",
        ]
        whole += [f"+{row}" for row in rows]
    diffs[f"100 new files, {len(whole):,} lines"] = "\n".join(whole)
    for name, diff in diffs.items():
        command = [*ADJUDGE, "review-code", "--diff", "-", "--format", "sarif", "--dir", folder]
        command += ["--fail-on", "never"]
        started = time.perf_counter()
        subprocess.run(command, input=diff.encode(), capture_output=True, check=True)
        print_row(f"The command, on {name}", f"{time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--tuning", action="store_true", help="in place of the held-out diffs")
    parser.add_argument("--misses", action="store_true", help="list the diffs that it gets wrong")
    arguments = parser.parse_args()
    print_machine("adjudge")
    print_header("Measure", "Result")
    for part in (ranking, facts_alone, learning, speed):
        if part.__name__ in (arguments.parts or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                part(folder, load("tuning" if arguments.tuning else "held_out"), arguments)
