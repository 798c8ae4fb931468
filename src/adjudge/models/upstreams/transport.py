"""HTTP for all upstreams, on one background event loop: a call in flight costs no thread."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic_core import to_json

from adjudge.content import MAX_BYTES, is_loopback, lookup, parse_json
from adjudge.errors import InvalidInput
from adjudge.models.upstreams.failures import Failure, Lost, Passing, Refused

Result = TypeVar("Result")

LONGEST_WAIT = 86_400.0
_MESSAGES = ("error", "error.message", "message", "detail", "detail.message", "detail[0].msg")
_HINTS = {
    401: "the key is missing or wrong",
    402: "there is no credit",
    403: "the key is missing or not allowed",
    404: "check `url` and `model`",
    413: "the case is too large",
    429: "rate limited",
}


class Transport:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="calls", daemon=True)
        self._thread.start()
        self._session = self.run(self._open())
        self._blocked: set[int] = set()

    @property
    def waiting(self) -> int:
        """The threads that are doing nothing but wait for an upstream."""
        return len(self._blocked)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, the rest of a batch is not paid for

    def wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        self._blocked.add(threading.get_ident())
        try:
            return self.run(work)
        finally:
            self._blocked.discard(threading.get_ident())

    def close(self) -> None:
        self.run(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),  # each case has its own deadline
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "adjudge", "Content-Type": "application/json"},
        )

    async def send(
        self, url: str, body: Any, headers: Mapping[str, str], proxy: str | None = None
    ) -> dict[str, Any]:
        """A JSON object, or a Failure. No redirect is followed: it could lead anywhere."""
        data = None if body is None else to_json(body)
        try:
            async with self._session.request(
                "POST" if data else "GET",
                url,
                data=data,
                headers=headers,
                proxy=proxy,
                allow_redirects=False,
            ) as response:
                raw = bytearray()
                async for chunk in response.content.iter_any():
                    raw += chunk
                    if len(raw) > MAX_BYTES:
                        raise Failure(f"its reply is larger than {MAX_BYTES // 2**20} MiB")
        except aiohttp.ClientConnectorError as error:
            raise Passing("it cannot be reached", str(error)) from None
        except (aiohttp.ClientError, OSError) as error:
            raise Lost(f"the connection failed ({type(error).__name__})") from None
        reply = None
        with suppress(InvalidInput):
            reply = parse_json(bytes(raw))
        if response.status != 200:
            raise _failure(response.status, reply, response.headers)
        if not isinstance(reply, dict):
            raise Lost("its reply is not a valid JSON object")
        return reply


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    direct = is_loopback(parts.hostname) or proxy_bypass(parts.netloc)
    return None if direct else getproxies().get(parts.scheme)


def _failure(status: int, reply: Any, headers: Mapping[str, str]) -> Failure:
    texts = (lookup(reply, path) for path in ("detail.error_type", "error_type", *_MESSAGES))
    said = ": ".join(dict.fromkeys(each for each in texts if isinstance(each, str)))
    kind = Failure
    if status in (408, 429) or (status >= 500 and status != 501):
        kind = Passing
    elif status in (400, 413, 422):
        kind = Refused
    cause = f"HTTP {status}" + (f", {_HINTS[status]}" if status in _HINTS else "")
    return kind(cause, said, status=status, wait=retry_after(headers))


def retry_after(headers: Mapping[str, str]) -> float:
    def until(date: str) -> float:
        return (parsedate_to_datetime(date) - datetime.now(UTC)).total_seconds()

    readers: list[tuple[str, Callable[[str], float]]] = [
        ("retry-after-ms", lambda ms: float(ms) / 1000),
        ("retry-after", float),
        ("retry-after", until),
    ]
    for name, read in readers:
        with suppress(KeyError, ValueError, TypeError, OverflowError):
            if (seconds := read(headers[name])) >= 0:
                return min(seconds, LONGEST_WAIT)
    return 0.0
