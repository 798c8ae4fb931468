"""What every upstream shares: the fields sent, retries, deadlines, limits and the bill."""

import asyncio
import os
import random
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

from pydantic_core import to_json

from adjudge.content import digest, lookup, printable
from adjudge.models.base import Meter, Query, Reply
from adjudge.models.settings import UpstreamSettings
from adjudge.models.upstreams.checks import is_number
from adjudge.models.upstreams.failures import Failure, Lost, NotSent, Refused
from adjudge.models.upstreams.guards import Breaker, Budget
from adjudge.models.upstreams.transport import Transport, proxy_for
from adjudge.questions import Answer, Noul
from adjudge.records import Usage

Result = TypeVar("Result")

METHOD = 1  # raise it when the same upstream would give other answers
FIRST_BACKOFF, LONGEST_BACKOFF = 0.2, 5.0
BYTES_PER_TOKEN = 3
_INPUT_TOKENS = ("usage.input_tokens", "usage.prompt_tokens", "prompt_eval_count")
_OUTPUT_TOKENS = ("usage.output_tokens", "usage.completion_tokens", "eval_count")


@dataclass
class Trip:
    """The calls made for one case."""

    deadline: float
    version: str
    numbers: str = "measured"
    format: str = "checked"
    calls: int = 0
    retried: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    cost: float = 0.0
    doubts: dict[str, str] = field(default_factory=dict)


Ask = Callable[[Query, Trip], Awaitable[dict[str, Answer]]]


