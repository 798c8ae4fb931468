"""The console's routes. Pages are rendered here; `pages/static/console.js` adds the keys."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qs

from fastapi import FastAPI, Request, Response
from starlette.responses import HTMLResponse, RedirectResponse

from adjudge import pages
from adjudge.content import Record
from adjudge.embedded import Embedded
from adjudge.errors import AdjudgeError, Forbidden, NotFound, Unauthorized
from adjudge.ledger.keys import SESSION_LASTS
from adjudge.records import Strict
from adjudge.server import bodies
from adjudge.server.access import Access, Identity
from adjudge.server.console import browsing, playground, reviewing
from adjudge.server.memory import Share
from adjudge.server.responses import headers_for, json_response
from adjudge.server.workers import Workers

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
ASSETS = {"style.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}
MAX_FORM_BYTES = 4096

View = Callable[[Request, Identity], str]


def add_console(app: FastAPI, service: Embedded, access: Access, workers: Workers) -> None:
    def route(method: str, path: str, handle: Callable[[Request], Awaitable[Response]]) -> None:
        app.add_api_route(path, handle, methods=[method], include_in_schema=False)

    def page(view: View) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            who = None
            try:
                if request.url.path == "/" and (key := request.query_params.get("key")):
                    return await workers.run(partial(_sign_in, access, request, key))
                who = await access.in_console(request)
                return await workers.run(partial(lambda who: _reply(view(request, who)), who))
            except AdjudgeError as error:
                return _problem(error, who, is_refusal="key" in request.query_params)

        return handle

    def action(
        kind: type[Record], work: Callable[[Request, Identity, Record], Any]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            who = await access.in_console(request)
            return await workers.run_on_body(request, kind, lambda b: _reply(work(request, who, b)))

        return handle

    async def sign_in(request: Request) -> Response:
        with Share() as share:
            body = await bodies.receive(request, share, MAX_FORM_BYTES)
        form = parse_qs(body.decode(errors="replace"))
        try:
            return await workers.run(partial(_sign_in, access, request, form.get("key", [""])[0]))
        except AdjudgeError as error:
            return _problem(error, None, is_refusal=True)

    async def sign_out(request: Request) -> Response:
        session = (await access.in_console(request)).session
        response = await workers.run(partial(service.ledger.keys.close_session, session))
        response.delete_cookie(access.cookie)
        return response

    async def static(request: Request) -> Response:
        if (name := request.path_params["name"]) not in ASSETS:
            raise NotFound("There is no such file.")
        return Response(
            pages.asset(name), media_type=ASSETS[name], headers={"Cache-Control": "no-cache"}
        )

    desk = reviewing.Desk(service)
    route("GET", "/", page(partial(browsing.overview, service)))
    route("GET", "/console/decisions/{name}", page(partial(browsing.decision, service)))
    route("GET", "/console/ledger", page(partial(browsing.ledger, service)))
    route("GET", "/console/queue", page(desk.queue))
    route("GET", "/console/ledger/{id}", page(desk.receipt))
    route("GET", "/console/similar/{id}", page(desk.similar))
    route("POST", "/console/ledger/{id}/answer", action(reviewing.Reply, desk.answer))
    route("POST", "/console/ledger/{id}/undo", action(Strict, desk.undo))
    route("GET", "/console/playground", page(partial(playground.form, service)))
    route("POST", "/console/playground", action(playground.Trial, partial(playground.ask, service)))
    route("POST", "/console/sign-in", sign_in)
    route("POST", "/console/sign-out", sign_out)
    route("GET", "/console/static/{name}", static)


def _reply(result: Any) -> Response:
    if isinstance(result, str):
        return HTMLResponse(result, headers=HEADERS)
    return json_response(result, headers=HEADERS)


def _sign_in(access: Access, request: Request, key: str) -> Response:
    """The redirect takes the key out of the address bar."""
    response = RedirectResponse("/", 303, HEADERS)
    is_tls = "https" in (
        request.headers.get("x-forwarded-proto"),
        request.headers.get("origin", "")[:5],
    )
    lasts = int(SESSION_LASTS.total_seconds())
    token = access.sign_in(request, key)
    response.set_cookie(access.cookie, token, lasts, secure=is_tls, httponly=True, samesite="lax")
    return response


def _problem(error: AdjudgeError, who: Identity | None, *, is_refusal: bool) -> Response:
    signs_in = isinstance(error, Unauthorized) or (is_refusal and isinstance(error, Forbidden))
    html = pages.render(
        "problem", who=who, message=str(error), signs_in=signs_in, is_refusal=is_refusal
    )
    return HTMLResponse(html, error.status, HEADERS | headers_for(error))
