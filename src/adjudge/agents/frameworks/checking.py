"""The judge, on a reply that the framework has yet to see. Each check gives feedback, or ""."""

import json
import logging
from collections.abc import Sequence
from typing import Any

from adjudge.agents.advice import ends
from adjudge.agents.frameworks.history import History
from adjudge.agents.frameworks.pilot import Run
from adjudge.agents.frameworks.plan import Effect, Halted, Plan
from adjudge.agents.steering import Review
from adjudge.agents.steering.judging import MAX_REVISIONS
from adjudge.agents.steering.messages import Message, as_text
from adjudge.agents.steering.requirements import sentences

log = logging.getLogger("adjudge")

QUOTED = 8000  # characters of a draft that the model is shown again


def check_answer(plan: Plan, run: Run, history: History[Any], answer: str) -> str:
    if not plan.judges:
        return ""
    review = plan.steering.judge(
        answer,
        plan.requirements,
        messages=history.items,
        source=None if plan.source is None else _source(plan, run),
        revision=run.revisions.get("", 0),
    )
    if not (feedback := _feedback(plan, run, review)):
        return ""
    run.revisions[""] = run.revisions.get("", 0) + 1
    return f"The user has not seen this draft of yours:\n\n{ends(answer, QUOTED)}\n\n{feedback}"


def check_calls(plan: Plan, run: Run, history: History[Any], calls: Sequence[Message]) -> str:
    named = [each for each in calls if each.get("name") in plan.effects]
    for call in named:
        tool, given = call["name"], call.get("arguments", "")
        if feedback := _check_call(plan, run, history, tool, given):
            run.revisions[tool] = run.revisions.get(tool, 0) + 1
            made = f"{tool}({ends(given, QUOTED)})"
            return f"None of your last calls ran, because of this one:\n\n{made}\n\n{feedback}"
    for call in named:  # the next edit has revisions of its own
        run.revisions.pop(call["name"], None)
    return ""


def _check_call(plan: Plan, run: Run, history: History[Any], tool: str, given: str) -> str:
    effect, revision = plan.effects[tool], run.revisions.get(tool, 0)
    arguments = _parsed(given)
    missing = [name for name in (effect.claims, effect.edit) if name and name not in arguments]
    problem = f"Give the argument `{missing[0]}`." if missing else ""
    # An edit may go on with a warning. A side effect never goes on without its grounds.
    if problem := problem or _unsupported(plan, run, history, effect, arguments):
        if revision >= MAX_REVISIONS:
            raise Halted(f"{tool} did not run, after {revision} revisions. {problem}")
        return problem
    if not effect.edit:
        return ""
    edit = _text(arguments[effect.edit])
    review = plan.steering.judge(
        edit, effect.requirements, messages=history.items, revision=revision
    )
    return _feedback(plan, run, review)


def _unsupported(
    plan: Plan, run: Run, history: History[Any], effect: Effect, arguments: dict[str, Any]
) -> str:
    if not effect.claims:
        return ""
    text = _text(arguments[effect.claims])
    findings = plan.steering.check_claims(
        sentences(text), _source(plan, run), messages=history.items
    )
    failed = [each.feedback or f"Not checked: {each.text}" for each in findings if not each.met]
    feedback = "\n".join(failed) if findings else f"`{effect.claims}` must give the grounds."
    status: Any = "revise" if feedback else "pass"
    plan.on_event(Review(status=status, answer=text, findings=findings, feedback=feedback))
    return feedback


def _feedback(plan: Plan, run: Run, review: Review) -> str:
    plan.on_event(review)
    if review.warning:
        log.warning("%s", review.warning)
        run.warnings.append(review.warning)
    return review.feedback


def _source(plan: Plan, run: Run) -> list[str]:
    given = [plan.source] if isinstance(plan.source, str) else plan.source or ()
    return [*given, *([run.picked.context] if run.picked else [])]


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        found = json.loads(arguments)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _text(value: Any) -> str:
    return "\n".join(map(_text, value)) if isinstance(value, list) else as_text(value)
