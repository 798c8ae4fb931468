"""Runs requests on threads, and refuses them once too many are waiting."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from adjudge.content import Record
from adjudge.errors import Overloaded, TooManyTokens
from adjudge.server import bodies
from adjudge.server.memory import Share
from adjudge.server.responses import error_response, json_response

Result = TypeVar("Result")

MAX_IDLE = 1024
# In a flood, hundreds of busy threads would starve the event loop, and refusals with it.
MOST_IN_A_FLOOD, FLOOD_ENDS_SECONDS = 32, 0.5


class Workers:
    """Each admitted request has a thread, so that all of them can join the model's next batch."""

    def __init__(self, limit: int, idle: Callable[[], int] = lambda: 0):
        """Requests that are `idle`, waiting for an upstream, leave their place to others."""
        self._limit, self._idle = limit, idle
        self._pending = 0
        self._flooded_until = 0.0
        self._threads = ThreadPoolExecutor(limit + MAX_IDLE, thread_name_prefix="request")

    async def run(self, work: Callable[[], Any]) -> Response:
        loop = asyncio.get_running_loop()
        return await self.admit(lambda: loop.run_in_executor(self._threads, _respond, work))

    async def admit(self, start: Callable[[], Awaitable[Result]]) -> Result:
        self.check_room()
        self._pending += 1
        try:
            return await start()
        finally:
            self._pending -= 1

    async def run_on_body(
        self, request: Request, kind: type[Record], work: Callable[[Record], Any]
    ) -> Response:
        # A place is taken only once the body is here, so slow senders cannot hold them all.
        self.check_room()
        with Share() as share:
            body = await bodies.receive(request, share)
            return await self.run(lambda: work(bodies.parse(kind, body, request.headers, share)))

    def check_room(self) -> None:
        now = time.monotonic()
        limit = min(self._limit, MOST_IN_A_FLOOD) if now < self._flooded_until else self._limit
        if self._pending - min(self._idle(), MAX_IDLE) >= limit:
            self._flooded_until = now + FLOOD_ENDS_SECONDS
            raise Overloaded(f"{self._pending} requests are waiting already. Try again shortly.")


class Shedding:
    """Refuses before routing and the key's look-up, so that a flood leaves time for the rest."""

    def __init__(self, app: ASGIApp, workers: Workers, routes: Iterable[Route]):
        self._app, self._workers = app, workers
        self._routes = {each.path: each for each in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handle = self._app
        if route := self._routes.get(scope["path"]):
            try:
                self._workers.check_room()
            except Overloaded as error:
                scope["route"] = route  # for the metrics
                handle = await error_response(Request(scope), error)
        await handle(scope, receive, send)


def _respond(work: Callable[[], Any]) -> Response:
    try:
        result = work()
    except TooManyTokens as error:
        # Its frames and it hold each other, and the huge state, until the next full collection.
        traceback.clear_frames(error.__traceback__)
        raise
    return result if isinstance(result, Response) else json_response(result)
