"""`adjudge hook HOST`: one event in, one answer out, in that host's dialect. It fails closed."""

import json
import os
import signal
import sys
from collections.abc import Callable

from adjudge.gate import line, places, spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from adjudge.gate.policies import Policy
    from adjudge.gate.transcripts import Conversation

LAST_SECOND = 24  # hosts are given 30, and let a call through if it passes
SPOOL_BYTES = 256_000  # then the worker is woken to take it in
Compile = Callable[[str, str], "Policy"]


class OutOfTime(BaseException):
    pass


def main(host: str, folder: str | None, compile_policy: Compile) -> None:
    def give_up(*_: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(LAST_SECOND)
    turn = _Turn(host, os.path.abspath(folder) if folder else places.home(), compile_policy)
    try:
        answer = turn.run(read_event())
    except BaseException as error:
        signal.alarm(0)
        answer = turn.on_failure(error)
    if answer:
        os.write(1, json.dumps(answer).encode() + b"\n")
    os._exit(0)  # tearing Python down would take a tenth of the whole call


def read_event() -> "dict[str, Any]":
    event: dict[str, Any] = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
    return event


def session_of(event: "dict[str, Any]") -> str:
    """Fit for a file's name."""
    return "".join(c for c in str(event.get("session_id") or "") if c.isalnum())[:100]


class _Turn:
    def __init__(self, host: str, folder: str, compile_policy: Compile):
        self._host, self._folder, self._compile = host, folder, compile_policy
        self._event = "PreToolUse"
        self._policy: Policy | None = None

    def run(self, event: "dict[str, Any]") -> "dict[str, Any] | None":
        from adjudge.gate import policies
        from adjudge.gate.transcripts import Conversation

        self._event = event.get("hook_event_name") or "PreToolUse"
        home, cwd = spool.private(self._folder), os.path.realpath(event.get("cwd") or ".")
        if self._event.startswith("PostToolUse"):
            self._note_that_it_ran(home, event)
            return None
        session = session_of(event)
        start = self._host == "claude-code" and os.environ.get("CLAUDE_PROJECT_DIR")
        conversation = Conversation(
            os.path.join(home, f"session-{session}") if session else None,
            places.find_root(start or cwd),
        )
        policy = self._policy = policies.load(self._folder, conversation.root, self._compile)
        if policy["mode"] == "off":
            return self._say("allow", "")
        if not event.get("agent_id"):  # a subagent's prompt is a model's words
            _listen(event, conversation)
        conversation.save()
        if (
            self._event == "SessionStart"
            and conversation.constraints
            and policy["mode"] == "enforce"
        ):
            quotes = "; ".join(dict.fromkeys(each["quote"] for each in conversation.constraints))
            context = f"The user's constraints still stand: {quotes}"
            return {
                "hookSpecificOutput": {"hookEventName": self._event, "additionalContext": context}
            }
        return (
            self._judge(event, home, cwd, conversation, policy)
            if self._event == "PreToolUse"
            else None
        )

    def _judge(
        self,
        event: "dict[str, Any]",
        home: str,
        cwd: str,
        conversation: "Conversation",
        policy: "Policy",
    ) -> "dict[str, Any] | None":
        from adjudge.gate import checking

        given = event["tool_input"]
        given = {"command": given} if isinstance(given, str) else given
        ruling, record = checking.check(
            event["tool_name"], given, cwd, conversation, policy, self._ask_worker
        )
        if record and spool.append(self._folder, record) > SPOOL_BYTES:
            line.start_worker(self._folder)
        ruling = checking.as_enforced(ruling, policy)
        if ruling.outcome == "ask" and self._host != "codex" and (marker := _marker(home, event)):
            with open(marker, "w") as file:
                json.dump([ruling.id, _digest(event)], file)
        return self._say(ruling.outcome, ruling.reason, aborts=ruling.aborts)

    def _note_that_it_ran(self, home: str, event: "dict[str, Any]") -> None:
        """A call that was asked about, and ran unchanged, was approved. Silence says nothing."""
        if (marker := _marker(home, event)) and os.path.exists(marker):
            with open(marker) as file:
                call_id, digest = json.load(file)
            if digest == _digest(event):
                spool.append(self._folder, {"id": call_id, "approved": self._host})
            os.unlink(marker)

    def on_failure(self, error: BaseException) -> "dict[str, Any] | None":
        if self._event != "PreToolUse" or (self._policy and self._policy["mode"] != "enforce"):
            return self._say("allow", "")
        outcome = self._policy["on_error"] if self._policy else "ask"
        return self._say(outcome, spool.record_failure(self._folder, error, outcome))

    def _say(self, outcome: str, reason: str, *, aborts: bool = False) -> "dict[str, Any] | None":
        if self._event != "PreToolUse":
            return None
        if self._host == "pi":
            return {"outcome": outcome, "reason": reason, "aborts": aborts}
        policy = self._policy
        waives = policy and policy["waive_prompts"] and policy["mode"] == "enforce"
        if outcome == "allow" and not (waives and self._host == "claude-code"):
            return None
        if self._host == "codex" and outcome == "ask":  # Codex would run it
            outcome = "deny"
            reason += " Codex cannot ask a person: have the user run it, or allow it by rule."
        said = {
            "hookEventName": "PreToolUse",
            "permissionDecision": outcome,
            "permissionDecisionReason": reason,
        }
        stop = {"continue": False, "stopReason": reason} if aborts and self._host != "codex" else {}
        return {"hookSpecificOutput": said, **stop}

    def _ask_worker(self, record: "dict[str, Any]") -> tuple[str, str]:
        assert self._policy
        request = record | {"unclear": self._policy["unclear"]}
        step, why = line.ask(self._folder, request, self._policy["deadline"])
        return step, why


def _listen(event: "dict[str, Any]", conversation: "Conversation") -> None:
    if isinstance(turns := event.get("messages"), list):
        conversation.follow([each for each in turns if isinstance(each, str)])
    elif event.get("transcript_path"):
        conversation.catch_up(event["transcript_path"])
    is_prompt = event.get("hook_event_name") == "UserPromptSubmit"
    if is_prompt and event.get("source", "user") in ("user", "sdk"):
        conversation.hear(event["prompt"])


def _marker(home: str, event: "dict[str, Any]") -> str | None:
    name = "".join(c for c in f"{event.get('session_id')}{event.get('tool_use_id')}" if c.isalnum())
    return os.path.join(home, f"asked-{name[-120:]}") if event.get("tool_use_id") else None


def _digest(event: "dict[str, Any]") -> str:
    from hashlib import sha256

    return sha256(
        json.dumps([event["tool_name"], event["tool_input"]], sort_keys=True).encode()
    ).hexdigest()
