"""The index of labelled cases and of audits, which learning reads."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from adjudge.ledger.events import Appender, as_json, new_id, now
from adjudge.ledger.schema import contents, examples, facts_in
from adjudge.records import Judgement

# Where a label came from. Only audits and reserved imports are fair samples.
REVIEW, AUDIT, IMPORT, RESERVED = "review", "audit", "import", "reserved"
TAUGHT, CHECK = "taught", "check"  # by a teacher model. Only checks are a fair sample
LIVE = "live"  # the series of audits drawn from traffic; each `sample` is another
_INSERT = examples.insert()
IS_OPEN_AUDIT = sa.text("source = 'audit' AND truth IS NULL")


class Teaching(NamedTuple):
    """What one label says to one decision."""

    decision: str
    version: str
    answers: dict[str, str]
    stated: str | None  # an outcome that the person gave outright
    truth: str | None  # the right outcome, where the label settles it

    def columns(self) -> dict[str, Any]:
        return self._asdict() | {"answers": as_json(self.answers), "updated": new_id()}


class Taught(NamedTuple):
    """A teacher model's answer, as a label."""

    teaching: Teaching
    series: str | None  # what was asked, and of which version; a refusal names none
    is_check: bool
    claim: str | None


def taught_to(decision: str) -> str:
    """A teacher's labels go under a name that no decision can have, apart from people's."""
    return f"{decision}/teacher"


class Import(NamedTuple):
    key: str  # the same row has the same key whenever it is imported
    state: Any
    facts: dict[str, Any]
    case_id: str | None
    teaching: Teaching
    reserved: bool


class Example(NamedTuple):
    id: str
    decision: str
    source: str
    series: str | None
    version: str
    answers: dict[str, str]
    stated: str | None
    updated: str | None
    state: Any
    facts: dict[str, Any]


def add_audits(
    connection: sa.Connection, drawn: Sequence[tuple[str, str, str, Judgement, bool]], ts: str
) -> None:
    """Each is a verdict's id, decision, series and judgement, and whether the watch sees it."""

    def claim(judged: Judgement, watched: bool) -> str | None:
        """What a certificate vouched for: '' if it accepted nothing, None if there was none."""
        return (judged.outcome if judged.accepted else "") if watched else None

    rows = [
        {"id": id, "decision": decision, "source": AUDIT, "series": series, "ts": ts}
        | {"version": judged.version, "claimed": claim(judged, watched)}
        for id, decision, series, judged, watched in drawn
    ]
    if rows:
        connection.execute(_INSERT, rows)


def add_taught(connection: sa.Connection, lessons: Sequence[tuple[str, Taught]], ts: str) -> None:
    rows = [
        each.teaching.columns()
        | {"id": verdict_id, "source": CHECK if each.is_check else TAUGHT, "ts": ts}
        | {"series": each.series, "claimed": each.claim}
        for verdict_id, each in lessons
    ]
    if rows:
        connection.execute(_INSERT, rows)


def forget_open_audit(connection: sa.Connection, verdict_id: str) -> None:
    connection.execute(examples.delete().where(examples.c.id == verdict_id, IS_OPEN_AUDIT))


def teach(connection: sa.Connection, verdict_id: str, teaching: Teaching) -> None:
    same = (examples.c.id == verdict_id) & (examples.c.decision == teaching.decision)
    if not connection.execute(examples.update().where(same).values(teaching.columns())).rowcount:
        new = {"id": verdict_id, "source": REVIEW, "ts": now()}
        connection.execute(examples.insert().values(new | teaching.columns()))


def unteach(connection: sa.Connection, verdict_id: str) -> None:
    """An audit is open again. What a teacher model said of the case stays."""
    own = examples.c.id == verdict_id
    connection.execute(examples.delete().where(own, examples.c.source == REVIEW))
    blank = dict.fromkeys(("answers", "stated", "truth", "updated"))
    connection.execute(examples.update().where(own, examples.c.source == AUDIT).values(blank))


