"""Records what people say of a verdict, and takes it back."""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from adjudge.ledger import examples, outbox, queries, schema
from adjudge.ledger.events import append, as_json, now
from adjudge.ledger.examples import Teaching
from adjudge.ledger.outbox import Subscribers
from adjudge.ledger.schema import contents, edits, events, standing
from adjudge.records import UNLABELLED_STATES_LAST, Event, ReadbackRequest, Receipt, Ruling

RuleOn = Callable[[Receipt], tuple[Ruling, Sequence[Teaching]]]
SQL = "sql"  # the author of an edit made in the view


class Batch(NamedTuple):
    """The overrides of one SQL statement, which share a time."""

    ts: str
    verdicts: int


def label(
    connection: sa.Connection,
    verdict_id: str,
    rule_on: RuleOn,
    author: str,
    subscribers: Subscribers,
    *,
    override: str | None = None,
) -> str:
    """Returns the verdict that took it. `override` is the SQL edit that this label spells out."""
    same_input, successor = queries.follow(connection, verdict_id)
    verdict_id = verdict_id if override else same_input
    receipt = queries.receipt(connection, verdict_id)
    ruling, teachings = rule_on(receipt)
    queued = not ruling.settled and not receipt.superseded_by
    said = receipt.said
    body = ruling.model_dump(exclude={"note", "given"})
    repeats = said and body.items() <= said[-1].data.items() and queued == receipt.queued
    is_noted = not ruling.note or any(each.data.get("note") == ruling.note for each in said)
    if repeats and is_noted and receipt.outcome == ruling.outcome and not override:
        return verdict_id
    body |= {"override": override} if override else {"given": ruling.given}
    event_id = append(
        connection, "label", verdict_id, body, extra={"note": ruling.note}, author=author
    )
    picked = {} if override and receipt.outcome == ruling.outcome else {"picked": None}
    _update(connection, verdict_id, **_ruled(body), queued=queued, **picked)
    if successor and not override:  # the input changed during review, so they have not seen it
        _update(connection, successor, queued=True)
    kept = contents.update().where(contents.c.event_id == verdict_id)
    connection.execute(kept.values(expires=None))
    for teaching in teachings:
        examples.teach(connection, verdict_id, teaching)
    outbox.add(connection, subscribers, receipt, event_id, "verdict.reviewed")
    return verdict_id


def retract(
    connection: sa.Connection,
    receipt: Receipt,
    event_ids: Container[str],
    teach_again: Callable[[Receipt, Event], Sequence[Teaching]],
    author: str,
    subscribers: Subscribers,
) -> tuple[list[str], list[Event]]:
    """Put the verdict back as it was before those labels. The events all stay.

    Returns what was retracted, and the later labels. They built on it, so have to be given again.
    """
    gone = [e for e in receipt.said if e.id in event_ids or e.data.get("override") in event_ids]
    if not gone:
        return [], []
    first = receipt.said.index(gone[0])
    last = receipt.said[first - 1] if first else None
    later = [each for each in receipt.said[first:] if each not in gone]
    original = receipt.history[0].data
    restored = {"labels": None, "outcome": original["outcome"], "overridden": False}
    waited = original["queued"]
    if last:
        restored, waited = _ruled(last.data), not last.data["settled"]
    since = receipt.history[receipt.history.index(last) if last else 0 :]
    waited |= any(each.kind == "queued" or each.data.get("contradicts", False) for each in since)
    ids = [each.id for each in gone + later] + [
        e.data["override"] for e in gone if "override" in e.data
    ]
    body = {"events": ids, **restored}
    event_id = append(connection, "retracted", receipt.id, body, author=author)
    queued = waited and bool(receipt.owner) and not receipt.superseded_by
    _update(connection, receipt.id, **restored, queued=queued, picked=None)
    if not last and not receipt.owner:
        is_taught = sa.exists().where(
            schema.examples.c.id == receipt.id, schema.examples.c.series.is_not(None)
        )
        kept = contents.update().where(contents.c.event_id == receipt.id, ~is_taught)
        connection.execute(kept.values(expires=now(UNLABELLED_STATES_LAST)))
    examples.unteach(connection, receipt.id)
    for teaching in teach_again(receipt, last) if last else ():
        examples.teach(connection, receipt.id, teaching)
    outbox.add(connection, subscribers, receipt, event_id, "verdict.retracted")
    return ids, later


def readback(
    connection: sa.Connection, receipt: Receipt, seen: ReadbackRequest, author: str
) -> None:
    """It never changes the outcome. One that contradicts it goes to a person."""
    contradicts = (seen.outcome or receipt.outcome).lower() != receipt.outcome.lower()
    body = {"contradicts": contradicts}
    keep_for = UNLABELLED_STATES_LAST if receipt.state is None else None  # its case has gone
    append(
        connection, "readback", receipt.id, body, extra=dict(seen), author=author, keep_for=keep_for
    )
    if contradicts and receipt.owner and receipt.superseded_by is None:
        _update(connection, receipt.id, queued=True)


def new_overrides(connection: sa.Connection, most: int) -> Sequence[Any]:
    query = sa.select(edits.c.seq, events.c.id, events.c.subject).select_from(
        edits.join(events, events.c.seq == edits.c.seq)
    )
    return connection.execute(query.order_by(edits.c.seq).limit(most)).all()


def mark_taken_in(connection: sa.Connection, numbers: Sequence[int]) -> None:
    connection.execute(edits.delete().where(edits.c.seq.in_(numbers)))


_STANDING_OVERRIDES = """
    FROM events e WHERE kind <> 'verdict' AND kind = 'override' AND NOT EXISTS (
    SELECT 1 FROM events WHERE subject = e.subject AND kind <> 'verdict' AND kind = 'retracted'
    AND body LIKE '%' || e.id || '%')"""


def batches(connection: sa.Connection, most: int) -> list[Batch]:
    query = f"SELECT ts, count(*) {_STANDING_OVERRIDES} GROUP BY ts ORDER BY ts DESC LIMIT :most"
    return [Batch(*row) for row in connection.execute(sa.text(query), {"most": most})]


def overrides_between(connection: sa.Connection, first: str, last: str) -> Sequence[Any]:
    query = f"SELECT id, subject {_STANDING_OVERRIDES} AND ts BETWEEN :first AND :last"
    return connection.execute(sa.text(query), {"first": first, "last": last}).all()


def _ruled(ruling: dict[str, Any]) -> dict[str, Any]:
    shown = {name: ruling[name] for name in ("outcome", "overridden")}
    return shown | {"labels": as_json(ruling["answers"])}


def _update(connection: sa.Connection, verdict_id: str, **values: Any) -> None:
    connection.execute(standing.update().where(standing.c.id == verdict_id).values(values))
