"""Chooses an agent's next step. Budgets and loops are counted in code."""

import re
from collections.abc import Sequence
from typing import Literal, cast, get_args

from pydantic import BaseModel, Field

from adjudge.agents.advice import consult, ends, masked_ends
from adjudge.agents.terms import Rarity, terms
from adjudge.content import Json, digest
from adjudge.models.text import render, spaced
from adjudge.questions import MAX_OPTIONS
from adjudge.records import Name, Strict
from adjudge.service import Adjudge

DECISION = "agent-next-step"
LONGEST_CYCLE = 6
STEPS_SHOWN = 6

_PASSING = re.compile(
    r"time[d ]?[ -]?out|rate.?limit|too many requests|\b(429|50[0234])\b|unavailable|overloaded"
    r"|connection (reset|refused|closed|lost|error)|try again|temporar|deadlock"
    r"|\bbusy\b|\blocked\b",
    re.IGNORECASE,
)
_BARRED = re.compile(
    r"\b40[123]\b|denied|forbidden|unauthori[sz]ed|permission|approv|credential|declined|confirm\b",
    re.IGNORECASE,
)

Move = Literal["continue", "retry", "ask_user", "stop"]


class Step(Strict):
    action: Name
    input: Json = None
    result: str = ""
    failed: bool = False
    cost: float = Field(0, ge=0)
    seconds: float = Field(0, ge=0)


class Budget(Strict):
    steps: int = Field(25, ge=0)
    retries: int = Field(2, ge=0)
    cost: float | None = Field(None, ge=0)
    seconds: float | None = Field(None, ge=0)


class StepRequest(Strict):
    goal: str = Field(pattern=r"\S")
    actions: dict[Name, str] = Field(
        min_length=1, max_length=MAX_OPTIONS, description="Tools and subagents, with what each does"
    )
    steps: list[Step] = Field(default_factory=list)
    budget: Budget = Budget()


class NextStep(BaseModel):
    move: Move
    action: str | None = None  # to continue with, or to retry
    reason: str
    by_code: bool  # a budget or a loop settled it, and no model was asked
    scores: dict[str, float] = {}  # of each action
    verdict_id: str


def next_step(judge: Adjudge, request: StepRequest) -> NextStep:
    steps = request.steps
    spent, loop = over_budget(steps, request.budget), looping(steps, request.budget.retries)
    last = steps[-1] if steps else None
    goal, options = masked_ends(request.goal, 4000), _options(request)
    failure = ends(last.result, 1200) if last and last.failed else ""
    state = {
        "goal": goal,
        "goal_end": re.split(r"(?:,? and|,? then|[.;]) ", goal)[-1],
        "last_action": options[last.action]["about"]
        if last and not last.failed and last.action in options
        else None,
        "untried": [each["about"] for each in options.values() if not each["done"]],
        "passing_failure": bool(_PASSING.search(failure)),
        "barred": bool(_BARRED.search(failure)),
        "steps": [_told(each) for each in steps[-STEPS_SHOWN:]],
        "last_result": last and masked_ends(last.result, 1200),
        "last_failed": bool(last and last.failed),
        "actions": options,
        "over_budget": bool(spent),
        "looping": bool(loop),
    }
    (verdict,) = consult(judge, DECISION, [state])
    move, reason = verdict.outcome, spent or loop or verdict.reason
    if spent or loop:  # also under an owner's file that has lost these rules
        move = "stop" if spent else "ask_user"
    scores = verdict.answers["action"].distribution if verdict.answers else {}
    if move == "retry" and not (last and last.failed):
        move = "continue"
    if move not in get_args(Move) or (move == "continue" and not scores):
        move = "ask_user"
    action = None
    if move == "continue":
        action = max(scores, key=scores.__getitem__)
    elif move == "retry" and last:
        action = last.action
    return NextStep(
        move=cast(Move, move),
        action=action,
        reason=reason,
        by_code=bool(spent or loop),
        scores=scores,
        verdict_id=verdict.id,
    )


def over_budget(steps: Sequence[Step], budget: Budget) -> str | None:
    for name, limit, spent in (
        ("steps", budget.steps, len(steps)),
        ("cost", budget.cost, sum(each.cost for each in steps)),
        ("seconds", budget.seconds, sum(each.seconds for each in steps)),
    ):
        if limit is not None and spent >= limit:
            return f"The budget is spent: {name} {spent:g} of {limit:g}."
    return None


def looping(steps: Sequence[Step], retries: int = 2) -> str | None:
    """The same calls giving the same results. Polling that shows progress is no loop."""
    tries = steps[-retries - 1 :]
    if len(tries) > retries and all(each.failed for each in tries):
        calls = {digest([each.action, each.input], ordered=False) for each in tries}
        if len(calls) == 1:
            return f"{tries[0].action} failed {len(tries)} times with the same input."
    recent = [
        digest([s.action, s.input, s.result], ordered=False) for s in steps[-3 * LONGEST_CYCLE :]
    ]
    for length in range(1, LONGEST_CYCLE + 1):
        rounds = max(3, retries + 1) if length == 1 else 2
        cycle = recent[-length:]
        if len(set(cycle)) == length and recent[-length * rounds :] == cycle * rounds:
            names = ", ".join(each.action for each in steps[-length:])
            return f"A loop: {names} ran {rounds} times with the same result."
    return None


def _told(step: Step) -> str:
    given = masked_ends(render(step.input), 200)
    return f"{step.action}({given}): {masked_ends(step.result, 300)}"


def _options(request: StepRequest) -> dict[str, dict[str, object]]:
    about = {name: f"{spaced(name)}: {ends(text, 600)}" for name, text in request.actions.items()}
    own = {name: terms(text) for name, text in about.items()}
    rarity, wanted = Rarity([*own.values()]), terms(request.goal)
    done = {each.action for each in request.steps if not each.failed}
    return {
        name: {
            "about": text.removesuffix(": "),
            "done": name in done,
            "shared_words": round(rarity.of(own[name] & wanted), 3),
        }
        for name, text in about.items()
    }
