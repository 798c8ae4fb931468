"""The tables as the latest migration leaves them. docs/ledger.md says what each is for."""

from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

REVISION = "0004"

metadata = sa.MetaData()
Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")  # ids sort by their bytes


def text(name: str, *, nullable: bool = False) -> sa.Column[str]:
    return sa.Column(name, Text, nullable=nullable)


def key(name: str) -> sa.Column[str]:
    return sa.Column(name, Text, primary_key=True)


def flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False)


events = sa.Table(
    "events",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    text("id"),
    text("kind"),
    text("subject"),
    text("ts"),
    text("author", nullable=True),
    text("body"),
    text("content_digest", nullable=True),
)

contents = sa.Table(
    "contents",
    metadata,
    key("event_id"),
    text("salt"),
    text("state", nullable=True),
    text("extra", nullable=True),
    text("expires", nullable=True),
)

standing = sa.Table(
    "standing",
    metadata,
    key("id"),
    text("decision"),
    text("case_id", nullable=True),
    text("input_key", nullable=True),
    text("basis"),
    text("owner", nullable=True),
    text("model"),
    text("ts"),
    text("chosen", nullable=True),
    text("outcome"),
    text("labels", nullable=True),
    flag("accepted"),
    flag("audit"),
    flag("queued"),
    flag("overridden"),
    text("superseded_by", nullable=True),
    text("picked", nullable=True),  # what an SQL editor wrote into `chosen`
)

examples = sa.Table(
    "examples",
    metadata,
    key("id"),
    key("decision"),
    text("source"),
    text("series", nullable=True),
    text("import_key", nullable=True),
    text("version"),
    text("answers", nullable=True),
    text("stated", nullable=True),
    text("truth", nullable=True),
    text("claimed", nullable=True),
    text("ts"),
    text("updated", nullable=True),
)

learning = sa.Table(
    "learning",
    metadata,
    key("decision"),
    text("since"),
    text("progress"),
)

tallies = sa.Table(
    "tallies",
    metadata,
    *map(key, ("scope", "name", "day")),
    sa.Column("amount", sa.Double, nullable=False),
)

replies = sa.Table("replies", metadata, key("digest"), text("reply"))

secrets = sa.Table("secrets", metadata, key("name"), text("value"))

chain = sa.Table(
    "chain",
    metadata,
    sa.Column("position", Serial, primary_key=True),
    sa.Column("seq", Serial, nullable=False),
    text("event_id"),
    sa.Column("digest", sa.LargeBinary, nullable=False),
    sa.Column("hash", sa.LargeBinary, nullable=False),
)
# Events that wait for the sealer, and SQL overrides that wait to be learned from.
unsealed = sa.Table("unsealed", metadata, sa.Column("seq", Serial, primary_key=True))
edits = sa.Table("edits", metadata, sa.Column("seq", Serial, primary_key=True))

outcomes = sa.Table("outcomes", metadata, key("decision"), key("name"))

counts = sa.Table(
    "counts",
    metadata,
    *map(key, ("decision", "day", "model")),
    *(
        sa.Column(name, sa.Boolean, primary_key=True)
        for name in ("accepted", "queued", "overridden", "labelled")
    ),
    sa.Column("verdicts", sa.BigInteger, nullable=False),
)

keys = sa.Table(
    "keys",
    metadata,
    key("name"),
    text("role"),
    text("digest"),
    text("created"),
    text("revoked", nullable=True),
)
sessions = sa.Table(
    "sessions", metadata, key("digest"), text("name"), text("binding"), text("expires")
)
claims = sa.Table("claims", metadata, key("holder"), text("verdict_id"), text("until"))

outbox = sa.Table(
    "outbox",
    metadata,
    key("event_id"),
    key("hook"),
    text("verdict_id"),
    text("kind"),
    sa.Column("tries", sa.Integer, nullable=False),
    text("due"),
)

releases = sa.Table(
    "releases",
    metadata,
    key("decision"),
    text("version"),
    text("earlier"),  # a JSON list, oldest first
    text("shadow", nullable=True),
    text("shadowed_through", nullable=True),
)
shadows = sa.Table(
    "shadows",
    metadata,
    key("decision"),
    key("verdict_id"),
    text("outcome"),
    text("chosen", nullable=True),
    flag("accepted"),
)
held = sa.Table("held", metadata, key("decision"), key("name"), key("id"))


def facts_in(extra: str | None) -> dict[str, Any]:
    """A case's facts, from its `extra` in `contents`."""
    facts: dict[str, Any] = from_json(extra or "{}").get("facts", {})
    return facts
