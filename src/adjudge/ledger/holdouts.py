"""Frozen case sets. Their cases are kept apart from the examples that learning reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from adjudge.content import suggest
from adjudge.errors import NotFound
from adjudge.ledger import queries
from adjudge.ledger.events import Appender, new_id
from adjudge.ledger.schema import contents, events, facts_in, held
from adjudge.records import Event


class Known(NamedTuple):
    """A case, with whatever its labels say."""

    case_id: str | None
    state: Any
    facts: dict[str, Any]
    answers: dict[str, str]
    stated: str | None  # an outcome that is no option
    slice: str | None


def subject(decision: str, name: str) -> str:
    return f"{decision}/holdouts/{name}"


def add(
    connection: sa.Connection, decision: str, name: str, cases: Sequence[Known], author: str
) -> None:
    appender, rows = Appender(author), []
    for each in cases:
        body = {key: getattr(each, key) for key in ("case_id", "answers", "stated", "slice")}
        content = {"state": each.state, "extra": {"facts": each.facts}}
        event_id = appender.add("held", new_id(), body | {"decision": decision}, **content)
        rows.append({"decision": decision, "name": name, "id": event_id})
    appender.flush(connection)
    connection.execute(held.insert(), rows)


def names(connection: sa.Connection, decision: str) -> Sequence[str]:
    query = sa.select(held.c.name).distinct().where(held.c.decision == decision)
    return connection.execute(query.order_by(held.c.name)).scalars().all()


def history(connection: sa.Connection, decision: str, name: str) -> list[Event]:
    """Its freezing, and then each use."""
    if name not in (known := names(connection, decision)):
        raise NotFound(f"{decision!r} has no holdout {name!r}. {suggest(name, known)}")
    return queries.history(connection, subject(decision, name))


def cases(connection: sa.Connection, decision: str, name: str | None = None) -> list[Known]:
    """Of one set, or of all. Erased cases are left out."""
    query = (
        sa.select(events.c.body, contents.c.state, contents.c.extra)
        .select_from(held.join(events, events.c.id == held.c.id))
        .join(contents, contents.c.event_id == held.c.id)
        .where(held.c.decision == decision, held.c.name == name if name else sa.true())
    )
    found = []
    for body, state, extra in connection.execute(query.order_by(held.c.id)):
        about = from_json(body)
        del about["decision"]
        found.append(Known(state=from_json(state), facts=facts_in(extra), **about))
    return found


def retire(connection: sa.Connection, decision: str, name: str) -> None:
    connection.execute(held.delete().where(held.c.decision == decision, held.c.name == name))
