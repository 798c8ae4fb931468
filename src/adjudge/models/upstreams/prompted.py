"""What chat models share: each question is asked on its own, as a choice among options."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from adjudge.content import lookup, parse_json
from adjudge.errors import InvalidInput
from adjudge.models.base import Query, Reply
from adjudge.models.upstreams.base import Trip, Upstream, together
from adjudge.models.upstreams.checks import distribution
from adjudge.models.upstreams.contest import contest
from adjudge.models.upstreams.failures import Passing
from adjudge.models.upstreams.prompts import (
    PROSE,
    SYSTEM,
    WRITER,
    Option,
    for_probabilities,
    for_prose,
    options_of,
    schema_for,
)
from adjudge.questions import Answer, Question

MOST_STATED = 32  # more numbers than this seldom sum to 1


class Prompted(Upstream):
    """On its own, it has the model state its probabilities in JSON."""

    calls_per_case = 4

    async def ask(self, query: Query, trip: Trip) -> dict[str, Answer]:
        answers = await together(self._ask_one(query, name, trip) for name in query.questions)
        return dict(zip(query.questions, answers, strict=True))

    def write(self, state: Any, instructions: str, tokens: int) -> tuple[str, Reply]:
        """Prose about a state, under the same limits as any call."""
        texts = []

        def read(reply: dict[str, Any]) -> str:
            if not isinstance(text := lookup(self._json_in(reply), "text"), str):
                raise Passing("the model wrote no text")
            return text

        async def work(query: Query, trip: Trip) -> dict[str, Answer]:
            await self.get_ready(trip)
            prompt = for_prose(query.state, instructions)
            body, route, headers = self.json_request(WRITER, prompt, PROSE, tokens)
            texts.append(await self.call(trip, route, body, read, headers))
            return {}

        async def within_budget(spent: float) -> Reply:
            self._budget.note(spent)
            return await self._answer(Query(state, {}), work)

        reply = self._transport.wait_for(within_budget(self._budget.look_up()))
        return "".join(texts), reply

    async def get_ready(self, trip: Trip) -> None:
        pass

    def _json_in(self, reply: dict[str, Any]) -> Any:
        try:
            return parse_json(self.text_of(reply))
        except InvalidInput:
            raise Passing("the model did not write valid JSON") from None

    async def _ask_one(self, query: Query, name: str, trip: Trip) -> Answer:
        question = query.questions[name]
        options = options_of(question)
        weights = await self.weigh(query, name, options, trip)
        return question.answer([weights[each] for each in options])

    async def weigh(
        self, query: Query, name: str, options: Sequence[Option], trip: Trip
    ) -> dict[Option, float]:
        trip.numbers, trip.format = "stated", "json_schema"
        state = partial(self._state, query.state, query.questions[name], trip)
        return await contest(options, state, MOST_STATED, rotate=False)

    async def _state(
        self, state: Any, question: Question, trip: Trip, options: Sequence[Option]
    ) -> list[float]:
        prompt = for_probabilities(state, question, options)
        room = 64 + sum(16 + len(each.name) for each in options)  # tokens
        body, route, headers = self.json_request(SYSTEM, prompt, schema_for(options), room)

        def read(reply: dict[str, Any]) -> list[float]:
            return distribution(
                self._json_in(reply), [each.name for each in options], rounded=False
            )

        return await self.call(trip, route, body, read, headers)

    def json_request(
        self, system: str, prompt: str, schema: dict[str, Any], tokens: int
    ) -> tuple[dict[str, Any], str, dict[str, str]]:
        """The body, route and headers."""
        raise AssertionError("each protocol has its own")

    def text_of(self, reply: dict[str, Any]) -> str:
        raise AssertionError("each protocol has its own")
