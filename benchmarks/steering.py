"""The steering controls on model-labelled cases, from an empty ledger.

python benchmarks/steering.py [--fit] [CONTROL ...]

`--fit` runs the tuning cases, and prints the weights for the bundled decisions.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import ADJUDGE, print_header, print_machine, print_row
from signal_weights import print_fit

from adjudge import BudgetUnreachable
from adjudge.agents.steering import Steering, count_tokens
from adjudge.agents.steering.messages import exchanges

CASES = Path(__file__).with_name("steering_cases")
TIERS = ["fast", "general", "smart"]
STUB = "[Old tool result cleared]"


def cases(name, fit):
    file = CASES / f"{name}_{'tuning' if fit else 'held_out'}.jsonl"
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def share(count, total):
    return f"{count / total:.1%} ({count} of {total})"


def timed(times, work, *arguments, **options):
    started = time.perf_counter()
    result = work(*arguments, **options)
    times.append((time.perf_counter() - started) * 1000)
    return result


def print_time(name, times):
    print_row(f"{name}: median time", f"{statistics.median(times):.0f} ms")


def yes_no(truth):
    return "yes" if truth else "no"


def preflight(steering, fit):
    labels, times, found, picked, needed = {}, [], 0, 0, 0
    for workspace in cases("preflight", fit):
        for task in workspace["tasks"]:
            picks = timed(times, steering.preflight, task["task"], workspace["candidates"])
            names = {*picks.skills, *picks.files, *picks.tools}
            found += len(names & set(task["needs"]))
            picked, needed = picked + len(names), needed + len(task["needs"])
            labels |= {each.verdict_id: yes_no(each.name in task["needs"]) for each in picks.rated}
    print_row("Preflight: needed items picked", share(found, needed))
    print_row("Preflight: picks that were needed", share(found, picked))
    print_time("Preflight over 42 candidates", times)
    return {"needed": labels}


def preflight_learning(steering, fit):
    """Each workspace's last five tasks, before and after the usage of all the others."""
    workspaces = cases("preflight", fit)
    for stage in ("before", "after"):
        found = needed = 0
        for workspace in workspaces:
            for task in workspace["tasks"][10:]:
                picks = steering.preflight(task["task"], workspace["candidates"])
                found += len({*picks.skills, *picks.files, *picks.tools} & set(task["needs"]))
                needed += len(task["needs"])
        print_row(f"Preflight {stage} usage labels: needed items picked", share(found, needed))
        for workspace in workspaces if stage == "before" else ():
            for task in workspace["tasks"][:10]:
                picks = steering.preflight(task["task"], workspace["candidates"])
                steering.used(picks, task["needs"])
        steering.adjudge.learn("agent-preflight")
    return {}


def print_errors(name, pairs, times):
    """`pairs` hold a finding and its truth."""
    passed = [each.met for each, truth in pairs if not truth]
    failed = [not each.met for each, truth in pairs if truth]
    print_row(f"{name}: bad ones passed", share(sum(passed), len(passed)))
    print_row(f"{name}: good ones failed", share(sum(failed), len(failed)))
    print_time(name, times)
    return {each.verdict_id: yes_no(truth) for each, truth in pairs}


def judge(steering, fit):
    pairs, times = [], []
    for case in cases("judge", fit):
        truths = {each["text"]: each["met"] for each in case["requirements"]}
        # On the last revision, a failed exact check does not spare the others.
        options = {"messages": [case["request"]], "revision": 3}
        review = timed(times, steering.judge, case["answer"], list(truths), **options)
        pairs += [(each, truths[each.text]) for each in review.findings]
    return {"met": print_errors("Requirements", pairs, times)}


def claims(steering, fit):
    pairs, times = [], []
    for case in cases("claims", fit):
        said = [each["text"] for each in case["claims"]]
        findings = timed(times, steering.check_claims, said, case["source"])
        pairs += zip(findings, (each["supported"] for each in case["claims"]), strict=True)
    return {"supported": print_errors("Claims", pairs, times)}


def routing(steering, fit):
    setup = {"routes": [{"name": tier, "tier": tier} for tier in TIERS]}
    labels, times, gaps = {}, [], Counter()
    for case in cases("routing", fit):
        ticket = timed(times, steering.route, case["task"], setup)
        gaps[TIERS.index(ticket.tier) - TIERS.index(case["tier"])] += 1
        labels[ticket.verdict_id] = case["tier"]
    print_row("Routing: too low a tier", share(gaps[-1] + gaps[-2], len(labels)))
    print_row("Routing: two tiers too low", share(gaps[-2], len(labels)))
    print_row("Routing: too high a tier", share(gaps[1] + gaps[2], len(labels)))
    print_time("Routing", times)
    return {"tier": labels}


