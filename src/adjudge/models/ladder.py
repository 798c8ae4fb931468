"""Asks models in order, passing on only the questions that are still open."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from adjudge.errors import AdjudgeError, InvalidInput
from adjudge.models.base import FOREIGN, Model, Query, Reply
from adjudge.questions import Answer
from adjudge.records import Attempt, Usage

# Whatever it would accept, a ladder moves on from an answer less likely than this.
FAIRLY_SURE = 0.6


@dataclass
class Climb:
    """What the ladder found for one query."""

    answers: dict[str, Answer] = field(default_factory=dict)
    answered_by: dict[str, str] = field(default_factory=dict)
    by_model: dict[str, Mapping[str, Answer]] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    settled: set[str] = field(default_factory=set)
    skips: set[tuple[str | None, str]] = field(default_factory=set)  # model, question
    doubts: dict[str, str] = field(default_factory=dict)
    overcome: dict[str, str] = field(default_factory=dict)  # doubts that an upstream answered over
    refusal: InvalidInput | None = None
    cause: AdjudgeError | None = None  # of the last upstream's failure

    def is_open(self, question: str, model: str) -> bool:
        return question not in self.settled and (model, question) not in self.skips

    @property
    def contributors(self) -> list[str]:
        """The names of the models whose answers stand, in the order they were asked."""
        standing = set(self.answered_by.values())
        return [each.model for each in self.attempts if each.model in standing]

    @property
    def models(self) -> str:
        return "+".join(self.contributors)

    @property
    def usage(self) -> Usage:
        return sum((each.usage for each in self.attempts), Usage())

    @property
    def failures(self) -> str:
        errors = [f"{each.model}: {each.error}" for each in self.attempts if each.error]
        return "; ".join(errors)


def is_fairly_sure(answer: Answer) -> bool:
    return answer.sureness >= FAIRLY_SURE


def climb(
    models: Mapping[str, Model],
    queries: Sequence[Query],
    is_sure: Callable[[Answer], bool] = is_fairly_sure,
) -> list[Climb]:
    """Where no model is sure, the last answer given stands."""
    climbs = [Climb() for _ in queries]
    for name, model in models.items():
        waiting = []
        for query, found in zip(queries, climbs, strict=True):
            if rest := {k: each for k, each in query.questions.items() if found.is_open(k, name)}:
                waiting.append((replace(query, questions=rest), found))
        if not waiting:
            continue
        started = time.perf_counter()
        replies = model.answer([query for query, _ in waiting])
        ms_each = round((time.perf_counter() - started) * 1000 / len(waiting), 3)
        for (_, found), reply in zip(waiting, replies, strict=True):
            if isinstance(reply, InvalidInput):
                found.refusal = reply
                reply = Reply(error=str(reply))
            found.by_model[name] = reply.answers
            found.cause = reply.cause or found.cause
            standing = _weigh_doubts(found, reply)
            if reply.answers or reply.error:
                found.attempts.append(_attempt(name, reply, ms_each))
            for question, answer in standing.items():
                found.answers[question] = answer
                found.answered_by[question] = name
                found.skips.add((reply.improves_on, question))
                if is_sure(answer) and question not in reply.doubts:
                    found.settled.add(question)
    for query, found in zip(queries, climbs, strict=True):
        found.answers = {k: found.answers[k] for k in query.questions if k in found.answers}
    return climbs


def _weigh_doubts(found: Climb, reply: Reply) -> dict[str, Answer]:
    """Gives the answers that stand. A language is one model's failing, and not the case's."""
    unread = {question for question, why in reply.doubts.items() if why == FOREIGN}
    needless = unread & found.answers.keys()
    standing = {k: each for k, each in reply.answers.items() if k not in needless}
    for question in standing.keys() & found.doubts.keys():
        if found.doubts[question] == FOREIGN:
            del found.doubts[question]
        elif reply.is_upstream:
            found.overcome[question] = found.doubts.pop(question)
    kept = needless | (unread & found.doubts.keys())
    found.doubts |= {k: why for k, why in reply.doubts.items() if k not in kept}
    return standing


def _attempt(name: str, reply: Reply, ms: float) -> Attempt:
    return Attempt(
        model=name,
        version=reply.version,
        questions=list(reply.answers),
        ms=ms if reply.ms is None else round(reply.ms, 3),
        usage=reply.usage,
        cost=reply.cost,
        error=reply.error,
        numbers=reply.numbers,
        format=reply.format,
        detail=dict(reply.detail),
    )
