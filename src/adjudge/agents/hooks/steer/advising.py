"""The worker's side of steering: one host event in, advice out.

Advice has any of `context` and `revise` for the agent, `warning` for the user, and `failure`.
"""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from adjudge.agents.hooks.steer import candidates, compacting
from adjudge.agents.hooks.steer.trail import Trail
from adjudge.agents.steering import Budget, Candidate, Picks, Review, Route, Setup, Steering, Step
from adjudge.agents.steering.stepping import looping
from adjudge.errors import AdjudgeError
from adjudge.gate.places import find_root
from adjudge.project import Project

Json = dict[str, Any]
_NEW_TEXT = ("content", "new_string", "newText", "new_source")
_REVISE = "Revise your answer:"


def advise(steering: Steering, project: Project, event: Json) -> Json:
    turn = _Turn(steering, project, event)
    handlers: dict[str, Callable[[], Json]] = {
        "UserPromptSubmit": turn.preflight,
        "Route": turn.route,
        "PreToolUse": turn.judge_edit,
        "PostToolUse": turn.watch_for_loops,
        "PostToolUseFailure": turn.watch_for_loops,
        "Stop": turn.judge_answer,
        "Compact": turn.compact,
    }
    try:
        return handlers.get(event["hook_event_name"], dict)()
    except AdjudgeError as error:
        return {"failure": str(error)}


class _Turn:
    def __init__(self, steering: Steering, project: Project, event: Json):
        self._steering, self._folder, self._event = steering, project.folder, event
        self._settings = project.settings.steering
        self._trail = Trail(str(project.folder), event["session_id"])

    def preflight(self) -> Json:
        event, task = self._event, self._event["prompt"]
        if not self._settings.preflight:
            return {}
        root = find_root(event["cwd"])
        skills, tools = (
            {each["name"]: each.get("description") or "" for each in event.get(key, ())}
            for key in ("skills", "tools")
        )
        skills |= candidates.skills(event["skill_folders"])
        found = {"skill": skills, "file": candidates.files(root, task), "tool": tools}
        offered = [
            Candidate.model_validate({"kind": kind, "name": name, "description": description})
            for kind, some in found.items()
            for name, description in some.items()
        ]
        picks = self._steering.preflight(task, offered)
        self._trail.add("picks", picks=picks.model_dump(mode="json"))
        files = [os.path.relpath(Path(root, each), event["cwd"]) for each in picks.files]
        named = {"Skills": picks.skills, "Files": files, "Tools": picks.tools}
        lines = [f"{title}: {', '.join(names)}" for title, names in named.items() if names]
        return {"context": "\n".join(["These may help with the task.", *lines])} if lines else {}

    def route(self) -> Json:
        event, windows = self._event, self._event["models"]
        routes = [
            Route(name=name, tier=tier, window=windows.get(name), available=name in windows)
            for name, tier in {n: tier for tier, n in self._settings.routes.items()}.items()
        ]
        if not routes:
            return {}
        setup = Setup(routes=routes)
        ticket = self._steering.route(event["prompt"], setup, pinned=event.get("pinned"))
        if ticket.bypass:
            return {}
        name = self._steering.dispatch(ticket, setup).route
        return {"model": name, "notice": f"Adjudge chose {name}. {ticket.reason}"}

    def judge_edit(self) -> Json:
        given = self._event["tool_input"]
        text = "\n".join(_added_text(given))
        if not (self._settings.edit_requirements and text.strip()):
            return {}
        target = next((str(given[key]) for key in given if key.endswith("path")), "patch")
        advice = self._judge(f"edit {target}", text, self._settings.edit_requirements, None)
        if "revise" in advice:
            advice["revise"] = advice["revise"].replace(_REVISE, "This edit was not made:", 1)
        return advice

    def watch_for_loops(self) -> Json:
        steps = [
            Step(action=e["tool"], input=e["mark"], result=e["output"], failed=e["failed"])
            for e in self._trail.read("step", this_turn=True)
            if e["agent"] == self._event.get("agent_id")
        ]
        if not (self._settings.loops and looping(steps)):
            return {}
        goal = "".join(self._prompts()[-1:]) or "(not heard)"
        actions = dict.fromkeys((each.action for each in steps[-20:]), "")
        unspent = Budget(steps=len(steps) + 1)
        reason = self._steering.next_step(goal, actions, steps, unspent).reason
        return {"context": f"{reason} Try another way, or stop and ask the user."}

    def judge_answer(self) -> Json:
        settings, answer = self._settings, self._event.get("last_assistant_message")
        checks_claims = bool(settings.requirements) if settings.claims is None else settings.claims
        advice: Json = {}
        if answer and (settings.requirements or checks_claims):
            steps = self._trail.read("step")
            source = [f"{each['tool']}({each['input']}): {each['output']}" for each in steps]
            advice = self._judge(
                "answer", answer, settings.requirements, source if checks_claims else None
            )
        if "revise" not in advice:
            self._report_use()
        return advice

    def compact(self) -> Json:
        history, share = self._event["history"], self._settings.compact_to
        return compacting.compact(self._steering, self._folder, history, share)

    def _judge(self, what: str, text: str, wanted: list[Any], source: list[str] | None) -> Json:
        revision = 0
        for each in self._trail.read("review", this_turn=True):
            if each["what"] == what:
                revision = revision + 1 if each["status"] == "revise" else 0
        review: Review = self._steering.judge(
            text, wanted, messages=self._prompts(), source=source, revision=revision
        )
        self._trail.add("review", what=what, status=review.status)
        if review.status == "revise":
            return {"revise": review.feedback}
        return {"warning": f"Adjudge, on the {what}. {review.warning}"} if review.warning else {}

    def _prompts(self) -> list[str]:
        return [each["text"] for each in self._trail.read("prompt")]

    def _report_use(self) -> None:
        steps = self._trail.read("step", this_turn=True)
        found = self._trail.read("picks", this_turn=True)
        if not found or not found[-1]["picks"]:
            return
        picks = Picks.model_validate(found[-1]["picks"])
        self._trail.add("picks", picks=None)  # another hook may send the turn on, to stop again
        used = (each for each in picks.rated if _was_used(each.kind, each.name, steps))
        self._steering.used(picks, [Candidate(kind=each.kind, name=each.name) for each in used])


def _was_used(kind: str, name: str, steps: list[Json]) -> bool:
    if kind == "tool":
        return any(each["tool"] == name for each in steps)
    if kind == "skill" and any(e["tool"] == "Skill" and name in e["input"].split() for e in steps):
        return True
    path = f"{name}/SKILL.md" if kind == "skill" else name
    named = re.compile(rf"(?<![\w.-]){re.escape(path)}(?![\w/-]|\.\w)")
    return any(named.search(each["input"]) for each in steps)


def _added_text(given: Any) -> Iterator[str]:
    if isinstance(given, list):
        yield from (text for each in given for text in _added_text(each))
    elif isinstance(given, dict):
        yield from (given[key] for key in _NEW_TEXT if isinstance(given.get(key), str))
        yield from _added_text(given.get("edits"))
        patch = str(given.get("command", "")).split("\n")
        yield from (line[1:] for line in patch if line.startswith("+"))