def add_imports(
    connection: sa.Connection,
    decision: str,
    imports: Sequence[Import],
    carry_over: Callable[[dict[str, str], str], dict[str, str]],
    author: str,
) -> list[Import]:
    """Returns those that were new or changed. A row imported again takes its newer labels."""
    query = sa.select(examples).where(
        examples.c.decision == decision, examples.c.import_key.in_([each.key for each in imports])
    )
    known = {row.import_key: row for row in connection.execute(query)}
    appender, rows, changed = Appender(author), [], []
    for each in imports:
        old = known.get(each.key)
        teaching = each.teaching
        if old and not teaching.stated:
            earlier = carry_over(from_json(old.answers), old.version)
            teaching = teaching._replace(answers=earlier | teaching.answers)
        source = RESERVED if each.reserved or (old and old.source == RESERVED) else IMPORT
        columns = teaching.columns() | {"source": source}
        if old and all(getattr(old, k) == columns[k] for k in ("answers", "stated", "source")):
            continue
        changed.append(each)
        body = teaching._asdict() | {"source": source, "case_id": each.case_id}
        if old:
            appender.add("label", old.id, body)
            connection.execute(examples.update().where(examples.c.id == old.id).values(columns))
        else:
            content = {"state": each.state, "extra": {"facts": each.facts}}
            example_id = appender.add("imported", new_id(), body, **content)
            rows.append(columns | {"id": example_id, "import_key": each.key, "ts": appender.ts})
    if rows:
        connection.execute(_INSERT, rows)
    appender.flush(connection)
    return changed


def load(
    connection: sa.Connection, decisions: Iterable[str], latest: int | None = None
) -> list[Example]:
    """In the order that they were drawn, unanswered audits included."""
    query = (
        sa.select(*(examples.c[name] for name in Example._fields[:-2]))
        .add_columns(contents.c.state, contents.c.extra)
        .join(contents, contents.c.event_id == examples.c.id)
        .where(examples.c.decision.in_(decisions), contents.c.state.is_not(None))
        .order_by(examples.c.id.desc())
        .limit(latest)
    )
    return [
        Example(
            id,
            decision,
            source,
            series,
            version,
            from_json(answers or "{}"),
            stated,
            updated,
            from_json(state),
            facts_in(extra),
        )
        for id, decision, source, series, version, answers, stated, updated, state, extra in (
            connection.execute(query).all()[::-1]
        )
    ]


def latest_labelled(
    connection: sa.Connection, decisions: Iterable[str], most: int
) -> dict[str, str]:
    """The true outcome by id."""
    query = sa.select(examples.c.id, examples.c.truth).where(
        examples.c.decision.in_(decisions), examples.c.truth.is_not(None)
    )
    rows = connection.execute(query.order_by(examples.c.updated.desc()).limit(most))
    return {row.id: row.truth for row in rows}


def changed_since(connection: sa.Connection, decisions: Iterable[str], mark: str = "") -> int:
    newer = examples.c.decision.in_(decisions) & (examples.c.updated > mark)
    return connection.execute(sa.select(sa.func.count()).where(newer)).scalar_one()


def watched(connection: sa.Connection, decision: str, since: str) -> Sequence[Any]:
    """The claim and the truth of each answered audit under a certificate, in draw order."""
    query = sa.select(examples.c.claimed, examples.c.truth).where(
        examples.c.decision == decision,
        examples.c.id > since,
        examples.c.claimed.is_not(None),
        examples.c.truth.is_not(None),
    )
    return connection.execute(query.order_by(examples.c.id)).all()


def open_audits(connection: sa.Connection, decision: str, since: str) -> Sequence[str]:
    current = (examples.c.decision == decision) & (examples.c.id > since)
    query = sa.select(examples.c.id).where(current, IS_OPEN_AUDIT)
    return sorted(connection.execute(query).scalars())
