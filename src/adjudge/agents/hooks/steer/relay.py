"""`adjudge hook HOST --steer`: takes an event to the worker, and words its advice for the host.

Like the gate's hook it imports little. Unlike that, it fails open.
"""

import json
import os
import time
from zlib import crc32

from adjudge.agents.hooks.steer.trail import Trail, brief
from adjudge.gate import hook, line, places, spool
from adjudge.gate.transcripts import as_note, without_notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Json = dict[str, "Any"]
SECONDS, COMPACTING_SECONDS = 12, 25
REST_SECONDS = 60  # after a wait in vain, so that a frozen worker costs one wait and not one a call


def main(host: str, folder: str | None) -> None:
    name = ""
    try:
        event = hook.read_event()
        name = event["hook_event_name"]
        advice = _advise(host, os.path.abspath(folder) if folder else places.home(), event)
    except Exception as error:
        advice = {"failure": f"no answer ({type(error).__name__}). Run: adjudge doctor"}
    if "failure" in advice and name in ("UserPromptSubmit", "PreToolUse", "Stop"):
        skipped = "preflight" if name == "UserPromptSubmit" else "check"
        advice["warning"] = f"Adjudge skipped its {skipped}: {advice['failure']}"
    advice |= {key: as_note(advice[key]) for key in ("context", "revise") if key in advice}
    is_plugin = host == "pi" or (host == "claude-code" and name in ("UserPromptSubmit", "Compact"))
    if said := advice if is_plugin else _as_hook_output(name, advice):
        print(json.dumps(said))


def _advise(host: str, folder: str, event: Json) -> Json:
    name, session = event["hook_event_name"], hook.session_of(event)
    trail = Trail(folder, session)
    if name == "UserPromptSubmit":
        if event.get("agent_id") or not without_notes(event["prompt"]).strip():
            return {}
        trail.add("prompt", text=brief(event["prompt"]))
        event.setdefault("skill_folders", _skill_folders(event["cwd"]) if host == "codex" else [])
    elif name.startswith("PostToolUse") and not _is_a_repeat(trail, event):
        return {}
    resting = os.path.join(spool.private(folder), "steering-rests")
    if os.path.exists(resting) and time.time() < os.path.getmtime(resting) + REST_SECONDS:
        raise TimeoutError
    request = {"steer": event | {"session_id": session}}
    try:
        advice: Json = line.ask(
            folder, request, COMPACTING_SECONDS if name == "Compact" else SECONDS
        )
    except TimeoutError:
        open(resting, "w").close()
        raise
    return advice


def _is_a_repeat(trail: Trail, event: Json) -> bool:
    """Records the step. Only one that was taken before can be a loop, and needs the worker."""
    given = event["tool_input"]
    mark = crc32(json.dumps([event["tool_name"], given], sort_keys=True).encode())
    is_known = any(each["mark"] == mark for each in trail.read("step", this_turn=True))
    trail.add(
        "step",
        mark=mark,
        tool=event["tool_name"],
        input=brief(given),
        output=brief(event.pop("tool_response", None) or event.get("error")),
        failed=event["hook_event_name"] == "PostToolUseFailure",
        agent=event.get("agent_id"),
    )
    return is_known


def _skill_folders(cwd: str) -> list[str]:
    """Codex's. They are found here, as the worker has the environment of whoever started it."""
    homes = [os.path.join(at, ".agents") for at in (places.find_root(cwd), os.path.expanduser("~"))]
    homes.append(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"))
    return [os.path.abspath(os.path.join(each, "skills")) for each in homes]


def _as_hook_output(name: str, advice: Json) -> Json:
    said: Json = {"systemMessage": advice["warning"]} if "warning" in advice else {}
    specific = {"additionalContext": advice["context"]} if "context" in advice else {}
    if "revise" in advice and name == "Stop":
        said |= {"decision": "block", "reason": advice["revise"]}
    elif "revise" in advice:  # and never "allow", which would waive the host's own prompt
        specific = {"permissionDecision": "deny", "permissionDecisionReason": advice["revise"]}
    return said | ({"hookSpecificOutput": {"hookEventName": name, **specific}} if specific else {})
