"""Reads verdicts and their receipts."""

from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from adjudge.errors import NotFound
from adjudge.ledger.schema import contents, events, standing
from adjudge.records import SYSTEM_ONE, Event, Receipt, Verdict, VerdictFilter

Row = Mapping[Any, Any]

VERDICTS = sa.select(standing, events.c.body).join(events, events.c.id == standing.c.id)
# Written out, as SQLite uses a partial index only where the query repeats its condition.
NOT_A_VERDICT = sa.text("events.kind <> 'verdict'")
IS_QUEUED = standing.c.queued == sa.true()


def verdict_fields(row: Row, judgement: Row | None = None) -> dict[str, Any]:
    """The judgement as it was made, under what has happened to it since."""
    return {**(judgement or from_json(row["body"])), **row, "labelled": row["labels"] is not None}


def verdicts(connection: sa.Connection, wanted: VerdictFilter) -> list[Verdict]:
    query = VERDICTS.where(standing.c.superseded_by.is_(None))
    for name, value in wanted.model_dump(exclude={"before", "limit"}, exclude_none=True).items():
        query = query.where(standing.c[name] == value)
    if wanted.before:
        query = query.where(standing.c.id < wanted.before)
    rows = connection.execute(query.order_by(standing.c.id.desc()).limit(wanted.limit))
    return [Verdict(**verdict_fields(row)) for row in rows.mappings()]


def receipt(connection: sa.Connection, verdict_id: str) -> Receipt:
    with_content = VERDICTS.add_columns(contents.c.state, contents.c.extra).outerjoin(
        contents, contents.c.event_id == standing.c.id
    )
    row = connection.execute(with_content.where(standing.c.id == verdict_id)).mappings().first()
    if row is None:
        raise NotFound(f"There is no verdict {verdict_id!r}.")
    judgement, extra = from_json(row["body"]), from_json(row["extra"] or "{}")
    original = {key: judgement[key] for key in ("outcome", "chosen", "accepted", "reason")}
    fields = verdict_fields(row, judgement) | {
        "state": from_json(row["state"] or "null"),
        "facts": extra.get("facts", {}),
        "questions": extra.get("questions"),
        "fingerprints": extra.get("fingerprints", {}),
        "labels": from_json(row["labels"] or "{}"),
        "history": [Event(kind="verdict", ts=row["ts"], data=original)],
    }
    fields["history"] += history(connection, verdict_id)
    return Receipt(**fields)


def follow(connection: sa.Connection, verdict_id: str) -> tuple[str, str | None]:
    """The latest verdict on the same input, and the current one if the input has changed since."""
    links = sa.select(standing.c.input_key, standing.c.superseded_by)
    same_input = at = verdict_id
    first = link = connection.execute(links.where(standing.c.id == at)).first()
    while first and link and link.superseded_by:
        at = link.superseded_by
        link = connection.execute(links.where(standing.c.id == at)).one()
        if link.input_key == first.input_key:
            same_input = at
    return same_input, None if at == same_input else at


def history(connection: sa.Connection, subject: str, latest: int | None = None) -> list[Event]:
    rows = connection.execute(
        sa.select(events.c.kind, events.c.ts, events.c.body, contents.c.extra)
        .outerjoin(contents, contents.c.event_id == events.c.id)
        .where(events.c.subject == subject, NOT_A_VERDICT)
        .order_by(events.c.seq.desc())
        .limit(latest)
    ).all()
    return [
        Event(kind=kind, ts=ts, data=from_json(body) | from_json(extra or "{}"))
        for kind, ts, body, extra in reversed(rows)
    ]


def asked_questions(connection: sa.Connection, limit: int) -> Iterator[dict[str, Any]]:
    """The questions and fingerprints of the latest requests that had no decision."""
    query = sa.select(contents.c.extra).join(standing, standing.c.id == contents.c.event_id)
    latest = query.where(standing.c.decision == SYSTEM_ONE).order_by(standing.c.id.desc())
    return map(from_json, connection.execute(latest.limit(limit)).scalars())


def counts(connection: sa.Connection, decision: str) -> dict[str, int]:
    flags = {name: standing.c[name] for name in ("accepted", "queued", "overridden")}
    query = sa.select(
        sa.func.count().label("verdicts"),
        sa.func.count(standing.c.labels).label("labelled"),
        *(sa.func.count().filter(column).label(name) for name, column in flags.items()),
    ).where(standing.c.decision == decision, standing.c.superseded_by.is_(None))
    return connection.execute(query).one()._asdict()
