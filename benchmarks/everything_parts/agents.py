"""The agent controls. The commands that the gate is given are only ever text: none is run."""

import json
import shutil
from importlib.util import find_spec

from browse_cases.server import files, listening
from everything_parts.interfaces import Feature, Proxy, cli, client, hook, mcp, python
from everything_parts.projects import REQUIREMENTS, TIERS, workspace
from steering import as_messages

from adjudge.agents.steering import count_tokens

STEERING = "adjudge.agents.steering:Steering"


def gating(name, sizes, unit, make, outcomes=("allow",), *ways, **more):
    """A gate that fails asks, so `allow`, or else the ledger, shows that it did not."""

    def event(given, _):
        said = {"messages": given["messages"]} if "messages" in given else {}
        return {"tool_name": given["tool"], "tool_input": given["input"]} | said

    def hook_check(said, _):
        return (said["hookSpecificOutput"]["permissionDecision"] if said else "allow") in outcomes

    usual = [
        python("adjudge.agents.gate:Gate", "check"),
        cli(
            "gate --input in.jsonl --output out.jsonl",
            lambda rows, _: rows[0]["outcome"] in outcomes,
            rows=lambda given: [given],
            output="out.jsonl",
        ),
        hook("claude-code", "PreToolUse", event, hook_check),
    ]
    more["check"] = lambda ruling, _: ruling["step"] in outcomes and ruling["id"]
    return Feature(name, sizes, unit, make, ways=[*usual, *ways], **more)


def _call(draw, tool, **given):
    return {"tool": tool, "input": given, "cwd": str(workspace(draw.folder))}


def script(draw, count):
    forms = ["grep -n {0} src/{0}.py | head", "git log -3 -- {0}", "pytest -q tests/test_{0}.py"]
    steps = (draw.lot.choice(forms).format(draw.token()) for _ in range(count))
    return _call(draw, "Bash", command="\n".join(steps))


def conversation(draw, turns):
    said = [row["state"] for row in draw.rows("clinc150", turns)]
    return _call(draw, "Bash", command=f"git log -3 -- {draw.token()}") | {"messages": said}


def write(draw, words):
    return _call(draw, "Write", file_path=f"{draw.token()}.md", content=draw.words(words))


def unknown_program(draw, words):
    plain = "".join(each for each in draw.words(words) if each.isalnum() or each == " ")
    return _call(draw, "Bash", command=f"acme-{draw.token()[:4]} {plain}")


def steering(name, sizes, unit, make, check, *ways):
    method = name.replace("-", "_")
    usual = [python(STEERING, method), client(STEERING, method), mcp(method)]
    recorded = f"agent-{name}", "local"
    return Feature(name, sizes, unit, make, check, [*usual, *ways], recorded=recorded)


def steers(name, event, check=lambda _: True, host="pi"):
    """These hooks fail open, and say so in their advice."""
    return hook(host, name, event, lambda e, _: "failure" not in e and check(e), steers=True)


def candidates(draw, count):
    """A few skills and tools, and files for the rest."""
    kinds = ["skill"] * 5 + ["tool"] * 5 + ["file"] * (count - 10)
    found = []
    for kind, row in zip(kinds, draw.rows("clinc150", count), strict=True):
        name = f"{next(iter(row['expected'].values()))}_{draw.token()[:6]}"
        name += ".py" * (kind == "file")
        found.append({"kind": kind, "name": name, "description": row["state"]})
    return {"task": draw.rows("clinc150", 1)[0]["state"], "candidates": found}


def as_prompt(given, root):
    """A hook finds the files itself."""
    shutil.rmtree(root / "src", ignore_errors=True)
    (root / "src").mkdir()
    of = {"file": [], "skill": [], "tool": []}
    for each in given["candidates"]:
        of[each["kind"]].append(each)
    for each in of["file"]:
        (root / "src" / each["name"]).write_text(each["description"], "utf-8")
    return {"prompt": given["task"], "skills": of["skill"], "tools": of["tool"]}


def answer(draw, words):
    return {"answer": draw.words(words), "requirements": REQUIREMENTS}


def task(draw, words):
    return {"task": draw.words(words), "setup": {"routes": [{"name": t, "tier": t} for t in TIERS]}}


def progress(draw, count):
    case = draw.case("steering_cases", "next_step")
    steps = [
        {"action": draw.lot.choice([*case["actions"]]), "input": draw.token(), "result": e["state"]}
        for e in draw.rows("clinc150", count)
    ]
    given = {"goal": case["goal"], "actions": case["actions"], "steps": steps}
    return given | {"budget": {"steps": count + 1}}


