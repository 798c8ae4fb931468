"""Preflight for one run: what the model is given, and the labels from what it used."""

import logging
from collections.abc import Sequence
from typing import Any

from adjudge.agents.frameworks.history import History
from adjudge.agents.frameworks.pilot import GET_TOOL, READ_COMPACTED, Picked, Tool
from adjudge.agents.frameworks.plan import Plan
from adjudge.agents.steering import Candidate
from adjudge.errors import AdjudgeError, ModelError

log = logging.getLogger("adjudge")


def pick(plan: Plan, task: str, tools: Sequence[Tool]) -> Picked | None:
    fixed = {*plan.always, GET_TOOL, READ_COMPACTED}
    open_to_choice = [
        Candidate(kind="tool", name=each.name, description=each.description)
        for each in tools
        if each.name not in fixed
    ]
    try:
        picks = plan.steering.preflight(task, [*plan.candidates, *open_to_choice], plan.caps)
    except ModelError as error:
        log.warning("Preflight failed, so every tool is offered: %s", error)
        return None
    plan.on_event(picks)
    about = {each.name: each.description for each in plan.candidates}
    parts = [
        f'<{kind} name="{name}">\n{plan.read(name) if plan.read else about[name]}\n</{kind}>'
        for kind, names in (("skill", picks.skills), ("file", picks.files))
        for name in names
    ]
    parts = ["These may bear on the task:", *parts] if parts else []
    if held := [each.name for each in open_to_choice if each.name not in picks.tools]:
        parts.append(f"If you need a tool that is held back, call {GET_TOOL}: {', '.join(held)}.")
    return Picked(picks, "\n\n".join(parts), held)


def withheld(picked: Picked | None, history: History[Any]) -> set[str]:
    asked = {str(e.arguments.get("name")) for e in history.exchanges if e.tool == GET_TOOL}
    return set(picked.held if picked else ()) - asked - {each.tool for each in history.exchanges}


def label(plan: Plan, picked: Picked | None, history: History[Any]) -> None:
    """A tool was used if it was called, and a file or skill if a call's argument named it."""
    if picked is None:
        return
    picks, made = picked.picks, history.exchanges
    values = [v for each in made for v in each.arguments.values() if isinstance(v, str)]
    named = {
        each.name
        for each in picks.rated
        if each.kind != "tool" and any(f"/{v}".endswith(f"/{each.name}") for v in values)
    }
    # Whether the model drew on text that it was handed cannot be seen, so that gets no label.
    unknown = {*picks.files, *picks.skills} - named if plan.read else set()
    seen = picks.model_copy(update={"rated": [e for e in picks.rated if e.name not in unknown]})
    try:
        plan.steering.used(seen, named | {each.tool for each in made})
    except AdjudgeError as error:  # such as a key that may not label. The answer still stands
        log.warning("What the agent used was not recorded: %s", error)
