"""The routes. Each checks its key, and hands the rest to the service."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.routing import Route

from adjudge import __version__
from adjudge.content import validate
from adjudge.embedded import POLL_SECONDS, Embedded
from adjudge.errors import AdjudgeError, Overloaded, Unavailable, UnsupportedMedia
from adjudge.models.base import HOPS_HEADER
from adjudge.records import (
    AdoptRequest,
    AskRequest,
    AskResponse,
    BatchRequest,
    BatchResponse,
    DecideRequest,
    ImportRequest,
    LabelRequest,
    ReadbackRequest,
    Receipt,
    Refusal,
    SampleRequest,
    Verdict,
    VerdictFilter,
    VerdictPage,
    WaitRequest,
)
from adjudge.reports import (
    DecisionStatus,
    Draw,
    ImportReport,
    RecurringQuestions,
)
from adjudge.server import bodies
from adjudge.server.access import CALLER, OWNER, REVIEWER, Access
from adjudge.server.console import add_console
from adjudge.server.health import Health
from adjudge.server.joining import MOST_BYTES, Joining
from adjudge.server.memory import Share
from adjudge.server.metrics import Metrics
from adjudge.server.responses import Bookkeeping, error_response, failure, json_response
from adjudge.server.workers import Shedding, Workers

_HOPS = set("123456789")
RELEASE_DATE = "2027-01-02"
MAX_WAITING = 500
ADMIN_WORKERS = 32  # apart from callers', so that the ledger can be read under load
_BODIES: tuple[type[BaseModel], ...] = (
    *(AskRequest, DecideRequest, BatchRequest, LabelRequest, ReadbackRequest),
    *(ImportRequest, SampleRequest, AdoptRequest),
)


def create_app(service: Embedded, access: Access, health: Health) -> FastAPI:
    # The interactive docs pages are off: they load scripts from other hosts.
    app = FastAPI(
        title="Adjudge", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False
    )
    metrics = Metrics(service)

    @app.exception_handler(AdjudgeError)
    async def refuse(request: Request, error: Exception) -> Response:
        health.note(error)
        return await error_response(request, error)

    app.add_exception_handler(HTTPException, error_response)
    _add_caller_routes(app, service, access)
    app.add_middleware(Bookkeeping, observe=metrics.observe)  # added last, so it is outermost
    workers = Workers(ADMIN_WORKERS)
    _add_ledger_routes(app, service, access, workers)
    _add_learning_routes(app, service, access, workers)
    _add_waiting_route(app, service, access, health)
    _add_probes(app, health)
    add_console(app, service, access, workers)

    @app.get("/metrics")
    async def prometheus(request: Request) -> Response:
        """Metrics, for Prometheus. See docs/http.md#metrics-and-logs. Role: reviewer."""
        await access.require(request, REVIEWER)
        return await workers.run(lambda: Response(metrics.text(), media_type=CONTENT_TYPE_LATEST))

    app.openapi = _with_body_schemas(app.openapi)  # type: ignore[method-assign]
    return app


