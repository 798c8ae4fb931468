"""The pages that only show: the decisions, one decision, and the ledger."""

from datetime import date, timedelta
from typing import Any

from starlette.requests import Request

from adjudge import pages
from adjudge.content import validate
from adjudge.embedded import Embedded, reporting
from adjudge.embedded.figures import figures
from adjudge.embedded.neighbours import summary
from adjudge.errors import AdjudgeError, InvalidInput
from adjudge.ledger import listing, queries, queue
from adjudge.records import VerdictFilter
from adjudge.server.access import Identity


def overview(service: Embedded, _: Request, who: Identity) -> str:
    rows: list[dict[str, Any]] = []
    with service.ledger.database.reading() as connection:
        sizes = queue.sizes(connection)
        for name in sorted({*service.project.decision_names(), *sizes}):
            since = queue.waiting_since(connection, name)
            rows.append({"name": name, "waiting": since and sizes[name], "since": since})
            try:
                rows[-1]["status"] = reporting.status(service, name, suggest=False)
            except AdjudgeError as error:
                rows[-1] |= {"status": None, "problem": str(error)}
    return pages.render("overview", who=who, rows=rows)


def decision(service: Embedded, request: Request, who: Identity) -> str:
    found = figures(service, request.path_params["name"])
    return pages.render(
        "decision", who=who, figures=found, source=request.query_params.get("source")
    )


def ledger(service: Embedded, request: Request, who: Identity) -> str:
    given = {name: value for name, value in request.query_params.items() if value}
    asked: dict[str, Any] = dict(given)
    if last_day := asked.pop("to", None):
        try:
            asked["until"] = date.fromisoformat(last_day) + timedelta(days=1)
        except (ValueError, OverflowError):
            raise InvalidInput(f"{last_day!r} is not a date such as 2027-01-31.") from None
    wanted = validate(VerdictFilter, asked)
    page = who.sees_page(service.page(wanted), wanted)
    with service.ledger.database.reading() as connection:
        states = listing.states(connection, [each.id for each in page.verdicts])
        groups = [row for row in queries.by_model(connection) if row[3]]
        outcomes = queries.outcome_names(connection, wanted.decision)
    return pages.render(
        "ledger",
        who=who,
        given=given,
        page=page,
        summaries={each.id: summary(states.get(each.id)) for each in page.verdicts},
        decisions=sorted({row.decision for row in groups}),
        models=sorted({row.model for row in groups}),
        outcomes=sorted({*outcomes, wanted.outcome or ""} - {""}),
    )
