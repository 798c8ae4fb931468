"""`chat`: an OpenAI-compatible server. Probabilities are read from the first token's odds."""

import asyncio
import math
import re
import time
from collections.abc import Sequence
from typing import Any

from adjudge.content import lookup
from adjudge.models.base import Meter, Query
from adjudge.models.settings import ChatSettings
from adjudge.models.upstreams.base import Trip
from adjudge.models.upstreams.checks import TOLERANCE, is_number
from adjudge.models.upstreams.contest import contest
from adjudge.models.upstreams.dialects import DIALECTS, Ollama, OpenAI
from adjudge.models.upstreams.failures import Failure, Passing, Refused
from adjudge.models.upstreams.prompted import Prompted
from adjudge.models.upstreams.prompts import LETTERS, SYSTEM, Option, for_a_letter
from adjudge.models.upstreams.transport import Transport
from adjudge.questions import Answer

# The share of the model's probability that went to the labels, rather than to other words.
NO_ANSWER_BELOW, DOUBT_BELOW = 0.02, 0.5
STATED_FOR_SECONDS = 60  # then log-probabilities are asked for again
_CAP = re.compile(r"(?:equal to|between 0 and|max allowed:|at most|<=)\s*(\d+)")


class _NoLogprobs(Passing):
    pass