def _add_caller_routes(app: FastAPI, service: Embedded, access: Access) -> None:
    settings = service.project.settings
    workers = Workers(settings.max_pending, lambda: service.models.waiting)
    joining = Joining(service)

    @app.post("/decide", response_model=Verdict, openapi_extra=_body(DecideRequest))
    async def decide(request: Request) -> Response:
        """Decide one case, and record the verdict. Role: caller."""
        who = await access.require(request, CALLER)
        if not bodies.is_small(request.headers, MOST_BYTES):
            return await workers.run_on_body(
                request, DecideRequest, lambda b: who.sees(service.decide(b))
            )
        with Share() as share:
            body = await bodies.receive(request, share)
            asked = bodies.parse(DecideRequest, body, request.headers, share)
        if joining.takes(asked):
            return json_response(who.sees(await workers.admit(lambda: joining.decide(asked))))
        return await workers.run(lambda: who.sees(service.decide(asked)))

    @app.post("/decide/batch", response_model=BatchResponse, openapi_extra=_body(BatchRequest))
    async def decide_batch(request: Request) -> Response:
        """Decide many cases, and record their verdicts in one commit. Role: caller."""
        who, loop = await access.require(request, CALLER), asyncio.get_running_loop()

        def decide_all(body: BatchRequest) -> BatchResponse:
            loop.call_soon_threadsafe(access.rates.charge, who.name, len(body.cases) - 1)
            return BatchResponse(
                results=[
                    who.sees(each)
                    if isinstance(each, Verdict)
                    else Refusal(error_type=each.error_type, message=str(each))
                    for each in service.decide_many(body.decision, body.cases, queue=body.queue)
                ]
            )

        return await workers.run_on_body(request, BatchRequest, decide_all)

    @app.post("/v1/systemone", response_model=AskResponse, openapi_extra=_body(AskRequest))
    async def system_one(request: Request) -> Response:
        """Answer questions about a state, as TypeSafe Jev does. Role: caller."""
        await access.require(request, CALLER)
        long = request.headers.get("typesafe-danger-zone-long-context", "").lower() == "true"
        if bodies.is_multipart(request.headers) and not settings.image_readers:
            raise UnsupportedMedia(
                "Multipart bodies carry images; this server's models read text only."
            )
        hops = request.headers.get(HOPS_HEADER, "")
        ask = partial(service.ask, long_context=long, hops=int(hops) if hops in _HOPS else 0)
        return await workers.run_on_body(request, AskRequest, ask)

    costly = (decide, decide_batch, system_one)
    routes = [each for each in app.routes if isinstance(each, Route) and each.endpoint in costly]
    app.add_middleware(Shedding, workers=workers, routes=routes)

    @app.get("/v1/models")
    async def models(request: Request) -> Response:
        """List the names that `model` takes, under `models`. Role: caller."""
        await access.require(request, CALLER)
        default = f"This server's default models, in order: {', '.join(settings.default_models)}."
        described = (
            dict.fromkeys(("jev-latest", "jev-preview"), default) | service.models.describe()
        )
        listed = [
            {"name": name, "description": text, "release_date": RELEASE_DATE}
            for name, text in described.items()
        ]
        return json_response({"models": listed})


def _add_probes(app: FastAPI, health: Health) -> None:
    @app.get("/healthz")
    async def liveness() -> Response:
        """Say that the process is up. Role: none."""
        return json_response({"status": "ok"})

    @app.get("/readyz")
    async def readiness() -> Response:
        """Say that it can take requests. See docs/deployment.md#probes. Role: none."""
        if problem := await health.problem():
            return failure(Unavailable.status, Unavailable.error_type, problem)
        return json_response({"status": "ready"})


def _add_waiting_route(app: FastAPI, service: Embedded, access: Access, health: Health) -> None:
    places = asyncio.Semaphore(MAX_WAITING)

    @app.get("/verdicts/{id}/outcome", response_model=Verdict, openapi_extra=_query(WaitRequest))
    async def outcome(request: Request, id: str) -> Response:
        """The case's current verdict, without its state. Role: caller."""
        identity = await access.require(request, CALLER)
        deadline = time.monotonic() + validate(WaitRequest, dict(request.query_params)).wait
        if places.locked():
            raise Overloaded(f"{MAX_WAITING} callers are waiting already. Use a webhook.")
        async with places:
            # It looks again and again, as the label may come from another process.
            while (verdict := await asyncio.to_thread(service.current, id)).is_waiting:
                is_over = time.monotonic() >= min(deadline, health.closes_at)
                if is_over or await request.is_disconnected():
                    break
                await asyncio.sleep(POLL_SECONDS)
        return json_response(identity.sees(verdict))