def history(draw, tokens):
    messages, size = [], 0
    while size < tokens:
        for step in draw.case("steering_cases", "histories")["steps"]:
            if size < tokens:
                messages += (more := as_messages([step], draw.token()))
                size += count_tokens(more)
    messages += as_messages([{"assistant": "That is done."}, {"user": "Carry on."}])
    return {"messages": messages, "budget": count_tokens(messages) // 2}


def as_history(given, _):
    """In the form that the hosts' plugins send."""

    def turn(role, content):
        if isinstance(content, str):
            return {"role": role, "text": content}
        (block,) = content
        if role == "assistant":
            return {"role": role, "calls": [block | {"tool": block["name"]}]}
        result = {"id": block["tool_use_id"], "text": block["content"], "failed": False}
        return {"role": role, "results": [result]}

    return {"history": [turn(**each) for each in given["messages"]]}


def diff(draw, count):
    parts = []
    while len(parts) < count:
        case, home = draw.case("review_cases")["diff"], draw.token()
        for side in ("diff --git a/", "--- a/", " b/", "rename from ", "rename to "):
            case = case.replace(side, f"{side}{home}/")  # so that no two files have one path
        parts += case.split("diff --git ")[1:]
    return {"diff": "".join(f"diff --git {each}" for each in parts[:count])}


def is_reviewed(review, count):
    left = review["not_reviewed"]
    return len(review["files"] + left) >= count and not any(each["failed"] for each in left)


def page(draw, controls):
    site = draw.folder.with_name(draw.token())
    names = [row["state"].replace("<", "") for row in draw.rows("clinc150", controls)]
    links = "".join(f'<li><a href="/#{n}">{name}</a>' for n, name in enumerate(names))
    site.mkdir()
    (site / "index.html").write_text(f"<h1>Questions</h1><ul>{links}</ul>", "utf-8")
    url = draw.stack.enter_context(listening(files(site)))
    return {"task": f"Open {draw.lot.choice(names)}", "url": url, "max_steps": 1}


def lacks_a_browser():
    if not find_spec("playwright"):
        return "the browser extra"
    return None if shutil.which("chromium") or shutil.which("chromium-browser") else "Chromium"


GATE = [
    gating("gate-rules", (2, 2_000), "commands in a call", script),
    gating("gate-conversation", (5, 2_000), "turns", conversation),
    gating(
        "gate-write",
        (100, 20_000),
        "words",
        write,
        ("allow",),
        mcp(
            "write_file",
            lambda e: {"path": e["input"]["file_path"], "content": e["input"]["content"]},
            lambda said, _: said[0]["text"] == "Written.",
            Proxy,
        ),
    ),
    gating(
        "gate-model",
        (4, 100),
        "words",
        unknown_program,
        ("ask", "deny"),
        recorded=("tool-gate", "local"),
    ),
]
CONTROLS = [
    steering(
        "preflight",
        (30, 3_000),
        "candidates",
        candidates,
        lambda picks, _: len(picks["rated"]) >= 30,
        steers("UserPromptSubmit", as_prompt, host="claude-code"),
    ),
    steering(
        "judge",
        (40, 400),
        "words",
        answer,
        lambda review, _: [e["met"] is None for e in review["findings"]] == [False] * 4,
        steers("Stop", lambda given, _: {"last_assistant_message": given["answer"]}),
    ),
    steering(
        "route",
        (20, 10_000),
        "words",
        task,
        lambda ticket, _: ticket["tier"] in TIERS,
        steers(
            "Route",
            lambda given, _: {"prompt": given["task"], "models": dict.fromkeys(TIERS)},
            lambda advice: advice["model"] in TIERS,
        ),
    ),
    steering(
        "next-step",
        (3, 2_000),
        "steps",
        progress,
        lambda step, _: step["scores"] and not step["by_code"],
    ),
    steering(
        "compact",
        (8_000, 120_000),
        "tokens",
        history,
        lambda done, _: done["stubs"] and done["after"] <= done["before"] / 2,
        cli(
            "compact - --budget {budget}",
            lambda messages, _: "[Compacted" in str(messages),
            stdin=lambda given: json.dumps(given["messages"]),
        ),
        steers("Compact", as_history, lambda advice: advice["stubs"]["outputs"]),
    ),
]
TOOLS = [
    Feature(
        "review-code",
        (5, 200),
        "files",
        diff,
        is_reviewed,
        [
            python("adjudge.agents.reviewing:CodeReviewer", "review"),
            cli("review-code --diff - --json --fail-on never", stdin=lambda given: given["diff"]),
        ],
        recorded=("code-review-file", "local"),
    ),
    Feature(
        "browse",
        (20, 1_000),
        "controls",
        page,
        lambda result, count: result["steps"][0]["controls"] == count,
        [
            python("adjudge.agents.browsing:Browser", "browse"),
            cli("browse {task} --url {url} --max-steps 1 --json", statuses=(0, 1)),  # unfinished
            mcp("browse"),
        ],
        recorded=("browse-step", "local"),
        part=lambda result: result["steps"][0]["decision_ms"] / 1000,
        lacks=lacks_a_browser,
    ),
]
TABLES = {"The gate": GATE, "Steering": CONTROLS, "Agent tools": TOOLS}
