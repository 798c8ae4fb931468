"""Lists and searches current verdicts, in a time that does not grow with the ledger."""

import time
from collections.abc import Generator, Iterator
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from adjudge.ledger.events import first_id_at
from adjudge.ledger.json_parts import as_indexed
from adjudge.ledger.queries import IS_QUEUED, VERDICTS, Row, verdict_fields
from adjudge.ledger.releases import Result
from adjudge.ledger.schema import contents, events, shadows, standing
from adjudge.records import Verdict, VerdictFilter, VerdictPage

SEARCHED_AT_ONCE = 5000
SEARCH_SECONDS = 0.1
_NARROWEST_FIRST = ("case_id", "overridden", "outcome", "model", "decision")


def _conditions(wanted: VerdictFilter) -> list[Any]:
    given = {name: getattr(wanted, name) for name in _NARROWEST_FIRST}
    leading = next((name for name in given if given[name]), None)
    found: list[Any] = [standing.c.superseded_by.is_(None)]
    for name, value in given.items():
        if isinstance(value, str):
            column = as_indexed(standing.c.outcome) if name == "outcome" else standing.c[name]
            # SQLite has no statistics here, and `|| ''` keeps it off the wider indexes.
            found.append((column if name == leading else column + "") == value)
    if wanted.overridden is not None:
        found.append(standing.c.overridden == (sa.true() if wanted.overridden else sa.false()))
    if wanted.queued is not None:
        found.append(IS_QUEUED if wanted.queued else ~IS_QUEUED)
    if wanted.since:
        found.append(standing.c.id >= first_id_at(wanted.since))
    # As one bound, since an index takes only one.
    if ends := [end for end in (wanted.before, wanted.until and first_id_at(wanted.until)) if end]:
        found.append(standing.c.id < min(ends))
    return found


def _holds(connection: sa.Connection, text: str) -> sa.ColumnElement[bool]:
    as_stored = to_json(text).decode()[1:-1]
    state = sa.select(contents.c.state).where(contents.c.event_id == standing.c.id)
    found = state.correlate(standing).scalar_subquery()
    # SQLite's LIKE ignores case as it is, and is slower with lower().
    contains = found.contains if connection.dialect.name == "sqlite" else found.icontains
    return contains(as_stored, autoescape=True)


def page(connection: sa.Connection, wanted: VerdictFilter) -> VerdictPage:
    """Newest first. A search stops when its time is up, and says where to go on."""

    def ids(at: VerdictFilter, *more: Any, skip: int = 0, most: int = wanted.limit) -> list[str]:
        query = sa.select(standing.c.id).where(*_conditions(at), *more)
        query = query.order_by(standing.c.id.desc()).offset(skip).limit(most)
        return list(connection.execute(query).scalars())

    found, rest = [], None
    if not (text := (wanted.search or "").strip()):
        found = ids(wanted)
    elif not (found := ids(wanted, standing.c.id == text) or ids(_for_case(wanted, text))):
        deadline, at = time.monotonic() + SEARCH_SECONDS, wanted
        while True:
            rest = next(iter(ids(at, skip=SEARCHED_AT_ONCE, most=1)), None)
            found += ids(
                at.model_copy(update={"since": None}) if rest else at,
                *_within(rest),
                _holds(connection, text),
            )
            if not rest or len(found) >= wanted.limit or time.monotonic() > deadline:
                break
            at = at.model_copy(update={"before": rest})
    found = found[: wanted.limit]
    rows = connection.execute(
        VERDICTS.where(standing.c.id.in_(found)).order_by(standing.c.id.desc())
    )
    return VerdictPage(
        verdicts=[Verdict(**verdict_fields(row)) for row in rows.mappings()],
        before=found[-1] if len(found) == wanted.limit else rest,
    )


def _for_case(wanted: VerdictFilter, case_id: str) -> VerdictFilter:
    return wanted.model_copy(update={"case_id": wanted.case_id or case_id})


def _within(oldest: str | None) -> list[Any]:
    return [standing.c.id >= oldest] if oldest else []


def states(connection: sa.Connection, ids: list[str]) -> dict[str, Any]:
    query = sa.select(contents.c.event_id, contents.c.state).where(contents.c.event_id.in_(ids))
    return {event_id: from_json(state or "null") for event_id, state in connection.execute(query)}


def stream(connection: sa.Connection, wanted: VerdictFilter) -> Iterator[Row]:
    """Every match with its content, oldest first."""
    query = VERDICTS.add_columns(contents.c.state, contents.c.extra).where(*_conditions(wanted))
    query = query.outerjoin(contents, contents.c.event_id == standing.c.id).order_by(standing.c.id)
    with connection.execute(query.execution_options(yield_per=200)) as rows:
        yield from rows.mappings()


def to_replay(
    connection: sa.Connection, wanted: VerdictFilter, after: str = ""
) -> Generator[Row, None, None]:
    """With their content and any shadow's result. Newest first, or oldest first `after` an id."""
    shadow = (shadows.c.decision == wanted.decision) & (shadows.c.verdict_id == standing.c.id)
    query = (
        sa.select(standing.c.id, standing.c.outcome, standing.c.labels, standing.c.queued)
        .add_columns(events.c.body, contents.c.state, contents.c.extra)
        .add_columns(*(shadows.c[name].label(f"shadow_{name}") for name in Result._fields))
        .join(events, events.c.id == standing.c.id)
        .outerjoin(contents, contents.c.event_id == standing.c.id)
        .outerjoin(shadows, shadow)
        .where(*_conditions(wanted), standing.c.id > after)
        .order_by(standing.c.id if after else standing.c.id.desc())
    )
    with connection.execute(query.execution_options(yield_per=200)) as rows:
        yield from rows.mappings()