def _add_ledger_routes(app: FastAPI, service: Embedded, access: Access, workers: Workers) -> None:
    @app.get("/verdicts", response_model=VerdictPage, openapi_extra=_query(VerdictFilter))
    async def verdicts(request: Request) -> Response:
        """List current verdicts. Role: reviewer."""
        identity = await access.require(request, REVIEWER)
        wanted = validate(VerdictFilter, dict(request.query_params))
        return await workers.run(lambda: identity.sees_page(service.page(wanted), wanted))

    @app.get("/verdicts/{id}", response_model=Receipt)
    async def receipt(request: Request, id: str) -> Response:
        """A verdict with its state, attempts and history. Role: reviewer."""
        identity = await access.require(request, REVIEWER)
        return await workers.run(lambda: identity.sees(service.receipt(id)))

    @app.post("/verdicts/{id}/labels", response_model=Receipt, openapi_extra=_body(LabelRequest))
    async def label(request: Request, id: str) -> Response:
        """Record a person's answers or outcome. Role: reviewer."""
        author = (await access.require(request, REVIEWER)).name
        return await workers.run_on_body(
            request, LabelRequest, lambda b: service.label(id, b, author)
        )

    @app.post("/verdicts/{id}/retract", response_model=Receipt)
    async def retract(request: Request, id: str) -> Response:
        """Take back your latest label, or as an owner anyone's. Role: reviewer."""
        who = await access.require(request, REVIEWER)
        return await workers.run(
            lambda: who.sees(service.retract(id, who.name, anyones=who.is_owner))
        )

    @app.post(
        "/verdicts/{id}/readback", response_model=Receipt, openapi_extra=_body(ReadbackRequest)
    )
    async def readback(request: Request, id: str) -> Response:
        """Record what was observed afterwards. Role: reviewer."""
        who = await access.require(request, REVIEWER)
        return await workers.run_on_body(
            request, ReadbackRequest, lambda body: who.sees(service.readback(id, body, who.name))
        )


def _add_learning_routes(app: FastAPI, service: Embedded, access: Access, workers: Workers) -> None:
    @app.get("/decisions")
    async def overview(request: Request) -> Response:
        """How every decision stands, under `decisions`. Role: reviewer."""
        await access.require(request, REVIEWER)
        names = service.project.decision_names
        return await workers.run(lambda: {"decisions": [service.status(n) for n in names()]})

    @app.get("/decisions/{name}", response_model=DecisionStatus)
    async def status(request: Request, name: str) -> Response:
        """How one decision stands. Role: reviewer."""
        await access.require(request, REVIEWER)
        return await workers.run(lambda: service.status(name))

    @app.post(
        "/decisions/{name}/labels", response_model=ImportReport, openapi_extra=_body(ImportRequest)
    )
    async def add_labels(request: Request, name: str) -> Response:
        """Import labelled cases. Role: owner."""
        who = await access.require(request, OWNER)
        add = partial(service.add_labels, name, author=who.name)
        return await workers.run_on_body(request, ImportRequest, add)

    @app.post("/decisions/{name}/audits", response_model=Draw, openapi_extra=_body(SampleRequest))
    async def sample(request: Request, name: str) -> Response:
        """Draw audits from these cases. Role: owner."""
        await access.require(request, OWNER)
        return await workers.run_on_body(request, SampleRequest, partial(service.sample, name))

    @app.post("/decisions/{name}/learn", response_model=DecisionStatus)
    async def learn(request: Request, name: str) -> Response:
        """Fit to the labels now, and try for a certificate. Role: owner."""
        await access.require(request, OWNER)
        return await workers.run(lambda: service.learn(name))

    @app.get("/questions", response_model=RecurringQuestions)
    async def recurring(request: Request) -> Response:
        """List the questions that recur on `/v1/systemone`. Role: owner."""
        await access.require(request, OWNER)
        return await workers.run(lambda: RecurringQuestions(questions=service.recurring()))

    @app.post("/questions/adopt", response_model=DecisionStatus, openapi_extra=_body(AdoptRequest))
    async def adopt(request: Request) -> Response:
        """Create a decision that learns one of those questions. Role: owner."""
        await access.require(request, OWNER)
        return await workers.run_on_body(request, AdoptRequest, service.adopt)


# Bodies are read by `bodies.py`, not by FastAPI, so their schemas are added to OpenAPI here.
def _body(kind: type[BaseModel]) -> dict[str, Any]:
    schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _query(kind: type[BaseModel]) -> dict[str, Any]:
    fields = kind.model_json_schema()["properties"]
    return {"parameters": [{"name": n, "in": "query", "schema": s} for n, s in fields.items()]}


def _with_body_schemas(generate: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
    def openapi() -> dict[str, Any]:
        _, schemas = models_json_schema(
            [(kind, "validation") for kind in _BODIES], ref_template="#/components/schemas/{model}"
        )
        document = generate()
        document["components"]["schemas"] |= schemas["$defs"]
        return document

    return openapi