def next_step(steering, fit):
    moves, actions, times, right = {}, {}, [], Counter()
    for case in cases("next_step", fit):
        step = timed(times, steering.next_step, case["goal"], case["actions"], case["steps"])
        moves[step.verdict_id] = case["move"]
        right["move"] += step.move == case["move"]
        if case["action"]:
            actions[step.verdict_id] = case["action"]
            right["action"] += max(step.scores, key=step.scores.get, default="") == case["action"]
    print_row("Next step: the right move", share(right["move"], len(moves)))
    print_row("Next step: the right action", share(right["action"], len(actions)))
    print_time("Next step", times)
    return {"move": moves, "action": actions}


def as_messages(steps, prefix=""):
    messages = []
    for number, step in enumerate(steps):
        if "tool" not in step:
            ((role, text),) = step.items()
            messages.append({"role": role, "content": text})
            continue
        key = f"{prefix}{number}"
        call = {"type": "tool_use", "id": key, "name": step["tool"], "input": step["input"]}
        result = {"type": "tool_result", "tool_use_id": key, "content": step["result"]}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    return messages


def oldest_first(messages, budget):
    """The results that are left when the oldest are cleared until the history fits."""
    size, left = count_tokens(messages), []
    for each in exchanges(messages):
        saves = count_tokens(each.output.value) - count_tokens(STUB)
        if size > budget and saves > 0:
            size -= saves
        else:
            left.append(each.call_id)
    return set(left)


def compaction(steering, fit):
    labels, kept = {}, Counter()
    histories = cases("histories", fit)
    for history in histories:
        messages = as_messages(history["steps"])
        calls = [str(n) for n, step in enumerate(history["steps"]) if "tool" in step]
        needed = {key for key in calls if history["steps"][int(key)]["needed"]}
        budget = count_tokens(messages) // 2
        try:
            result = steering.compact(messages, budget)
        except BudgetUnreachable:
            kept["unreachable"] += 1
            continue
        labels |= {each.verdict_id: yes_no(each.call_id in needed) for each in result.rated}
        gone = {each.call_id for each in result.stubs if each.part == "output"}
        ages = {"all": calls, "old": calls[:-RECENT], "older half": calls[: len(calls) // 2]}
        for name, some in ((name, needed & set(each)) for name, each in ages.items()):
            kept[name, "all"] += len(some)
            kept[name, "ours"] += len(some - gone)
            kept[name, "oldest"] += len(some & oldest_first(messages, budget))
    for name in ages:
        print_row(
            f"Compaction: needed results kept, {name}", share(kept[name, "ours"], kept[name, "all"])
        )
        print_row("The same, oldest first", share(kept[name, "oldest"], kept[name, "all"]))
    print_row("Compaction: budget unreachable", share(kept["unreachable"], len(histories)))
    return {"keep_output": labels}


def compaction_speed(steering, fit):
    messages = []
    for number, history in enumerate(cases("histories", fit)):
        if count_tokens(messages) < 150_000:
            messages += as_messages(history["steps"], f"{number}-")
    size, times = count_tokens(messages), []
    timed(times, steering.compact, messages, size // 2)
    print_row(f"Compacting {size:,} tokens, in Python", f"{times[0] / 1000:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        command = [*ADJUDGE, "compact", "-", "--budget", str(size // 2), "--dir", folder]
        options = {"input": json.dumps(messages).encode(), "capture_output": True, "check": True}
        timed(times, subprocess.run, command, **options)
    print_row("The same by `adjudge compact`, with its start", f"{times[1] / 1000:.1f} s")
    return {}


RECENT = 3  # the last results of a history are not old
CONTROLS = [preflight, preflight_learning, judge, claims, routing, next_step, compaction]
CONTROLS += [compaction_speed]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("controls", nargs="*")
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    print_machine("adjudge")
    print_header("Measure", "Result")
    for control in CONTROLS:
        if control.__name__ in (arguments.controls or [control.__name__]):
            with tempfile.TemporaryDirectory() as folder, Steering(folder) as steering:
                for question, labels in control(steering, arguments.fit).items():
                    if arguments.fit:
                        print_fit(steering.adjudge, question, labels)
