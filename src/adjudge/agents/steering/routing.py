"""Routes a task to a tier of models, and checks the pick again before it is used."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, Self, get_args

from pydantic import AwareDatetime, BaseModel, Field, model_validator

from adjudge.agents.advice import consult, is_ruled, masked_ends
from adjudge.agents.steering.messages import Conversation, count_tokens, user_turns
from adjudge.agents.terms import words
from adjudge.content import Json, digest, suggest
from adjudge.errors import Forbidden, StaleTicket, Stopped, Unauthorized
from adjudge.records import Name, Strict
from adjudge.service import Adjudge

log = logging.getLogger("adjudge")

DECISION = "agent-route"
FOLLOW_UP_WORDS = 7
MARGIN = 1.15  # tokens are only estimated

Tier = Literal["fast", "general", "smart"]
TIERS: tuple[Tier, ...] = get_args(Tier)


class Route(Strict):
    name: Name
    tier: Tier
    window: int | None = Field(None, gt=0, description="Its context window, in tokens")
    calls_tools: bool = True
    available: bool = True


class Setup(Strict):
    """What the host has now. Within a tier, the first eligible route is taken."""

    routes: list[Route] = Field(min_length=1)
    tools: list[Json] = Field(default_factory=list, description="The tools' schemas")
    permissions: Json = None
    policy: Json = None
    fallback: Name | None = Field(None, description="The route for a stale ticket. None stops")
    sure: float = Field(0.75, gt=0, le=1, description="How likely a tier must be to be enough")
    reply_tokens: int = Field(4096, ge=0)
    lifetime: float = Field(60, gt=0, le=86_400, description="Of a ticket, in seconds")

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        names = [each.name for each in self.routes]
        if len(set(names)) < len(names):
            raise ValueError("Two routes have the same name")
        if self.fallback and self.fallback not in names:
            raise ValueError(f"The fallback is not a route. {suggest(self.fallback, names)}")
        return self

    def eligible(self, tokens: int) -> list[Route]:
        needed = (tokens + count_tokens(self.tools)) * MARGIN + self.reply_tokens
        return [
            each
            for each in self.routes
            if each.available
            and (each.calls_tools or not self.tools)
            and needed <= (each.window or math.inf)
        ]

    def fingerprint(self, tokens: int) -> dict[str, str]:
        """In parts, so that a refusal can say what changed."""
        parts = {
            "eligible routes": [each.model_dump() for each in self.eligible(tokens)],
            "tool schemas": sorted(digest(each, ordered=False) for each in self.tools),
            "permissions": self.permissions,
            "policy": [self.policy, self.fallback, self.sure],
        }
        return {name: digest(part, ordered=False) for name, part in parts.items()}


class RouteRequest(Strict):
    task: str = Field(pattern=r"\S")
    setup: Setup
    messages: Conversation = Field(default_factory=list, description="The conversation before it")
    pinned: Name | None = Field(None, description="The model that the user chose")
    resumed: Name | None = Field(None, description="The model that this session already runs on")
    own_key: Name | None = Field(None, description="The model that the user's own key is for")


class Ticket(BaseModel):
    route: str
    tier: Tier | None
    bypass: Literal["pinned", "resumed", "own_key"] | None
    reason: str
    scores: dict[str, float]
    tokens: int
    fingerprint: dict[str, str]
    expires: AwareDatetime
    verdict_id: str


class Dispatch(BaseModel):
    route: str
    fell_back: bool = False
    reason: str = ""


def route(judge: Adjudge, request: RouteRequest) -> Ticket:
    setup = request.setup
    tokens = count_tokens([*request.messages, request.task])
    given = {"pinned": request.pinned, "own_key": request.own_key, "resumed": request.resumed}
    bypass = next((why for why, name in given.items() if name), None)
    eligible = setup.eligible(tokens)
    if not eligible and not bypass:
        raise Stopped(f"No route is available that can take {tokens:,} tokens and these tools.")
    task = request.task
    earlier = masked_ends("\n".join(user_turns(request.messages)[-2:]), 1000)
    if len(words(task)) < FOLLOW_UP_WORDS:  # "Yes, do it" is as hard as what it agrees to
        task = f"{earlier}\n{task}".strip()
    state = {
        "task": masked_ends(task, 1500),
        "earlier": earlier or None,
        "length": round(math.log(len(words(task)) or 1), 2),
        "bypass": bypass or "",
    }
    (verdict,) = consult(judge, DECISION, [state])
    if bypass:
        name, scores, reason = str(given[bypass]), {}, f"Not routed: {bypass.replace('_', ' ')}."
    else:
        scores = by_tier(
            {verdict.outcome: 1} if is_ruled(verdict) else verdict.scores, setup.routes
        )
        name, reason = _choose(scores, eligible, setup.sure)
    return Ticket.model_validate(
        {
            "route": name,
            "tier": next((each.tier for each in setup.routes if each.name == name), None),
            "bypass": bypass,
            "reason": reason,
            "scores": scores,
            "tokens": tokens,
            "fingerprint": setup.fingerprint(tokens),
            "expires": datetime.now(UTC) + timedelta(seconds=setup.lifetime),
            "verdict_id": verdict.id,
        }
    )


def by_tier(scores: Mapping[str, float], routes: Sequence[Route]) -> dict[str, float]:
    """An owner's decision may name routes, and those of one tier must not split its vote."""
    tiers: dict[str, Tier] = {each.name: each.tier for each in routes} | {t: t for t in TIERS}
    return {t: math.fsum(p for name, p in scores.items() if tiers.get(name) == t) for t in TIERS}


def _choose(scores: Mapping[str, float], eligible: list[Route], sure: float) -> tuple[str, str]:
    """The cheapest tier that is likely to be enough, so doubt and failures go up."""
    enough = 0.0
    for tier in TIERS:
        enough += scores[tier]
        if enough >= sure - 1e-9 and (found := [each for each in eligible if each.tier == tier]):
            return found[0].name, f"The {tier} tier is enough, at {enough:.2f}."
    strongest = max(eligible, key=lambda each: TIERS.index(each.tier))
    return strongest.name, "No tier is surely enough, so the strongest eligible route."


def dispatch(judge: Adjudge, ticket: Ticket, setup: Setup, tokens: int | None = None) -> Dispatch:
    tokens = ticket.tokens if tokens is None else tokens
    eligible = [each.name for each in setup.eligible(tokens)]
    now = setup.fingerprint(ticket.tokens)  # outgrowing some other route is no change
    changed = [name for name, part in now.items() if ticket.fingerprint.get(name) != part]
    problem = ""
    if changed:
        problem = f"Changed since the route was chosen: {', '.join(changed)}."
    elif datetime.now(UTC) >= ticket.expires:
        problem = "The ticket has expired."
    elif not ticket.bypass and ticket.route not in eligible:
        problem = f"{ticket.route} is not an eligible route for {tokens:,} tokens."
    name: str | None = ticket.route
    if problem:  # a model that the user chose is never swapped for another
        name = setup.fallback if setup.fallback in eligible and not ticket.bypass else None
    with suppress(Unauthorized, Forbidden):  # a server takes readbacks only with a reviewer's key
        judge.readback(ticket.verdict_id, {"dispatched": name}, note=problem or None)
    if name is None:
        raise StaleTicket(f"{problem} Nothing was dispatched: route the task again.")
    if problem:
        log.warning("%s Falling back to %s.", problem, name)
    return Dispatch(route=name, fell_back=bool(problem), reason=problem)