class Chat(Prompted):
    route = OpenAI.route
    settings: ChatSettings

    def __init__(self, name: str, settings: ChatSettings, transport: Transport, meter: Meter):
        super().__init__(name, settings, transport, meter)
        self._server = DIALECTS.get(settings.server, OpenAI)()
        self._is_known = settings.server != "auto"
        self._detecting = asyncio.Lock()
        self._cap = settings.top_logprobs
        self._has_measured = False
        self._adjustments = 0
        self._stated_until = 0.0

    def describe(self) -> dict[str, str]:
        found = {"runtime": type(self._server).__name__}

        async def look(_: Query, trip: Trip) -> dict[str, Answer]:
            for each in await self.call(trip, "/api/tags", None, lambda r: r.get("models") or []):
                if lookup(each, "name") in (self.settings.model, f"{self.settings.model}:latest"):
                    found["weights"] = f"{each['name']}@{str(each.get('digest'))[:12]}"
                    found["quantisation"] = str(lookup(each, "details.quantization_level"))
            return {}

        if isinstance(self._server, Ollama):
            self._transport.wait_for(self._answer(Query(self.settings.sendable("-"), {}), look))
        return found

    async def get_ready(self, trip: Trip) -> None:
        async with self._detecting:
            if not self._is_known:
                self._server, self._is_known = DIALECTS[await self._detect(trip)](), True

    async def ask(self, query: Query, trip: Trip) -> dict[str, Answer]:
        await self.get_ready(trip)
        if not self._cap and time.monotonic() > self._stated_until:
            self._cap = self.settings.top_logprobs
        while True:
            before = self._adjustments
            try:
                answers = await super().ask(query, trip)
            except (Refused, _NoLogprobs) as failure:
                if before == self._adjustments and not self._adjust(failure):
                    raise
                self._adjustments += before == self._adjustments
            else:
                trip.version += ", stated" * (trip.numbers == "stated")
                return answers

    async def _detect(self, trip: Trip) -> str:
        async def get(route: str, path: str) -> Any:
            try:
                return await self.call(trip, route, None, lambda reply: lookup(reply, path))
            except Failure as failure:
                if failure.status in (400, 403, 404, 405, 501) or "JSON" in str(failure):
                    return None
                raise

        owner = await get("models", "data[0].owned_by")
        if owner in ("vllm", "llamacpp"):
            return str(owner)
        return "ollama" if await get("/api/version", "version") else "openai"

    def _adjust(self, failure: Failure) -> bool:
        """Ask for less from now on, where the server has said what it cannot do."""
        if self._has_measured:  # so it can, and the complaint may only be an echo of the state
            return False
        said = failure.said.lower()
        if self._cap and (isinstance(failure, _NoLogprobs) or re.search("log.?prob", said)):
            allowed = int(found[1]) if (found := _CAP.search(said)) else 0
            self._cap = allowed if 2 <= allowed < self._cap else 0
            self._stated_until = time.monotonic() + STATED_FOR_SECONDS
            return True
        return self._server.give_up(said)

    async def weigh(
        self, query: Query, name: str, options: Sequence[Option], trip: Trip
    ) -> dict[Option, float]:
        if not (cap := self._cap):
            return await super().weigh(query, name, options, trip)
        trip.numbers, trip.format = "measured", self._server.constraint
        shares = []

        async def measure(listed: Sequence[Option]) -> list[float]:
            letters = LETTERS[: len(listed)]
            body = self._body(
                SYSTEM,
                for_a_letter(query.state, query.questions[name], listed),
                self._server.for_letter(letters) | {"logprobs": True, "top_logprobs": cap},
            )
            weights, share = await self.call(
                trip, self._server.route, body, lambda reply: self._read(reply, letters)
            )
            shares.append(share)
            return weights

        weights = await contest(options, measure, min(cap, len(LETTERS)), rotate=True)
        # The median, as a heat may hold no option that fits.
        share = sorted(shares)[len(shares) // 2] if shares else 1.0
        if share < NO_ANSWER_BELOW:
            raise Refused("the model answered with none of the labels")
        if share < DOUBT_BELOW:
            trip.doubts[name] = f"{self.name} gave the options only {share:.0%} of its probability."
        return weights

    def _read(self, reply: dict[str, Any], letters: str) -> tuple[list[float], float]:
        tokens = self._server.tokens_of(reply)
        if tokens is None and not self._has_measured:
            raise _NoLogprobs("it gives no log-probabilities")
        found = read_letters(tokens, letters)
        self._has_measured = True
        return found

    def json_request(
        self, system: str, prompt: str, schema: dict[str, Any], tokens: int
    ) -> tuple[dict[str, Any], str, dict[str, str]]:
        return (
            self._body(system, prompt, self._server.for_json(schema, tokens)),
            self._server.route,
            {},
        )

    def text_of(self, reply: dict[str, Any]) -> str:
        if not isinstance(text := self._server.text_of(reply), str):
            raise Passing("the model did not finish its answer")
        return text

    def _body(self, system: str, prompt: str, parameters: dict[str, Any]) -> dict[str, Any]:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        body = {"model": self.settings.model, "messages": messages} | parameters
        for key, value in self.settings.extra.items():
            own = body.get(key)
            body[key] = own | value if isinstance(own, dict) and isinstance(value, dict) else value
        return body


def read_letters(tokens: Any, letters: str) -> tuple[list[float], float]:
    """Each letter's probability, and their share of all that the model might have written."""
    written = (
        (each for each in tokens if isinstance(each, dict)) if isinstance(tokens, list) else ()
    )
    first = next((each for each in written if _bare(each.get("token"))), None)
    likeliest = (first or lookup(tokens, "[0]") or {}) if isinstance(tokens, list) else {}
    candidates = lookup(likeliest, "top_logprobs")
    if not isinstance(candidates, list) or not candidates:
        raise Passing("its reply has no log-probabilities")
    weights = dict.fromkeys(letters, 0.0)
    listed = []
    for each in candidates:
        logprob = lookup(each, "logprob")
        if not is_number(logprob) or logprob > 1e-3:
            raise Passing("a log-probability is not a finite number up to 0")
        listed.append(math.exp(logprob))
        if (letter := _bare(each.get("token"))) in weights:
            weights[letter] += listed[-1]
    if sum(listed) > 1 + TOLERANCE:
        raise Passing(f"its tokens' probabilities sum to {sum(listed):.3f}")
    # A letter that is not listed is less likely than any that is, and than all that is left.
    unlisted = max(1e-12, min(*listed, 1 - sum(listed)) / 2)
    filled = [weight or unlisted for weight in weights.values()]
    return [weight / sum(filled) for weight in filled], sum(weights.values())


def _bare(token: Any) -> str:
    return token.strip(" \n\t*(.:)\"'\u2581\u0120") if isinstance(token, str) else ""
