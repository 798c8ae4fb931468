"""Picks the skills, files and tools that a task needs."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from adjudge.agents.advice import chance, consult, masked_ends
from adjudge.agents.terms import Rarity, share, terms
from adjudge.models.text import spaced
from adjudge.records import Name, Strict
from adjudge.service import Adjudge

DECISION = "agent-preflight"
MAX_CANDIDATES = 200_000
MOST_JUDGED = 60  # of each kind. Past that, those that share the rarest words with the task
TASK_CHARACTERS, DESCRIPTION_CHARACTERS = 4000, 600

Kind = Literal["skill", "file", "tool"]


class Candidate(Strict):
    kind: Kind
    name: Name
    description: str = ""


class Caps(Strict):
    skills: int = Field(2, ge=0)
    files: int = Field(3, ge=0)
    tools: int = Field(4, ge=0)
    floor: float = Field(0.02, ge=0, le=1, description="Nothing less likely is picked")


class PreflightRequest(Strict):
    task: str = Field(pattern=r"\S")
    candidates: list[Candidate] = Field(max_length=MAX_CANDIDATES)
    caps: Caps = Caps()

    @model_validator(mode="after")
    def _are_distinct(self) -> Self:
        seen = set()
        for each in self.candidates:
            if (each.kind, each.name) in seen:
                raise ValueError(f"The {each.kind} {each.name!r} is listed twice")
            seen.add((each.kind, each.name))
        return self


class Rated(BaseModel):
    kind: Kind
    name: str
    probability: float
    verdict_id: str


class Picks(BaseModel):
    """Names, likeliest first."""

    skills: list[str]
    files: list[str]
    tools: list[str]
    rated: list[Rated]


def preflight(judge: Adjudge, request: PreflightRequest) -> Picks:
    task = masked_ends(request.task, TASK_CHARACTERS)
    wanted, lowered = terms(task), task.lower()
    own = [_terms_of(each.name, each.description) for each in request.candidates]
    rarity = Rarity([every for _, every in own])
    overlaps = [rarity.of(wanted & every) for _, every in own]
    judged = _shortlist(request.candidates, overlaps)
    states = []
    for index in judged:
        each = request.candidates[index]
        about = f"{spaced(each.name)}: {masked_ends(each.description, DESCRIPTION_CHARACTERS)}"
        states.append(
            {
                "task": task,
                "kind": each.kind,
                "name": each.name,
                "candidate": about.removesuffix(": "),
                "shared_words": round(math.log1p(overlaps[index]), 3),
                "name_in_task": share(own[index][0], wanted),
                "named": _is_named(each, lowered),
            }
        )
    rated = [
        Rated(
            kind=state["kind"],
            name=request.candidates[i].name,
            probability=chance(v),
            verdict_id=v.id,
        )
        for i, state, v in zip(judged, states, consult(judge, DECISION, states), strict=True)
    ]
    rated.sort(key=lambda each: (-each.probability, each.name))
    caps = request.caps

    def best(kind: Kind, most: int) -> list[str]:
        likely = (each for each in rated if each.probability >= caps.floor)
        return [each.name for each in likely if each.kind == kind][:most]

    return Picks(
        skills=best("skill", caps.skills),
        files=best("file", caps.files),
        tools=best("tool", caps.tools),
        rated=rated,
    )


def used(judge: Adjudge, picks: Picks, names: Iterable[str | Candidate]) -> None:
    """Label every candidate that was rated, picked or not."""
    given = [names] if isinstance(names, str) else names
    really = {each if isinstance(each, str) else (each.kind, each.name) for each in given}
    for each in picks.rated:
        needed = each.name in really or (each.kind, each.name) in really
        judge.label(each.verdict_id, {"needed": needed}, note="From what the agent used.")


@lru_cache(maxsize=50_000)
def _terms_of(name: str, description: str) -> tuple[set[str], set[str]]:
    own = terms(name)
    return own, own | terms(description)


def _shortlist(candidates: list[Candidate], overlaps: list[float]) -> list[int]:
    by_kind: dict[str, list[int]] = {}
    for index in sorted(range(len(candidates)), key=lambda i: (-overlaps[i], candidates[i].name)):
        by_kind.setdefault(candidates[index].kind, []).append(index)
    return sorted(index for each in by_kind.values() for index in each[:MOST_JUDGED])


def _is_named(candidate: Candidate, task: str) -> bool:
    """Only a name that is no ordinary word says much by appearing."""
    name = candidate.name.lower().rpartition("/")[2]
    return not name.isalpha() and len(name) > 3 and name in task