class Upstream:
    route: ClassVar[str]
    calls_per_case: ClassVar[int] = 1  # roughly

    def __init__(self, name: str, settings: UpstreamSettings, transport: Transport, meter: Meter):
        self.name, self.settings, self._transport = name, settings, transport
        parts = urlsplit(settings.url)
        path = parts.path.rstrip("/").removesuffix(f"/{self.route}")
        self._base = parts._replace(path=path if re.search(r"/v\d", path) else f"{path}/v1")
        self._proxy = proxy_for(settings.url)
        self._places = asyncio.Semaphore(settings.concurrency)
        self._breaker = Breaker()
        self._budget = Budget(name, settings.daily_budget, meter)
        self._not_before = 0.0
        self._version = f"{settings.kind} {digest([METHOD, settings.identity])}"

    def version(self) -> str:
        return self._version

    def answer(self, queries: Sequence[Query]) -> list[Reply]:
        return self._transport.wait_for(self._answer_all(queries, self._budget.look_up()))

    def try_out(self) -> Reply:
        """One test question. Raises what it fails with."""
        state = self.settings.sendable("The parcel arrived late.")
        (reply,) = self.answer([Query(state, {"test": Noul(instructions="Was it late?")})])
        if reply.cause:
            raise reply.cause
        return reply

    def url(self, route: str) -> str:
        """A route beneath `/v1`, or from the server's root if it starts with a slash."""
        path = self._base.path
        path = path.removesuffix("/v1") + route if route[0] == "/" else f"{path}/{route}"
        return self._base._replace(path=path).geturl()

    async def ask(self, query: Query, trip: Trip) -> dict[str, Answer]:
        raise AssertionError("each protocol has its own")

    async def _answer_all(self, queries: Sequence[Query], spent: float) -> list[Reply]:
        self._budget.note(spent)
        if len(queries) == 1:
            return [await self._answer(queries[0])]
        # In a batch, a case's clock starts when its turn comes.
        turns = asyncio.Semaphore(max(1, self.settings.concurrency // self.calls_per_case))

        async def in_turn(query: Query) -> Reply:
            async with turns:
                return await self._answer(query)

        return await together(map(in_turn, queries))

    def describe(self) -> dict[str, str]:
        """What can be learned of its weights, quantisation and runtime."""
        return {}

    async def _answer(self, query: Query, ask: Ask | None = None) -> Reply:
        started, limit = time.monotonic(), self.settings.timeout
        trip = Trip(started + limit, self.settings.model or "")
        answers: dict[str, Answer] = {}
        failure = None
        try:
            with self._breaker.guarding():
                try:
                    async with asyncio.timeout(limit):
                        answers = await (ask or self.ask)(self._sendable(query), trip)
                except TimeoutError:
                    raise (Failure if trip.calls else NotSent)(
                        f"it did not answer within {limit:g} s"
                    ) from None
        except Failure as caught:
            failure = caught
            failure.said = self._scrubbed(failure.said)
        more = {"retried": trip.retried, "refused": isinstance(failure, Refused)}
        return Reply(
            answers,
            trip.version,
            trip.usage,
            trip.cost,
            error=str(failure) if failure else None,
            detail={"calls": trip.calls} | {key: each for key, each in more.items() if each},
            doubts={} if failure else trip.doubts,
            ms=(time.monotonic() - started) * 1000,
            numbers=trip.numbers,
            format=trip.format,
            is_upstream=True,
            cause=failure.for_caller(self.name) if failure else None,
        )

    def _sendable(self, query: Query) -> Query:
        if (paths := self.settings.send) is None:
            return query
        found = ((path, lookup(query.state, path)) for path in paths)
        state = {path: value for path, value in found if value is not None}
        if not state:
            raise NotSent("the case has none of the fields under `send`")
        sent = to_json([state, query.questions]) if query.assets else b""
        assets = {key: each for key, each in query.assets.items() if to_json(key)[1:-1] in sent}
        return replace(query, state=state, assets=assets)

    async def call(
        self,
        trip: Trip,
        route: str,
        body: Any,
        read: Callable[[dict[str, Any]], Result],
        headers: Mapping[str, str] | None = None,
    ) -> Result:
        """Send, and `read` the reply. If either fails in a way that may pass, try again."""
        tries = 0
        while True:
            try:
                return read(await self._send(trip, route, body, headers or {}))
            except Failure as failure:
                now = time.monotonic()
                if failure.retry:
                    self._not_before = max(self._not_before, now + failure.wait)
                backoff = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2**tries) * random.uniform(0.75, 1)
                wait = failure.wait or backoff
                tries += 1
                if not failure.retry or tries > self.settings.retries or now + wait > trip.deadline:
                    raise
                trip.retried.append(str(failure))
                await asyncio.sleep(wait)

    async def _send(
        self, trip: Trip, route: str, body: Any, headers: Mapping[str, str]
    ) -> dict[str, Any]:
        headers = {**headers, **self._authorisation()}
        async with self._places:
            while (wait := self._not_before - time.monotonic()) > 0:
                if self._not_before > trip.deadline:
                    cause = f"it asked not to be called for another {wait:.0f} s"
                    raise NotSent(cause, status=429, wait=wait)
                await asyncio.sleep(wait)
            if body is None:
                return await self._transport.send(self.url(route), None, headers, self._proxy)
            price = self.settings.price
            likely = Usage(input_tokens=len(to_json(body)) // BYTES_PER_TOKEN) if price else Usage()
            with self._budget.holding(self._price_of(likely)):
                trip.calls += 1
                try:
                    reply = await self._transport.send(self.url(route), body, headers, self._proxy)
                except (asyncio.CancelledError, Lost):
                    self._bill(trip, {}, likely)  # the work may well have been done
                    raise
                self._bill(trip, reply, likely)
        if isinstance(version := reply.get("model"), str) and version:
            trip.version = self._scrubbed(version)[:200]
        return reply

    def _bill(self, trip: Trip, reply: dict[str, Any], likely: Usage) -> None:
        """A malformed reply is paid for too. One with no counts is charged by its size."""
        used = Usage(
            input_tokens=int(_amount(reply, _INPUT_TOKENS, likely.input_tokens)),
            output_tokens=int(_amount(reply, _OUTPUT_TOKENS, 0)),
        )
        cost = _amount(reply, ["usage.cost"], self._price_of(used))
        trip.usage += used
        trip.cost += cost
        self._budget.charge(cost)

    def _price_of(self, used: Usage) -> float:
        if (price := self.settings.price) is None:
            return 0.0
        return (used.input_tokens * price.input + used.output_tokens * price.output) / 1e6

    def _authorisation(self) -> dict[str, str]:
        if problem := self.settings.key_problem:
            raise NotSent(problem)
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    @property
    def _key(self) -> str:
        return os.environ.get(self.settings.key_env or "", "").strip()

    def _scrubbed(self, text: str) -> str:
        return printable(text.replace(self._key, "[key]") if self._key else text)


def _amount(reply: dict[str, Any], paths: Iterable[str], otherwise: float) -> float:
    found = (lookup(reply, path) for path in paths)
    return next((each for each in found if is_number(each) and 0 <= each < 1e12), otherwise)


async def together(jobs: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    """Their results in order. The first failure cancels the rest."""
    tasks: list[Awaitable[Result]] = []
    try:
        async with asyncio.TaskGroup() as group:
            tasks += map(group.create_task, jobs)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [await task for task in tasks]
