"""Which version of each decision is promoted, and which runs in its shadow."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from adjudge.ledger.events import as_json, new_id
from adjudge.ledger.schema import releases, shadows

_PROMOTED = sa.select(releases.c.decision, releases.c.version)


class Release(NamedTuple):
    version: str
    earlier: list[str]
    shadow: str | None
    shadowed_through: str | None


class Result(NamedTuple):
    outcome: str
    chosen: str | None
    accepted: bool


def promoted(connection: sa.Connection) -> dict[str, str]:
    return {row.decision: row.version for row in connection.execute(_PROMOTED)}


def release(connection: sa.Connection, decision: str) -> Release | None:
    row = connection.execute(sa.select(releases).where(releases.c.decision == decision)).first()
    if row is None:
        return None
    return Release(row.version, from_json(row.earlier), row.shadow, row.shadowed_through)


def serve(connection: sa.Connection, decision: str, version: str, earlier: Sequence[str]) -> None:
    """Ends any shadow run, which was measured against the version before."""
    connection.execute(releases.delete().where(releases.c.decision == decision))
    row = {"decision": decision, "version": version, "earlier": as_json(earlier)}
    connection.execute(releases.insert().values(row))


def set_shadow(connection: sa.Connection, decision: str, version: str | None) -> None:
    _update(connection, decision, shadow=version, shadowed_through=new_id())
    if version:
        connection.execute(shadows.delete().where(shadows.c.decision == decision))


def add_shadowed(
    connection: sa.Connection, decision: str, results: Mapping[str, Result], through: str
) -> None:
    rows = [{"decision": decision, "verdict_id": id, **r._asdict()} for id, r in results.items()]
    if rows:
        connection.execute(shadows.insert(), rows)
    _update(connection, decision, shadowed_through=through)


def _update(connection: sa.Connection, decision: str, **values: Any) -> None:
    connection.execute(releases.update().where(releases.c.decision == decision).values(values))
