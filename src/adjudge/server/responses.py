"""The shapes of replies and errors, and the request id that every one carries."""

import logging
import time
from collections.abc import Callable
from secrets import token_hex
from typing import Any

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adjudge.content import printable
from adjudge.errors import AdjudgeError, InvalidInput, NotFound, Overloaded, Unauthorized

log = logging.getLogger("adjudge")
request_log = logging.getLogger("adjudge.requests")


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, media_type="application/json")


def failure(status: int, error_type: str, message: str, **headers: str) -> Response:
    return json_response(
        {"detail": {"error_type": error_type, "message": message}}, status, headers
    )


async def error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        kind = NotFound if error.status_code == NotFound.status else InvalidInput
        message = f"{error.detail}: {request.method} {printable(request.scope['path'])}"
        return failure(error.status_code, kind.error_type, message, **(error.headers or {}))
    assert isinstance(error, AdjudgeError)
    if isinstance(error, InvalidInput) and error.status == InvalidInput.status:
        part = "query" if request.method == "GET" else "body"
        problems = error.problems or [{"loc": [], "msg": str(error), "type": "value_error"}]
        detail = [problem | {"loc": [part, *problem["loc"]]} for problem in problems]
        return json_response({"detail": detail}, error.status)
    if error.status >= 500:
        log.error("A request could not be served", exc_info=error)
    return failure(error.status, error.error_type, str(error), **headers_for(error))


def headers_for(error: AdjudgeError) -> dict[str, str]:
    if isinstance(error, Overloaded):
        return {"Retry-After": str(error.retry_after)}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else {}


class Bookkeeping:
    """Times each request, and gives every reply its id, even one for an unexpected fault."""

    def __init__(self, app: ASGIApp, observe: Callable[[str, int, float], None]):
        self._app, self._observe = app, observe

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id, started = f"req_{token_hex(12)}", time.perf_counter()

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    *message["headers"],
                    (b"x-typesafe-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                self._note(scope, request_id, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            log.exception("A request failed", extra={"fields": {"request": request_id}})
            message = f"An unexpected fault; the server's log has it under {request_id}."
            await failure(500, AdjudgeError.error_type, message)(scope, receive, send_with_id)

    def _note(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # The route's pattern: a path or a query can hold a key or a user's text.
        route = getattr(scope.get("route"), "path", "other")
        self._observe(route, status, seconds)
        if request_log.isEnabledFor(logging.INFO):
            fields = {"request": request_id, "method": scope["method"], "route": route}
            fields |= {"status": status, "ms": round(seconds * 1000, 2)}
            request_log.info("Request", extra={"fields": fields})
