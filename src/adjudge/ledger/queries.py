"""Reads verdicts and their receipts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from adjudge.errors import NotFound
from adjudge.ledger import json_parts
from adjudge.ledger.schema import contents, counts, events, outcomes, standing
from adjudge.records import SYSTEM_ONE, Event, Receipt, Verdict

Row = Mapping[Any, Any]

VERDICTS = sa.select(standing, events.c.body).join(events, events.c.id == standing.c.id)
# Written out, as SQLite uses a partial index only where the query repeats its condition.
NOT_A_VERDICT = sa.text("events.kind <> 'verdict'")
IS_QUEUED = standing.c.queued == sa.true()


def verdict_fields(row: Row, judgement: Row | None = None) -> dict[str, Any]:
    """The judgement as it was made, under what has happened to it since."""
    return {**(judgement or from_json(row["body"])), **row, "labelled": row["labels"] is not None}


def receipt(connection: sa.Connection, verdict_id: str) -> Receipt:
    with_content = VERDICTS.add_columns(contents.c.state, contents.c.extra).outerjoin(
        contents, contents.c.event_id == standing.c.id
    )
    row = connection.execute(with_content.where(standing.c.id == verdict_id)).mappings().first()
    if row is None:
        raise NotFound(f"There is no verdict {verdict_id!r}.")
    judgement, extra = from_json(row["body"]), from_json(row["extra"] or "{}")
    original = {
        key: judgement[key] for key in ("outcome", "chosen", "accepted", "reason", "queued")
    }
    fields = verdict_fields(row, judgement) | {
        "state": from_json(row["state"] or "null"),
        "facts": extra.get("facts", {}),
        "questions": extra.get("questions"),
        "fingerprints": extra.get("fingerprints", {}),
        "labels": from_json(row["labels"] or "{}"),
        "history": [Event(id=verdict_id, kind="verdict", ts=row["ts"], data=original)],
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
        sa.select(events, contents.c.extra)
        .outerjoin(contents, contents.c.event_id == events.c.id)
        .where(events.c.subject == subject, NOT_A_VERDICT)
        .order_by(events.c.seq.desc())
        .limit(latest)
    ).all()
    return [
        Event(**row._asdict(), data=from_json(row.body) | from_json(row.extra or "{}"))
        for row in reversed(rows)
    ]


def asked_questions(connection: sa.Connection, limit: int) -> Iterator[dict[str, Any]]:
    """The questions and fingerprints of the latest requests that had no decision."""
    query = sa.select(contents.c.extra).join(standing, standing.c.id == contents.c.event_id)
    latest = query.where(standing.c.decision == SYSTEM_ONE).order_by(standing.c.id.desc())
    return map(from_json, connection.execute(latest.limit(limit)).scalars())


def totals(connection: sa.Connection, decision: str) -> dict[str, int]:
    def total(*conditions: Any) -> Any:
        return sa.func.coalesce(sa.func.sum(counts.c.verdicts).filter(sa.true(), *conditions), 0)

    flags = ("accepted", "queued", "overridden", "labelled")
    query = sa.select(total().label("verdicts"), *(total(counts.c[f]).label(f) for f in flags))
    return connection.execute(query.where(counts.c.decision == decision)).one()._asdict()


def by_model(connection: sa.Connection) -> Sequence[Any]:
    """Rows of a decision, a model, whether accepted, and the number of current verdicts."""
    group = (counts.c.decision, counts.c.model, counts.c.accepted)
    return connection.execute(
        sa.select(*group, sa.func.sum(counts.c.verdicts)).group_by(*group)
    ).all()


def outcome_names(connection: sa.Connection, decision: str | None) -> Sequence[str]:
    query = sa.select(outcomes.c.name).distinct().order_by(outcomes.c.name)
    wanted = query.where(outcomes.c.decision == decision) if decision else query
    return connection.execute(wanted).scalars().all()


def latest(
    connection: sa.Connection, decision: str, parts: Sequence[str], most: int, *, labelled: bool
) -> list[tuple[str, list[Any]]]:
    """Of the newest verdicts: the outcome now, and two or more parts of the judgement."""
    picked = json_parts.parts(events.c.body, list(parts))
    query = sa.select(standing.c.outcome, picked).join(events, events.c.id == standing.c.id)
    query = query.where(standing.c.decision == decision)
    if labelled:
        query = query.where(standing.c.labels.is_not(None), ~IS_QUEUED)
    rows = connection.execute(query.order_by(standing.c.id.desc()).limit(most))
    return [(outcome, from_json(values)) for outcome, values in rows]


def current(connection: sa.Connection, verdict_id: str) -> Verdict:
    """The verdict, or the one that has replaced it."""
    same_input, changed = follow(connection, verdict_id)
    query = VERDICTS.where(standing.c.id == (changed or same_input))
    if (row := connection.execute(query).mappings().first()) is None:
        raise NotFound(f"There is no verdict {verdict_id!r}.")
    return Verdict(**verdict_fields(row))
