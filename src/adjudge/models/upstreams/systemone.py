"""`systemone`: TypeSafe Jev, and the gateways and servers that speak its protocol."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from adjudge.models.base import HOPS_HEADER, Query
from adjudge.models.settings import SystemOneSettings
from adjudge.models.upstreams.base import Trip, Upstream
from adjudge.models.upstreams.checks import distribution, probability
from adjudge.models.upstreams.failures import Failure, Passing, Refused
from adjudge.questions import Answer, BoxAnswer, Question

_EDGES = ("top", "bottom", "left", "right")


class SystemOne(Upstream):
    route = "systemone"
    settings: SystemOneSettings

    async def ask(self, query: Query, trip: Trip) -> dict[str, Answer]:
        trip.numbers, trip.format = self.settings.numbers, "typed"
        body = {
            "model": self.settings.model or query.alias,
            "state": query.state,
            "questions": {name: each.on_the_wire for name, each in query.questions.items()},
        }
        headers = {HOPS_HEADER: str(query.hops + 1)}
        if query.assets:
            body["assets"] = query.assets
        if query.is_visual:
            headers["TypeSafe-Danger-Zone-Images"] = "true"
        if query.long_context:
            headers["TypeSafe-Danger-Zone-Long-Context"] = "true"
        try:
            return await self.call(trip, self.route, body, partial(_read, query.questions), headers)
        except Failure as failure:
            is_callers_name = not self.settings.model and query.alias != Query.alias
            failure.counts &= not (failure.status == 404 and is_callers_name)
            raise


def _read(questions: Mapping[str, Question], reply: dict[str, Any]) -> dict[str, Answer]:
    answers = reply.get("answers")
    if not isinstance(answers, dict) or answers.keys() != questions.keys():
        raise Passing("its reply does not answer exactly the questions asked")
    return {name: _answer(question, answers[name]) for name, question in questions.items()}


def _answer(question: Question, given: Any) -> Answer:
    """Only the probabilities are taken over: servers mean different things by `confidence`."""
    kind = given.get("type") if isinstance(given, dict) else None
    if kind == "refusal":
        raise Refused("it refused to answer")
    if kind != question.type:
        raise Passing(f"an answer is not a {question.type}")
    if question.type == "box":
        edges = given["box"] if isinstance(given.get("box"), dict) else {}
        confidence = given.get("confidence")
        return BoxAnswer(
            box={edge: probability(edges.get(edge)) for edge in _EDGES},
            confidence=None if confidence is None else probability(confidence),
        )
    if question.type == "noul":
        yes = probability(given.get("noul"))
        return question.answer([1 - yes, yes])
    options = question.outcomes
    found = distribution(given.get("probabilities"), options, rounded=True)
    if question.type == "choice" and "choice" in given:
        if given["choice"] not in options or found[options.index(given["choice"])] < max(found):
            raise Passing("an answer's `choice` is not its likeliest option")
        if found.count(max(found)) > 1:  # a tie after rounding: it knew which was ahead
            found[options.index(given["choice"])] += 1e-12
    return question.answer(found)
