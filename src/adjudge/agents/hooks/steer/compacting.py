"""Compacts the history that a host's plugin sends, and says which calls to stub."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from adjudge.agents.steering import Steering, count_tokens
from adjudge.agents.steering.messages import Message, exchanges
from adjudge.errors import Stopped
from adjudge.gate.commands import RESTORE

_PLAIN = "adjudge restore"


def compact(
    steering: Steering, folder: Path, history: list[dict[str, Any]], share: float
) -> dict[str, Any]:
    # An agent's shell may have neither Adjudge on its PATH nor the folder in ADJUDGE_DIR.
    full = shlex.join([*RESTORE, "--dir", str(folder)])

    def count(value: Any) -> int:
        return count_tokens(_respelled(value, _PLAIN, full))

    messages = _respelled([*map(_message, history)], full, _PLAIN)
    done = steering.compact(messages, max(1, int(share * count(messages))), count=count)
    if not done.stubs:
        raise Stopped("There is nothing to take out.")
    by_id = {each.call_id: each for each in exchanges(done.messages)}
    stubs: dict[str, dict[str, Any]] = {"inputs": {}, "outputs": {}}
    for stub in done.stubs:
        slot = getattr(by_id[stub.call_id], stub.part)
        stubs[f"{stub.part}s"][stub.call_id] = _respelled(slot.value, _PLAIN, full)
    sizes = f"about {done.before:,} tokens to {done.after:,}"
    return {"stubs": stubs, "notice": f"Adjudge compacted the history from {sizes}."}


def _message(given: dict[str, Any]) -> Message:
    """In Anthropic's form."""
    blocks: list[dict[str, Any]] = [
        {
            "type": "tool_result",
            "tool_use_id": each["id"],
            "content": each["text"],
            "is_error": each["failed"],
        }
        for each in given.get("results", ())
    ]
    blocks += [{"type": "text", "text": text} for text in [given.get("text")] if text]
    blocks += [
        {"type": "tool_use", "id": each["id"], "name": each["tool"], "input": each["input"]}
        for each in given.get("calls", ())
    ]
    return {"role": given["role"], "content": blocks}


def _respelled(value: Any, old: str, new: str) -> Any:
    """With another command in each stub."""
    old, new = (json.dumps(each)[1:-1] for each in (old, new))
    pattern = re.escape(old) + r"(?= [0-9a-f]{12}\])"
    return json.loads(re.sub(pattern, lambda _: new, json.dumps(value)))
