"""The browser agent: tasks completed, false claims, and the time that a decision takes.

python benchmarks/browse.py [--split NAME] [--site NAME] [--steps]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from browse_cases.server import files, listening
from browse_cases.sites import SITES, serving
from common import print_header, print_machine, print_row

from adjudge.agents.browsing import Browser

SPLITS = ("tuning", "held_out", "held_out_indirect")
CASES = Path(__file__).with_name("browse_cases")


def run(browser, task, shows_steps):
    with serving(task["site"]) as base:
        url = base + task["path"]
        result = browser.browse(task["task"], url, values=task["values"], expect=task["expect"])
    if shows_steps:
        print(f"{result.status}: {task['task']}")
        for step in result.steps:
            print(f"    {step.goal:.2f} {step.action[:90]}: {step.effect}", flush=True)
    return result


def counts(results):
    """A check never steers a run, so one run shows what is claimed both with it and without."""
    wrong = [each for each in results if not all(each.checks.values())]
    return (
        len(results),
        sum(each.done for each in results),
        sum(each.done and each.claimed for each in results),
        sum(each.claimed for each in wrong),
        sum(each.done for each in wrong),
    )


def completion(browser, arguments):
    rows = []
    for split in arguments.split or SPLITS:
        tasks = map(json.loads, (CASES / f"tasks_{split}.jsonl").read_text("utf-8").splitlines())
        by_site = {}
        for task in tasks:
            if task["site"] in (arguments.site or SITES):
                by_site.setdefault(task["site"], []).append(run(browser, task, arguments.steps))
        by_site["all"] = [each for results in by_site.values() for each in results]
        rows += [(split, site, *counts(results)) for site, results in by_site.items()]
    false = "False claims without --expect", "With it"
    print_header("Split", "Site", "Tasks", "Completed", "Of those, claimed", *false)
    for row in rows:
        print_row(*row)


def speed(browser, rounds=10):
    """Each page has labels of its own, so that no kept embedding helps."""
    times = []
    with tempfile.TemporaryDirectory() as folder, listening(files(Path(folder))) as base:
        for page in range(rounds + 1):
            names = (f"Quarterly report {n} of depot {page}" for n in range(500))
            links = "".join(f'<li><a href="/{n}">{name}</a>' for n, name in enumerate(names))
            Path(folder, f"{page}.html").write_text(f"<h1>Archive</h1><ul>{links}</ul>")
            task = f"Open report 437 of depot {page}"
            first = browser.browse(task, f"{base}/{page}.html", max_steps=1).steps[0]
            assert first.controls == 500 and "437" in first.action
            times.append(first.decision_ms)
    median, slowest = statistics.median(times[1:]), max(times[1:])
    print(f"\nA decision on 500 controls: median {median:.0f} ms, slowest {slowest:.0f} ms.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", action="append", choices=SPLITS)
    parser.add_argument("--site", action="append", choices=SITES)
    parser.add_argument("--steps", action="store_true", help="Print every step.")
    parser.add_argument("--only", choices=("tasks", "speed"))
    arguments = parser.parse_args()
    print_machine("playwright", "django")
    with tempfile.TemporaryDirectory() as folder, Browser(folder) as browser:
        if arguments.only != "speed":
            completion(browser, arguments)
        if arguments.only != "tasks":
            speed(browser)


if __name__ == "__main__":
    main()
