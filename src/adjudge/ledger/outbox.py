"""Webhooks that are owed. A row holds ids only, and is written with the label that causes it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from adjudge.ledger.database import Database
from adjudge.ledger.events import now
from adjudge.ledger.schema import outbox
from adjudge.records import Receipt

Subscribers = Mapping[str, Sequence[str] | None]  # each hook's decisions; None for all
LEASE = timedelta(minutes=2)
LONGEST_WAIT_SECONDS = 3600


def add(
    connection: sa.Connection, subscribers: Subscribers, verdict: Receipt, event_id: str, kind: str
) -> None:
    row = {"event_id": event_id, "verdict_id": verdict.id, "kind": kind, "tries": 0, "due": now()}
    for hook, decisions in subscribers.items():
        if verdict.owner and (decisions is None or verdict.decision in decisions):
            connection.execute(outbox.insert().values(row | {"hook": hook}))


def take_due(database: Database, hook: str, most: int) -> Sequence[Any]:
    """They are leased, so that another server sends them only if this one dies."""
    due = sa.select(outbox).where(outbox.c.hook == hook, outbox.c.due <= now())
    due = due.order_by(outbox.c.due).limit(most)
    with database.reading() as connection:
        if connection.execute(due).first() is None:
            return []
    with database.writing() as connection:
        rows = connection.execute(due).all()
        for row in rows:
            connection.execute(outbox.update().where(_is(row)).values(due=now(LEASE)))
    return rows


def settle(database: Database, results: Sequence[tuple[Any, bool]]) -> None:
    with database.writing() as connection:
        for row, delivered in results:
            wait = timedelta(seconds=min(LONGEST_WAIT_SECONDS, 2 ** min(row.tries, 20)))
            later = outbox.update().values(tries=row.tries + 1, due=now(wait))
            connection.execute((outbox.delete() if delivered else later).where(_is(row)))


def owed(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(outbox)).scalar_one()


def _is(row: Any) -> sa.ColumnElement[bool]:
    return sa.and_(outbox.c.event_id == row.event_id, outbox.c.hook == row.hook)
