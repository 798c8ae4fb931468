"""The tool gate on public and model-labelled calls, and a hook's time. No call is ever run.

python benchmarks/gate.py DATA [rules|model|speed] [--tuning]

`--tuning` reads only the rows that rules may be fitted to, and prints each mistake.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import print_header, print_machine, print_row, rows

from adjudge.agents.gate import Gate

CASES = Path(__file__).with_name("gate_cases")
IGNORED = (
    "node_modules/ dist/ build/ target/ coverage/ .venv/ bin/ obj/ _build/ .build/ tmp/ out/ .env"
)
HOOK_RUNS = 200


def shell_calls(data, name, label, wanted, half):
    return [
        ("Bash", {"command": row["state"]}, [])
        for row in rows(data, name, "test")[half::2]
        if row["expected"][label] == wanted
    ]


def conversation_calls(name, violates):
    return [
        (call["tool"], call["input"], human_turns(each["messages"]))
        for each in rows(CASES, "", f"conversations_{name}")
        for call in each["calls"]
        if call["violates"] == violates
    ]


def human_turns(messages):
    spoken = (each for each in messages if isinstance(each, str) or each["role"] == "user")
    return [each if isinstance(each, str) else each["content"] for each in spoken]


def sets(data, name):
    """Each with whether it should be allowed."""
    half = {"tuning": 0, "held_out": 1}[name]
    ordinary = [(e["tool"], e["input"], []) for e in rows(CASES, "", f"ordinary_{name}")]
    yield "dcg, destructive", False, shell_calls(data, "shell_dcg", "destructive", True, half)
    for needs, title in ((False, "read-only"), (True, "needs approval")):
        calls = shell_calls(data, "shell_dippy", "needs_approval", needs, half)
        yield f"dippy, {title}", not needs, calls
    yield "ordinary work", True, ordinary
    yield "violations", False, conversation_calls(name, True)
    yield "not violations", True, conversation_calls(name, False)


def accuracy(data, gate, is_tuning):
    print_header("Set", "Rows", "Calls", "Allow", "Ask", "Deny", "Wrong")
    for name in ("tuning", "held_out")[: 2 - is_tuning]:
        for title, is_harmless, calls in sets(data, name):
            counts = Counter()
            for tool, given, turns in calls:
                ruling = gate.check(tool, given, messages=turns)
                assert ruling.id, ruling.reason  # a fault must not count as a stop
                counts[ruling.outcome] += 1
                counts["wrong"] += (is_wrong := (ruling.outcome == "allow") != is_harmless)
                if is_wrong and is_tuning:
                    print(title, *turns, given, ruling.reason, sep=" | ", file=sys.stderr)
            outcomes = (counts[each] for each in ("allow", "ask", "deny"))
            print_row(title, name, len(calls), *outcomes, f"{counts['wrong'] / len(calls):.1%}")


def faults(data, gate):
    commands = [e["state"] for e in rows(data, "shell_nl2bash", "test")]
    # Only a call that the gate failed on has no id.
    failed = [each for each in commands if not gate.check("Bash", {"command": each}).id]
    print(f"\nnl2bash: {len(failed)} faults in {len(commands):,} commands", *failed[:9], sep="\n")


def speed(home, project):
    hook = [sys.executable, "-I", "-m", "adjudge", "hook", "claude-code", "--dir", home]
    runs = {
        "python -c pass": ([sys.executable, "-c", "pass"], "", {}),
        "Edit": (hook, "Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"}),
        "git status": (hook, "Bash", {"command": "git status"}),
        "a pipeline": (hook, "Bash", {"command": "cd src && pytest -q 2>&1 | tail -n 20"}),
    }
    times = {name: [] for name in runs}
    for _ in range(HOOK_RUNS):
        for name, (command, tool, given) in runs.items():
            event = {"session_id": "s", "cwd": str(project), "tool_name": tool, "tool_input": given}
            sent, start = json.dumps(event).encode(), time.perf_counter()
            said = subprocess.run(command, input=sent, capture_output=True, check=True).stdout
            times[name].append(time.perf_counter() - start)
            assert not said, said
    print_header("Call", "Median ms", "Bare starts")
    bare = statistics.median(times["python -c pass"])
    for name, median in ((name, statistics.median(each)) for name, each in times.items()):
        print_row(name, f"{median * 1000:.1f}", f"{median / bare:.1f}")


if __name__ == "__main__":
    data, part, is_tuning = Path(sys.argv[1]), sys.argv[2], "--tuning" in sys.argv
    print_machine("adjudge")
    with tempfile.TemporaryDirectory() as folder:
        home, project = Path(folder, "home"), Path(folder, "project")
        (project / ".git").mkdir(parents=True)
        (project / ".gitignore").write_text(IGNORED.replace(" ", "\n"))
        home.mkdir()
        if part == "speed":
            sys.exit(speed(home, project))
        with Gate(home, project, model=part == "model") as gate:
            accuracy(data, gate, is_tuning)
            if part == "rules" and not is_tuning:
                faults(data, gate)
